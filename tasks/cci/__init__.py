"""Conceptual Cultural Index tasks."""
