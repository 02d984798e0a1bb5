"""What a command does with a model."""
