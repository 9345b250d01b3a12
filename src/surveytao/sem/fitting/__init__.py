"""Samples, discrepancy functions and their minimisation. Arrays have a leading axis of groups."""
