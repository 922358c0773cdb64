"""polhode trim"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode.cli.options import Scenario, Settings, TurnRate, Velocity
from polhode.cli.settings import overrides_of, quantities, quantity
from polhode.cli.terminal import Json, print_json

if TYPE_CHECKING:
    from polhode.analysis.trim import Trim


def trim(
    scenario: Scenario,
    velocity: Velocity = None,
    turn_rate: TurnRate = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Hold an input, an angle or an output, in SI units."
        ),
    ] = None,
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Solve for this too, such as vz or yaw."),
    ] = None,
    time: Annotated[float, typer.Option(help="Seconds into the flight, as after a failure.")] = 0.0,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Find the attitude and the inputs of a hover, of steady flight or of a steady turn.

    With no --velocity, it is the flight that the scenario's initial.trim asks for, if it has one.
    """
    import numpy as np

    from polhode.result import aligned

    more = {"hold": overrides_of(hold or (), "--hold"), "free": free or (), "time": time}
    point = trimmed(scenario, velocity, turn_rate, overrides=overrides_of(settings or ()), **more)
    if json:
        state = {"velocity": [*point.state.velocity], "wxyz": [*point.state.attitude]}
        found = {
            key: getattr(point, key) for key in ("inputs", "effector_states", "outputs", "residual")
        }
        print_json({"scenario": scenario, **point._summary(), **state, **found})
        return
    print(f"{scenario} is trimmed to {np.max(point.residual):.1g} m/s². In SI units and radians:")
    print(aligned(point._facts()))


def trimmed(scenario: Any, velocity: str | None, turn_rate: str | None, **more: Any) -> "Trim":
    from polhode import units
    from polhode.analysis.trim import trim

    moving = None if velocity is None else quantities("--velocity", velocity, units.SPEED, 3)
    return trim(
        scenario, moving, quantity("--turn-rate", turn_rate or "0", units.ANGULAR_RATE), **more
    )
