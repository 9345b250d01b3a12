"""Getting files that a study names by address and checksum."""
