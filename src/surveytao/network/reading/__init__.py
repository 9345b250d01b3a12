"""Networks from edge lists, matrices and GraphML, and their join to a fit's countries."""
