"""What a scenario asks of any type of vehicle."""

from collections.abc import Mapping
from typing import Any, ClassVar

from polhode.algebra.state import State
from polhode.control.mixer import Mixer
from polhode.engine.events import Event
from polhode.engine.metrics import AtEvent, Metric
from polhode.formats.toml_tables import TomlTable
from polhode.physics.body import Body
from polhode.physics.world import World
from polhode.scenario.checks import Checks
from polhode.scenario.tables.effector import Fitted, Site


class VehicleTable(TomlTable):
    # For a command that it does not take.
    HOW_TO_STEER: ClassVar[str] = (
        'Remove [control], set vehicle.type = "quadrotor", or add a [model] to take them.'
    )

    IS_AIRCRAFT: ClassVar[bool] = False

    @classmethod
    def with_defaults(cls, scenario: dict[str, Any]) -> dict[str, Any]:
        """A scenario's tree, with what this type of vehicle sets by default."""
        return scenario

    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def holder(self) -> str | None:
        """The key of what cancels the loads on it at the start, if anything does."""
        return None

    @property
    def usual_step(self) -> float | None:
        """With an adaptive integrator, and nothing else that has a rate."""
        return None

    @property
    def is_driven(self) -> bool:
        """Whether it turns commands into thrust and torque."""
        return False

    @property
    def has_launcher(self) -> bool:
        """Whether something holds it at its starting tilt on the ground."""
        return not self.is_driven

    @property
    def has_mixer(self) -> bool:
        return False

    @property
    def rotor_positions(self) -> tuple[tuple[float, ...], ...]:
        return ()

    @property
    def event_names(self) -> tuple[str, ...]:
        """Of its own `events`."""
        return ()

    @property
    def landing(self) -> str | None:
        """The one of those that ends its flight."""
        return None

    @property
    def fallible(self) -> tuple[str, ...]:
        """The timers among those that a study's second flight of each run goes without."""
        return ()

    @property
    def figures(self) -> tuple[Metric | AtEvent, ...]:
        """The metrics that it always has."""
        return ()

    @property
    def signals(self) -> dict[str, str]:
        """The names that its data depend on, each with a key that uses it."""
        return {}

    def body(self, checks: Checks) -> Body:
        raise NotImplementedError

    def mixer(self, step: float, checks: Checks) -> Mixer | None:
        return None

    def start(self, given: State, world: World) -> State:
        """From that of `[initial]`."""
        return given

    def effectors(self, site: Site, checks: Checks) -> tuple[list[Fitted], list[Fitted]]:
        """Those before the users' models, and after. The one that a mixer drives is the first."""
        raise NotImplementedError

    def events(self, start: State, elevation: float) -> list[Event]:
        return []

    def longest_flight(self, initial: Any, gravity: float) -> float | None:
        """In seconds, if it ends by itself."""
        return None

    def doubt_flights(
        self, times: Mapping[str, Any], tallies: Mapping[str, Any], checks: Checks
    ) -> None:
        """Given the times of the events and the tallies of the metrics, with an entry a run."""
