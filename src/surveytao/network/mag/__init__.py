"""Multiplicative attribute graphs (Kim and Leskovec 2012), and their baselines."""
