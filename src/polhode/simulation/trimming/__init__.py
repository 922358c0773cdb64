"""Solves for steady flight: for a scenario that starts in it, and for `analysis`."""
