"""Replication archives, deposits and numbered releases."""
