"""Censuses, degrees, paths and cohesion."""
