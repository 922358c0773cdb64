"""The section for a body that no torque acts on: its polhode, and what it should conserve."""

import numpy as np
import plotly.graph_objects as go

from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import AXIS_COLOURS, FAINT, curves, in_space, over_time, point
from polhode.report.runs import featured, featured_attitude, of_featured
from polhode.report.signals import legend_of

_MOST_POINTS = 20_000


def free_body(log: Trajectory) -> Section | None:
    free = legend_of(log).of_run(featured(log)).free_body
    if not free or log.angular_velocity is None or log.attitude is None:
        return None
    rate, inertia, spin = of_featured(log, log.angular_velocity), free.inertia, free.spin
    if featured(log) in log.diverged or not rate[0].any():
        return None

    momentum_body = rate @ inertia
    energy = 0.5 * np.sum(rate * momentum_body, axis=1)
    momentum = featured_attitude(log).rotate(momentum_body)
    momentum = SO3.exp_map(np.outer(log.time, spin)).rotate(momentum)  # To axes that do not turn.
    size = np.linalg.norm(momentum[0])
    drifts = {
        "Drift in rotational energy": ("(E − E₀) / E₀", energy / energy[0] - 1.0),
        "Drift in angular momentum": (
            "|L − L₀| / |L₀|, in fixed axes",
            np.linalg.norm(momentum - momentum[0], axis=1) / size,
        ),
    }
    facts = {"Rotational energy": f"{energy[0]:.6g} J", "Angular momentum": f"{size:.6g} N m s"}
    plots = [Plot("Polhode", _polhode(rate, inertia, energy[0]), wide=True)]
    for title, (name, drift) in drifts.items():
        facts[title] = f"{np.abs(drift).max():.1e} of itself, at most"
        plots.append(Plot(title, over_time(log.time, drift[:, None], [name], "")))
    text = (
        "With no torque, the angular velocity traces a closed curve, the polhode, on the ellipsoid "
        "of constant energy. Any drift in energy or angular momentum is the integrator's error."
    )
    return Section("Free body", text, facts, plots)


def _polhode(rate: Array, inertia: Array, energy: float) -> go.Figure:
    moments, axes = np.linalg.eigh(inertia)
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 49), np.linspace(0, np.pi, 25))
    sphere = np.stack(
        [np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)], -1
    )
    ellipsoid = (sphere * np.sqrt(2.0 * energy / moments)) @ axes.T
    mesh = [*ellipsoid[2:-2:2], *ellipsoid.swapaxes(0, 1)[:-1:3]]
    # Points evenly spaced along the curve. It is closed, so the rest would only go round again.
    along = np.r_[0.0, np.linalg.norm(np.diff(rate, axis=0), axis=1).cumsum()]
    spacing = 0.005 * np.linalg.norm(rate[0])
    rows = np.unique(along // spacing, return_index=True)[1][:_MOST_POINTS]
    traces = [
        curves([rate[rows]], "angular velocity", AXIS_COLOURS[0], 7),
        point(rate[0], "start"),
        curves(mesh, "constant energy", FAINT, 1.5),
    ]
    return in_space(traces, [f"ω {axis} (rad/s)" for axis in "xyz"])
