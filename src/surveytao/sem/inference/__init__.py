"""What follows from a fit: errors, tests, indices, residuals and scores."""
