"""Glue to lm-eval. Keep this file empty: every interpreter start imports it."""
