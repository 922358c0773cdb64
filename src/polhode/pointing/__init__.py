"""Where an antenna or a gimbal points over time. One class a mode, all with the same methods."""

from polhode.pointing.fixed_rate import FixedRate
from polhode.pointing.mount import Mount
from polhode.pointing.tracking import Tracking
from polhode.pointing.waypoints import Waypoints

__all__ = ["FixedRate", "Mount", "Tracking", "Waypoints"]
