"""How something spreads: exposure, hazards, pathways, and influence against homophily."""
