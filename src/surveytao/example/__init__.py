"""Simulated surveys for the default study."""
