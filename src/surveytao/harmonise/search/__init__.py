"""Finding questions by their labels, and drafting rows of the items sheet."""
