"""A study's choices and sheets, as validated models. Nothing in them is ever evaluated."""
