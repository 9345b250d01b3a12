"""Reading survey files and the sheets that users save, and writing results safely."""
