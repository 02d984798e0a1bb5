"""Edits on stock vLLM. Only `engine`, `worker` and `placement` need it installed."""
