"""The page of an estimate from an IMU: what it is, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.inertial.ahrs.estimate import AttitudeEstimate
from polhode.inertial.result import Navigation
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import FAINT, dashed, from_above, level, mark, over_time, shade
from polhode.report.sensors import sensors
from polhode.report.summaries import facts_page

_WORLD, _ANGLES = ("east", "north", "up"), ("roll", "pitch", "yaw")


def _three(log: Trajectory, stem: str) -> Any:
    return (
        np.stack([log.extras[stem + axis] for axis in "xyz"], 1)
        if stem + "x" in log.extras
        else None
    )


def _banded(
    time: Array, values: Array, sigma: Any, names: Sequence[str], unit: str, **more: Any
) -> Any:
    band = None if sigma is None else np.stack([values - 3.0 * sigma, values + 3.0 * sigma])
    return over_time(time, values, names, unit, ensemble=band, **more)


def _settled(figure: Any, sizes: Array, low: float = -1.0) -> Any:
    """Scaled to most of the log, and not to the first moments, when nothing is known."""
    if top := 1.5 * float(np.quantile(sizes, 0.9, axis=0).max()):
        figure.update_yaxes(range=[low * top, top])
    return figure


def _angles(found: Trajectory | AttitudeEstimate) -> Array:
    return np.asarray(found.attitude.as_euler("ZYX", degrees=True)[:, ::-1])


class _Drawing:
    """Times are in seconds from the first sample."""

    def __init__(
        self, found: Navigation, fixes: Trajectory | None, onboard: Trajectory | None
    ) -> None:
        self._found, self._ours, self._fixes, self._onboard = (
            found,
            found.trajectory,
            fixes,
            onboard,
        )
        self._zero = self._ours.time[0]
        self._time = self._ours.time - self._zero

    def _onboard_time(self) -> Array:
        assert self._onboard is not None
        return np.asarray(self._onboard._time_on(self._ours) - self._zero)

    def _onboard_position(self) -> Any:
        """Moved to our origin, since it has its own."""
        if self._onboard is None or (position := self._onboard.position) is None:
            return None
        ours = np.stack(
            [np.interp(self._onboard_time(), self._time, x) for x in self._ours.position.T], 1
        )
        known = np.isfinite(position).all(axis=1)
        return position + np.median((ours - position)[known], axis=0) if known.any() else None

    def _finished(self, figure: Any, onboard: Any = None) -> Any:
        if onboard is not None:
            dashed(figure, self._onboard_time(), onboard, "onboard")
        if outages := [(each.start, each.end) for each in self._found.outages]:
            shade(figure, np.array(outages), "fixes withheld")
        if jumps := [(time - self._zero,) * 2 for time in self._found.jumps]:
            shade(figure, np.array(jumps), "jump")
        return figure

    def _sigma_plot(self, title: str, sigma: Array, unit: str) -> Plot:
        figure = over_time(self._time, 3.0 * sigma, _WORLD, unit)
        figure.update_yaxes(type="log")
        return Plot(title, self._finished(figure))

    def path(self) -> Section | None:
        ours, theirs = self._ours, self._onboard
        if ours.position is None:
            return None
        onboard = self._onboard_position()
        lines = {"estimate": ours.position} | ({} if onboard is None else {"onboard": onboard})
        points = None if self._fixes is None else self._fixes.position
        plots = [Plot("From above", from_above(lines, points), wide=True)]
        for title, stem, unit, other in (
            ("Position", "sigma_p", "m", onboard),
            ("Velocity", "sigma_v", "m/s", theirs and theirs.velocity),
        ):
            values, sigma = getattr(ours, title.lower()), _three(ours, stem)
            figure = _banded(self._time, values, sigma, _WORLD, unit)
            margin = 0.1 * np.ptp(values) + 3.0 * np.median(sigma)
            figure.update_yaxes(range=[values.min() - margin, values.max() + margin])
            plots += [
                Plot(title, self._finished(figure, other)),
                self._sigma_plot(f"3σ of {title.lower()}", sigma, unit),
            ]
        text = "Bands are ±3σ." + " The onboard estimate is moved to our origin." * (
            onboard is not None
        )
        return Section("Path", text, plots=plots)

    def attitude(self) -> Section:
        sigma, theirs = np.degrees(_three(self._ours, "sigma_r")), self._onboard
        tilt = np.hypot(sigma[:, 0], sigma[:, 1]) / np.sqrt(2.0)
        angles = _angles(self._ours)
        figure = _banded(
            self._time, angles, np.c_[tilt, tilt, sigma[:, 2]], _ANGLES, "deg", period=360
        )
        figure.update_yaxes(range=[angles.min() - 10.0, angles.max() + 10.0])
        onboard = None if theirs is None or theirs.attitude is None else _angles(theirs)
        plots = [
            Plot("Euler angles", self._finished(figure, onboard)),
            self._sigma_plot("3σ about each axis of the world", sigma, "deg"),
        ]
        return Section(
            "Attitude",
            "Of the IMU, in the sequence ZYX. Yaw runs anticlockwise from east.",
            plots=plots,
        )

    def innovations(self) -> Section | None:
        if (seen := self._found.innovations) is None:
            return None
        time, plots = seen.time - self._zero, []
        for axis, name in enumerate(_WORLD):
            values, sigma = seen.values[:, axis, None], 3.0 * seen.sigma[:, axis, None]
            figure = over_time(time, values, [name], "m", ensemble=np.stack([-sigma, sigma]))
            mark(figure, time[seen.refused], values[seen.refused, 0], "refused")
            sizes = (
                sigma if not seen.withheld.any() else np.full((1, 1), sigma[seen.withheld].max())
            )
            plots.append(Plot(name.capitalize(), self._finished(_settled(figure, sizes))))
        squared = over_time(time, seen.squared[:, None] / 3.0, ["squared, over 3"], "")
        squared.update_yaxes(type="log")
        plots.append(Plot("Normalised: about 1 on average", self._finished(squared)))
        text = (
            "Each fix less what the filter expected. They should fill the ±3σ band, and stay in it."
        )
        return Section("Innovations", text, plots=plots)

    def aids(self) -> Section | None:
        plots = []
        for name, use in self._found.aids.items():
            time, squared, refused = use._history
            if len(time) > 1 and not (name == "position" and self._found.innovations):
                time, sigmas = time - self._zero, np.sqrt(squared)
                figure = over_time(time, sigmas[:, None], [name], "sigmas")
                mark(figure, time[refused], sigmas[refused], "refused")
                level(figure, time, 1.0, "as its sigma says", FAINT)
                plots.append(Plot(name.capitalize(), self._finished(figure)))
        text = "How far each reading was from what the filter expected, as the RMS of its axes."
        return Section("Aids", text, plots=plots) if plots else None

    def biases(self) -> Section:
        plots = []
        for title, stem, unit in (
            ("Gyro", "gyro_bias_", "rad/s"),
            ("Accelerometer", "accel_bias_", "m/s²"),
        ):
            if (values := _three(self._ours, stem)) is not None:
                sigma = _three(self._ours, f"sigma_{stem}")
                figure = _banded(self._time, values, sigma, "xyz", unit)
                plots.append(
                    Plot(
                        title,
                        _settled(figure, np.abs(values) + (0.0 if sigma is None else 3.0 * sigma)),
                    )
                )
        return Section("Biases", "In the IMU's axes, to be taken off its readings.", plots=plots)


def navigation_page(title: str, found: Navigation, onboard: Trajectory | None = None) -> Page:
    facts, imu, fixes = found._facts(), found._imu, found._fixes
    doubtful = found.fit == "optimistic" or (fixes is not None and not found.heading_found)
    drawing = _Drawing(found, fixes, onboard)
    sections = [
        Section("How far to trust it", facts=facts, alert=doubtful),
        drawing.path(),
        drawing.attitude(),
        drawing.innovations(),
        drawing.aids(),
        drawing.biases(),
        imu and sensors(replace(imu, time=imu.time - imu.time[0], _stamps=None)),
    ]
    start = found.trajectory.time[0]
    subtitle = (
        f"The plots start at the first sample, which is at t = {start:.3f} s on the IMU's "
        "clock. The notes give t on that clock."
    )
    return Page(title, subtitle, [section for section in sections if section])


def attitude_page(title: str, found: AttitudeEstimate) -> Page:
    time = np.arange(len(found.sigma), dtype=float) if found._time is None else found._time
    angles = _angles(found)
    attitude = over_time(time, angles, _ANGLES, "deg", period=360)
    mark(attitude, time[found.disturbed], angles[found.disturbed, 2], "magnetometer disturbed")
    sigma = over_time(time, np.degrees(found.sigma), _WORLD, "deg")
    plots = [
        Plot("Attitude", attitude, wide=True),
        Plot("Standard deviation", _settled(sigma, np.degrees(found.sigma), low=0.0)),
        Plot("Gyro bias", over_time(time, found.gyro_bias, "xyz", "rad/s")),
    ]
    return facts_page(title, found, *plots)
