"""Language-confusion tasks."""
