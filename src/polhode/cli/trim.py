"""polhode trim"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode.cli.options import Scenario, Settings, TurnRate, Velocity
from polhode.cli.settings import overrides_of, quantities, quantity
from polhode.cli.terminal import Json, print_json

if TYPE_CHECKING:
    from polhode.analysis.trim import Trim

_SHOWN = ("roll", "pitch", "yaw", "airspeed", "angle_of_attack", "sideslip")
_OF_AN_AIRCRAFT = (*_SHOWN[:2], "heading", *_SHOWN[3:], "mach", "climb_rate", "load_factor")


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
    from polhode.analysis.wording import aligned, numbers

    more = {"hold": overrides_of(hold or (), "--hold"), "free": free or (), "time": time}
    point = trimmed(scenario, velocity, turn_rate, overrides=overrides_of(settings or ()), **more)
    if json:
        state = {"velocity": [*point.state.velocity], "wxyz": [*point.state.attitude]}
        found = {
            key: getattr(point, key) for key in ("inputs", "effector_states", "outputs", "residual")
        }
        print_json({"scenario": scenario, **summary_of(point), **state, **found})
        return
    print(f"{scenario} is trimmed to {point.residual:.1g} m/s². In SI units and radians:")
    print(aligned({name: numbers(each) for name, each in summary_of(point).items()}))


def trimmed(scenario: Any, velocity: str | None, turn_rate: str | None, **more: Any) -> "Trim":
    from polhode import units
    from polhode.analysis.trim import trim

    moving = None if velocity is None else quantities("--velocity", velocity, units.SPEED, 3)
    return trim(
        scenario, moving, quantity("--turn-rate", turn_rate or "0", units.ANGULAR_RATE), **more
    )


def summary_of(point: "Trim") -> dict[str, Any]:
    import numpy as np

    shown: tuple[str, ...] = _SHOWN if point.outputs["airspeed"] else _SHOWN[:3]
    shown = (
        _OF_AN_AIRCRAFT if "load_factor" in point.outputs and "heading" in point.outputs else shown
    )
    found = {"velocity": [*point.state.velocity], "turn_rate": point.turn_rate}
    found |= {name: point.outputs[name] for name in shown}
    found |= (
        {"angular_velocity": [*point.state.angular_velocity]} | point.inputs | point.effector_states
    )
    return {name: (np.round(each, 12) + 0.0).tolist() for name, each in found.items()}
