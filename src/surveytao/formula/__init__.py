"""Model formulas, parsed into a tree and never run as code."""
