"""The look of every figure, and saving."""
