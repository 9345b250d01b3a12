"""MCMC diagnostics: arrays in, numbers out. Draws lie along the last axis, chains before them."""
