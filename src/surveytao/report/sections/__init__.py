"""The parts of the report. Each turns one kind of result into blocks."""
