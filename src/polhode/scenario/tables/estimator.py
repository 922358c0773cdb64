"""[estimator]"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from polhode import units
from polhode.engine.estimator import PARTS, SCORES, Estimator, UserEstimator
from polhode.formats.toml_values import fixed
from polhode.jit import leaves
from polhode.physics.world import World
from polhode.scenario.rates import every
from polhode.scenario.tables.control import Seat
from polhode.scenario.tables.controller import OnboardCode
from polhode.scenario.user.binder import Scope
from polhode.scenario.user.code import Results
from polhode.scenario.user.layout import Layout, flat

if TYPE_CHECKING:
    from polhode.scenario.sensing import Sensing


class OwnEstimator(OnboardCode):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How often it is called: by default at the IMU's rate, or with no IMU at the controller's."""

    SCORES: ClassVar[tuple[str, ...]] = SCORES[:-1]

    def build(self, scenario: Any, sensing: "Sensing", seat: Seat, world: World) -> Estimator:
        checks, names, numbers = seat.binder.checks, Layout.of(self.state), flat(self.state)
        when = sensing.imu.every if sensing.imu else seat.every
        if self.rate is not None:
            when = every("estimator.rate", self.rate, scenario.step, checks)
        for name, like in names(numbers).items():
            if name in PARTS and len(leaves(like)) != (count := len(leaves(PARTS[name]))):
                message = (
                    f"this is also a part of the estimate.\nGive {count} numbers, or rename it."
                )
                checks.refuse(f"estimator.state.{name}", True, message)
        own = UserEstimator(when, None, names, numbers, (), seat.known.body, seat.known.gravity)  # type: ignore[arg-type]
        zeros = (0.0,) * len(numbers)
        scope = Scope(
            own.offer(0.0, when.steps * scenario.step, seat.now, zeros),
            self.own_names["state"],
            {},
            (),
            (),
        )
        results = Results(PARTS | own.states(zeros))
        function, taken = self.reading("estimator", seat, scope, results)
        if function.code.traced and function.code.returns.isdisjoint(PARTS):
            function.code.refuse(f"estimates nothing.\nReturn any of: {', '.join(PARTS)}.")
        return replace(own, function=function, reading_names=taken)
