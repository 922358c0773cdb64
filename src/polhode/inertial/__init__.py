"""Inertial navigation: strapdown, preintegration, and estimates from a log."""
