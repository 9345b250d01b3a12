"""How peers move each other on a continuous outcome."""
