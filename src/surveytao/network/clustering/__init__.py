"""Clusters of countries' trajectories, or of any table's rows."""
