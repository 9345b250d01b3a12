"""Tables in PDFs that have text."""
