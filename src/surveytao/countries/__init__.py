"""Country labels resolved to stable ids by exact alias."""
