"""A figure for each analysis."""
