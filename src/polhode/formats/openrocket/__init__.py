"""Reads an OpenRocket design, and makes a scenario of it."""
