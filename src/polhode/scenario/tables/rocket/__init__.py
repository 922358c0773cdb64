"""[vehicle] with `type = "rocket"`, and the tables below it."""

from polhode.scenario.tables.rocket.rocket import Rocket

__all__ = ["Rocket"]
