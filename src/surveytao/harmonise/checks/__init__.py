"""Signs of faults that are not certain enough to refuse a file, and samples that repeat."""
