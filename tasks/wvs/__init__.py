"""World Values Survey tasks."""
