"""Factor analysis, structural equation models and measurement invariance."""
