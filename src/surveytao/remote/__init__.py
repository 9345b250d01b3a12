"""Getting the files that a study names or watches, and depositing its archives."""
