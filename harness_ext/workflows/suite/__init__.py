"""`harness-ext run`: models by modifiers by tasks."""
