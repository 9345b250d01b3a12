"""Multilevel regression and post-stratification."""
