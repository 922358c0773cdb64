"""Finds in a log what each of a vehicle's inputs was asked for."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polhode import units
from polhode.analysis.operating_point import with_inputs
from polhode.engine.linear import COMMAND
from polhode.errors import InputError, warn
from polhode.formats import motors
from polhode.formats.motors import Motors
from polhode.jit.elementwise import Array
from polhode.logs.log import Log
from polhode.simulation.trimming.plant import Plant


class Commands(NamedTuple):
    time: Array
    values: Array  # A column for each of `Plant.inputs`.
    are_shares: bool  # Whether the rotors' are shares of their range, and not speeds.


def commands_in(
    name: str, logs: Sequence[tuple[Log, float]], channels: Motors | None, plant: Plant
) -> Commands:
    """Each log comes with what must be added to its times."""
    rotors = plant.inputs[plant.rotors]
    for log, offset in logs:
        found = _named(name, log, plant, rotors)
        channels = channels or motors.of_crazyflie(log.time + offset, log.extras)
        if found:
            return _from_columns(name, log.time + offset, found, plant, rotors)
    if channels and rotors:
        values = np.repeat(plant.at_the_start().inputs, len(channels.time), axis=0)
        values[:, plant.rotors] = _by_rotor(name, channels, plant)
        return _finite(name, Commands(channels.time, values, True))
    if channels:
        raise InputError(
            f"{name} has motor commands, but the vehicle has no rotors. Add [vehicle.rotors]."
        )
    if not plant.own_inputs:
        time = logs[0][0].time + logs[0][1]
        return Commands(time, np.zeros((len(time), len(plant.inputs))), False)
    wanted = ", ".join(f"command_{each}" for each in plant.own_inputs)
    raise InputError(
        f"{name}: it has no commands, so the model cannot be driven as the vehicle was.\nAdd the "
        f"columns {wanted}. For an autopilot, log actuator_motors, RCOU or motor.m1 to m4. "
        "For a simulated log, set control.log_commands = true."
    )


def _named(name: str, log: Log, plant: Plant, rotors: Sequence[str]) -> dict[str, Array]:
    """A simulated log has an input under its bare name, unless that is a lagging rotor's speed."""
    headers = (re.fullmatch(r"(?s)\s*(.*?)\s*(?:[\[(](.+)[\])])?\s*", key) for key in log.extras)
    columns = {re.sub(r"[\s.-]+", "_", each[1].lower()): each for each in headers if each}
    if rotors and "command_rotor_0" in columns:
        raise InputError(f"{name}: rotors are counted from 1. Rename command_rotor_0 and the rest.")
    bare = [each for each in plant.own_inputs if not (plant.lags and each in rotors)]
    found = {each: columns[each.lower()] for each in bare if each.lower() in columns}
    found |= {
        each: columns[key] for each in plant.inputs if (key := f"command_{each.lower()}") in columns
    }
    return {each: _in_si(name, header, log.extras[header[0]]) for each, header in found.items()}


def _in_si(name: str, header: re.Match[str], column: Any) -> Array:
    if column.dtype.kind not in "fiub":
        raise InputError(f"{name}: the column {header[0]} is empty or holds text. Give numbers.")
    try:
        scale = units.read(f"1 {header[2]}", units.ANY) if header[2] not in (None, "-") else 1.0
    except ValueError as error:
        raise InputError(f"{name}, column {header[0]}: {error}") from None
    return np.asarray(column * scale, float)


def _from_columns(
    name: str, time: Array, found: dict[str, Array], plant: Plant, rotors: Sequence[str]
) -> Commands:
    by_rotor = not found.keys().isdisjoint(rotors)
    needed = rotors if by_rotor else COMMAND if rotors or "thrust" in plant.own_inputs else ()
    if missing := [each for each in needed if each not in found]:
        raise InputError(
            f"{name}: it has no column command_{missing[0]}.\nAdd it, or give the scenario the "
            "vehicle that was flown."
        )
    start = plant.at_the_start()
    for each in (each for each in plant.inputs[plant.rotors.stop :] if each not in found):
        value = start.inputs[0, plant.inputs.index(each)]
        warn(f"{name}: it has no column command_{each}, so that input is taken to be {value:g}.")
    # As if each row were a run, so that the mixer takes them all at once.
    rows = plant.of_runs([0] * len(time))
    given = {k: x for k, x in found.items() if not (by_rotor and k in COMMAND)}
    values = with_inputs(
        rows, start._replace(inputs=np.repeat(start.inputs, len(time), 0)), given
    ).inputs
    commands = _finite(name, Commands(time, values, False))
    if by_rotor:
        speeds, most = (
            commands.values[:, plant.rotors],
            plant.limits[1][0, plant.rotors.start],
        )
        if not 0.02 * most < np.percentile(speeds, 90) < 1.2 * most:
            raise InputError(
                f"{name}: the rotors' commands reach {speeds.max():.4g}, and max_speed is "
                f"{most:.4g} rad/s.\nGive them as speeds in rad/s, or mend max_speed."
            )
    (low, high), own = plant.limits, slice(len(COMMAND), None)
    slack = 0.01 * np.nan_to_num(high - low, posinf=0.0)
    shares = ((commands.values < low - slack) | (commands.values > high + slack)).mean(axis=0)[own]
    if shares.max(initial=0.0) > 0.01:
        warn(
            f"{name}: {shares.max():.0%} of the commands to {plant.inputs[own][shares.argmax()]} "
            "are beyond its limits, and the model cuts them off. If the vehicle did not, widen "
            "the limits."
        )
    return commands


def _finite(name: str, commands: Commands) -> Commands:
    rows = np.flatnonzero(np.isfinite(commands.values).all(axis=1))
    rows = rows[np.unique(commands.time[rows], return_index=True)[1]]
    if len(rows) < 2:
        raise InputError(f"{name}: its commands are empty. Log them throughout the flight.")
    return commands._replace(time=commands.time[rows], values=commands.values[rows])


def _by_rotor(name: str, channels: Motors, plant: Plant) -> Array:
    """Each rotor gets the motor that is nearest to it round the vehicle."""
    from scipy.optimize import linear_sum_assignment

    mixer: Any = plant.model.pilot.mixer
    count = len(places := [rotor.position for rotor in mixer.rotors.each])
    if channels.shares.shape[1] < count:
        raise InputError(
            f"{name}: {channels.source} has {channels.shares.shape[1]} motors, and the vehicle has "
            f"{count} rotors.\nGive the scenario the rotors that were flown."
        )
    if (layout := channels.layouts.get(count)) is None:
        warn(
            f"{name}: where its motors are is not known, so they are taken in the order of the "
            "rotors. List vehicle.rotors.positions in the order of the motors."
        )
        return channels.shares[:, :count]
    ours = np.array([np.arctan2(-place.y, place.x) for place in places])
    nearness = np.cos(ours[:, None] - np.radians(layout.bearings))
    order = linear_sum_assignment(nearness, maximize=True)
    if nearness[order].min() < np.cos(0.9 * np.pi / count):
        warn(f"{name}: its motors are not where the rotors are. Check vehicle.rotors.layout.")
    elif (mixer.rotors.each[order[1].argmin()].effect.torque.z > 0.0) != layout.is_clockwise:
        warn(f"{name}: its motors spin the other way from the rotors. Check vehicle.rotors.spins.")
    return channels.shares[:, order[1]]
