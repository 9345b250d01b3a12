"""One page that says what a study found, and whether it can be trusted."""
