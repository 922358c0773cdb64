"""Writes the files that are derived from the source: `python -m tools`."""
