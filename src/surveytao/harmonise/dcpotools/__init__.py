"""DCPOtools' survey catalogue and item tables, turned into a study. Their R is never run."""
