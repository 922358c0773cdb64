"""Scenarios of FERS, the Flexible Extensible Radar Simulator: where its platforms go and look."""
