"""Fast HMC for PyMC models made of group blocks and a shared border. Knows nothing of surveys."""
