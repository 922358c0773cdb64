"""Sounding rockets. Body z points to the nose, from the airframe's own centre of mass."""
