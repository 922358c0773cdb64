"""What the table of an effector is given, and what it makes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from polhode.algebra.state import State
from polhode.formats.toml_tables import TomlTable
from polhode.physics.effector import Effector, Numbers
from polhode.scenario.checks import Checks
from polhode.scenario.known import Known
from polhode.scenario.quantities import is_zero


class Site(NamedTuple):
    """Where an effector is put to work."""

    vehicle: Known  # As it really is.
    start: State
    is_resting: bool
    initial: Any  # That table.
    is_driven: bool  # Whether the vehicle's type already turns commands into thrust and torque.
    step: float
    inputs: Mapping[str, Any]  # Those that `[control]` holds.


class Fitted(NamedTuple):
    effector: Effector
    states: Numbers = ()  # At the start.
    inputs: Numbers = ()  # The mixer's, before the first command.
    is_uncertain: bool = False  # Whether it may take away lift that a controller counts on.


class EffectorTable(TomlTable):
    def fit(self, site: Site, checks: Checks) -> Fitted:
        raise NotImplementedError


def for_each(thing: str, key: str, given: Any, count: int, checks: Checks) -> Numbers:
    """From one number for all of some things, or a list."""
    checks.refuse(key, not count, f"the vehicle has no {thing}s.\nAdd [vehicle.{thing}s].")
    if not isinstance(given, tuple):
        return (given,) * count
    message = f"there are {len(given)} entries for {count} {thing}s.\nGive {count}, or one for all."
    checks.refuse(key, len(given) != count, message)
    return given


def lag_of(key: str, time_constant: Any, step: float, checks: Checks) -> Any:
    """The time constant of an actuator under this key, or None if it has no lag."""
    if is_zero(time_constant):
        return None
    message = (
        "{:.3g} s{run} is under half the step, and would not be stable.\n"
        "Shorten the step, or give 0 in all runs for no lag."
    )
    checks.refuse(f"{key}.time_constant", time_constant < 0.5 * step, message, time_constant)
    return time_constant
