"""The page of a calibration: Allan deviations, and each fit against the log."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from polhode.inertial.calibration.ellipsoid import Lengths
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.mocap import MocapTurns
from polhode.inertial.calibration.noise_fit import AllanCurve
from polhode.inertial.calibration.result import Calibration
from polhode.inertial.calibration.survey import CalibrationSurvey
from polhode.inertial.calibration.wording import facts_of
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import (
    AXIS,
    AXIS_COLOURS,
    FAINT,
    INK,
    dashed,
    figure_of,
    in_space,
    over_time,
    shade,
)
from polhode.report.summaries import facts_page

_MOST_RESTS, _MOST_POINTS = 200, 2000
_BLUE = AXIS_COLOURS[2]


def calibration_page(title: str, calibration: Calibration) -> Page:
    if (survey := calibration._survey) is None:
        return facts_page(title, calibration)
    sections = [
        Section(
            name,
            f"From {finding.basis}." * bool(finding.numbers),
            facts_of(finding),
            _plots(finding),
        )
        for name, finding in survey.findings.items()
    ]
    subtitle = "What this log determines of the IMU. Each number has its standard deviation."
    return Page(title, subtitle, [*sections, _readings(survey)])


def _plots(finding: Determination) -> Sequence[Plot]:
    names, evidence = {*finding.numbers, *finding.undetermined}, finding.evidence
    if isinstance(evidence, AllanCurve):
        sensor, unit = ("gyro", "rad/s") if "gyro_noise" in names else ("accel", "m/s²")
        return [Plot("Allan deviation", _allan(evidence, finding, sensor, unit))]
    if isinstance(evidence, Lengths) and "hard_iron" in names:
        return [
            Plot("Strength of the field", _lengths(evidence, 1e6, "µT")),
            Plot("The readings", _cloud(evidence)),
        ]
    if isinstance(evidence, Lengths):
        return [Plot("Gravity at each rest", _lengths(evidence, 1.0, "m/s²"))]
    if isinstance(evidence, MocapTurns):
        rates = over_time(evidence.time, evidence.seen, "xyz", "rad/s")
        dashed(rates, evidence.time, evidence.felt, "gyro")
        left = over_time(evidence.time, evidence.seen - evidence.felt, "xyz", "rad/s")
        for figure in (rates, left):
            figure.layout.shapes = ()  # What is left out is no gap in the log.
        return [Plot("Rates of the tracked body", rates), Plot("The poses less the gyro", left)]
    return []


def _allan(curve: AllanCurve, finding: Determination, sensor: str, unit: str) -> go.Figure:
    taus = curve.taus
    traces = [
        go.Scatter(x=taus, y=y, name=axis, mode="lines+markers", marker_size=4, line_color=colour)
        for axis, y, colour in zip("xyz", curve.deviations.T, AXIS_COLOURS, strict=True)
    ]
    traces.append(go.Scatter(x=taus, y=curve.fitted, name="fit", mode="lines", line_color=INK))
    slopes = (
        ("noise", "white noise", taus**-0.5, "dash"),
        ("walk", "walk", (taus / 3) ** 0.5, "dot"),
    )
    for key, name, shape, dash in slopes:
        if found := finding.numbers.get(f"{sensor}_{key}"):
            line = {"color": INK, "width": 1, "dash": dash}
            traces.append(
                go.Scatter(x=taus, y=found[0] * shape, name=name, mode="lines", line=line)
            )
    decades = np.log10(
        curve.deviations[curve.deviations > 1e-3 * curve.deviations.max(axis=1)[:, None]]
    )
    logarithmic = AXIS | {"type": "log", "exponentformat": "power", "dtick": 1}
    logarithmic["minor"] = {"showgrid": True, "gridcolor": "#f1f3f6", "dtick": "D1"}
    low, high = np.floor(decades.min() - 0.1), np.ceil(decades.max())
    return figure_of(
        traces,
        420,
        xaxis=logarithmic | {"title": "averaging time τ (s)"},
        yaxis=logarithmic | {"title": unit, "range": [low, high]},
        hovermode="x unified",
    )


def _both(lengths: Lengths) -> list[tuple[str, str, np.ndarray]]:
    pairs = (("as read", FAINT, lengths.raw), ("corrected", _BLUE, lengths.corrected))
    return [(name, colour, rows) for name, colour, rows in pairs if rows is not None]


def _lengths(lengths: Lengths, factor: float, unit: str) -> go.Figure:
    is_few = len(lengths.time) < 200
    traces = [
        go.Scatter(
            x=lengths.time,
            y=factor * np.linalg.norm(rows, axis=1),
            name=name,
            mode="markers",
            marker={"color": colour, "size": 9 if is_few else 3},
        )
        for name, colour, rows in _both(lengths)
    ]
    axes = {"xaxis": AXIS | {"title": "time (s)"}, "yaxis": AXIS | {"title": unit}}
    return figure_of(traces, 300 if is_few else 560, **axes)


def _cloud(lengths: Lengths) -> go.Figure:
    traces = []
    for name, colour, rows in _both(lengths):
        x, y, z = 1e6 * rows[:: len(rows) // _MOST_POINTS + 1].T
        marker = {"color": colour, "size": 2}
        traces.append(go.Scatter3d(x=x, y=y, z=z, name=name, mode="markers", marker=marker))
    return in_space(traces, [f"{axis} (µT)" for axis in "xyz"])


def _readings(survey: CalibrationSurvey) -> Section:
    rests, plots = survey.rests, []
    imu = rests.imu
    longest = rests.rows[np.argsort(-rests.seconds)[:_MOST_RESTS]]
    for title, rows, unit in (("Gyro", imu.gyro, "rad/s"), ("Accelerometer", imu.accel, "m/s²")):
        if rows is not None:
            figure = over_time(imu.time, rows, "xyz", unit)
            if len(rests):
                shade(figure, imu.time[longest - np.array([0, 1])], "at rest")
                figure.data[-1].update(fillcolor=INK, line_color=INK, opacity=0.1)
            plots.append(Plot(title, figure))
    seconds, resting = np.ptp(imu.time), rests.seconds.sum()
    text = f"{len(imu):,} samples over {seconds:,.0f} s, of which {resting:,.0f} s are at rest."
    return Section("The log", text, plots=plots)
