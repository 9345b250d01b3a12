"""Sampling until the gate is passed, and diagnosing and summarising the draws."""
