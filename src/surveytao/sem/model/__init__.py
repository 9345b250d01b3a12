"""From lavaan's syntax to a table of parameters."""
