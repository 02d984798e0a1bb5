"""Language confusion: data, prompts and scoring."""
