"""Partitions of a network, and its overlapping subgroups."""
