"""Labels for nodes that have none, from their neighbours and features."""
