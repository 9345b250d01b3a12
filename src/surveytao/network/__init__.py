"""Networks of countries and items, and analyses of any graph."""
