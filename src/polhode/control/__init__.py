"""Missions, the controllers that follow them, and the mixer that turns commands into speeds."""
