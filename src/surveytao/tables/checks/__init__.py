"""Checks on a table of counts, which harmonising and every fit share."""
