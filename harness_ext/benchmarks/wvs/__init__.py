"""World Values Survey alignment: data, prompts, parsing and scoring."""
