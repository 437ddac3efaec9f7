"""The paths that a collection remembers, with their flags and files."""
