"""What a header says of a flight computer's fields, and of the vehicle that is compiled in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.control.recovery import FaultTolerant
from polhode.engine import signals
from polhode.engine.model import Model
from polhode.engine.sensors import OnboardImu
from polhode.engine.signals import BODY, INPUTS, WORLD, Signal
from polhode.engine.user_model import UserModel
from polhode.export.computer import Computer

# For each kind of axes: the world's, the body's, and how a yaw is counted.
_WORDS = {
    "enu": ("east, north, up", "forward, left, up", "anticlockwise", "east"),
    "ned": ("north, east, down", "forward, right, down", "clockwise", "north"),
}


class Wording:
    def __init__(self, computer: Computer, axes: str) -> None:
        self._computer, self._model, self._axes = computer, computer.model, axes
        self._notes = {"inputs": self._inputs(), "outputs": self._outputs()}

    def of_field(self, part: str, name: str, signal: Signal) -> str:
        """Its unit, its axes and its meaning."""
        world, body, sense, start = _WORDS[self._axes]
        axes = {
            WORLD: world,
            BODY: body,
            signals.SENSOR: "in the IMU's axes",
            signals.PER_WORLD_AXIS: f"for {world}",
            signals.PER_BODY_AXIS: f"for {body}",
            signals.PER_SENSOR_AXIS: "for the IMU's axes",
            signals.ATTITUDE: "unit quaternion w, x, y, z, from the body's axes to the world's",
            signals.YAW: f"{sense} from {start}",
            signals.YAW_RATE: f"{sense} from above",
        }
        own = self._notes.get(part, {}).get(name)
        return "; ".join(filter(None, (signal.unit, axes.get(signal.kind), own or signal.meaning)))

    def _outputs(self) -> dict[str, str]:
        held = "in the model's unit; the simulation holds it from {:g} to {:g}"
        return {
            k: held.format(*x) for each in self._model.effectors for k, x in each.limits().items()
        }

    def _inputs(self) -> dict[str, str]:
        """Those that a user has named, or that mean more than usual."""
        models = [each for each in self._model.effectors if isinstance(each, UserModel)]
        units = {each.outside(name): unit for each in models for name, unit in each.output_units}
        own = self._computer.own_inputs.keys() - INPUTS.keys()
        notes = {k: f"{units.get(k) or 'SI'}; as the scenario's model has it" for k in own}
        for name in (event.name for event in self._model.events):
            notes[name] = "1 once this event has occurred, or else 0"
            notes[f"{name}_time"] = "s; when that event occurred, and anything finite before"
        return notes

    def paragraphs(self) -> Iterator[str]:
        world, body, *_ = _WORDS[self._axes]
        yield f"The world's axes are {world}, from the scenario's origin. The body's are {body}."
        yield from self._rotors()
        if sensors := " ".join(self._sensors(self._model)):
            yield f"It was made for these sensors, whose places are in body axes. {sensors}"

    def _vector(self, vector: Any, kind: str = BODY) -> str:
        theirs = signals.exchanged(Signal("", kind), vector, signals.AXES[self._axes])
        size = max(map(abs, theirs))
        return f"({', '.join(f'{x if abs(x) > 1e-12 * size else 0.0:.4g}' for x in theirs)})"

    def _rotors(self) -> Iterator[str]:
        if self._model.pilot.controller and (mixer := self._model.pilot.mixer):
            limits = f"from {mixer.rotors.slowest:.6g} to {mixer.rotors.fastest:.6g} rad/s"
            lines = [f"The rotors turn {limits}. In body axes, and seen from above:"]
            for at, rotor in enumerate(mixer.rotors.each):
                spin = "anticlockwise" if rotor.effect.torque.z < 0.0 else "clockwise"
                place = self._vector(rotor.position)
                lines.append(f"- rotor_speeds[{at}] is rotor {at + 1}, at {place} m, {spin}.")
            if isinstance(self._model.pilot.controller, FaultTolerant):
                lines.append("It notices a rotor that fails, and flies on with the others.")
            yield "\n".join(lines)

    def _sensors(self, model: Model) -> Iterator[str]:
        if isinstance(model.imu, OnboardImu):
            imu, units = model.imu.sensor, np.eye(3).tolist()
            ours = (
                signals.exchanged(INPUTS["gyro"], Vec3(*x), signals.AXES[self._axes]) for x in units
            )
            x, y, z = (self._vector(imu.to_sensor.T @ each) for each in ours)
            yield (
                f"The IMU is at {self._vector(imu.lever_arm)} m, with its x, y and z along {x}, "
                f"{y} and {z}, and is read at {1.0 / (model.imu.every.steps * model.step):.6g} Hz."
            )
            if imu.field_world and "magnetometer" in model.reading_names:
                yield f"The world's magnetic field is {self._vector(imu.field_world, WORLD)} T."
        delayed = (
            ("fix", "The fixes' antenna", model.fixes),
            ("pressure", "The barometer", model.barometer),
        )
        for reading, title, sampler in delayed:
            if sampler and any(name.startswith(reading) for name in model.reading_names):
                place, late = self._vector(sampler.sensor.lever_arm), sampler.delay * model.step
                yield f"{title} is at {place} m, and its readings arrive {late:.4g} s late."
