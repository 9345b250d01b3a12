"""Comparing two coders' sheets, and hand-entered percentages with computed ones."""
