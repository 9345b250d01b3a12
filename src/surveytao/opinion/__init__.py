"""Group-level IRT: comparable country-year opinion from counts."""
