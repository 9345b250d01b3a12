"""Regressions that are refitted on every draw of some of their variables."""
