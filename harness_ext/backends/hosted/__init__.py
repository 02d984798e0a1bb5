"""Models behind an API, which we ask ourselves through the openai SDK."""
