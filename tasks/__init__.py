"""lm-eval task definitions."""
