"""Tests against random graphs and permuted ones: CUG, QAP and MRQAP."""
