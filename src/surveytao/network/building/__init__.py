"""Networks of countries and of items, built on every draw."""
