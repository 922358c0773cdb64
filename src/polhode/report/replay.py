"""The section that plays a flight back. `replay.js` moves what is drawn here."""

from typing import Any

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.legend import COMMANDS, ROTOR_SPEEDS, WANTED_POSITION
from polhode.logs.trajectory import Trajectory
from polhode.report import surroundings
from polhode.report.airframe import airframe
from polhode.report.motion import world_axes
from polhode.report.page import Plot, Section
from polhode.report.plots import AXIS_COLOURS, FAINT, INK, WANTED, curves, in_space, point
from polhode.report.runs import featured, featured_attitude, of_featured, rows_flown
from polhode.report.signals import is_aircraft, legend_of, signal_of, table_of

MOST_FRAMES = 1500
_ARM, _ARM_AMONG_OBSTACLES = 0.085, 0.035  # Of the flight's extent.
_FARTHEST = 1e12  # In metres. Only a run that is diverging gets there.
_LOOKS = {"arms": (INK, 7.0), "airframe": (INK, 7.0), "rotors": (INK, 3.0)} | {
    f"body {axis}": (colour, 6.0) for axis, colour in zip("xyz", AXIS_COLOURS, strict=True)
}


def replay(log: Trajectory) -> Section | None:
    wanted, speeds = table_of(log, WANTED_POSITION, 3), signal_of(log, ROTOR_SPEEDS)
    scene = (whole := legend_of(log).scene) and whole.of_run(featured(log))
    is_flown = speeds or scene or signal_of(log, (COMMANDS, "Thrust")) or is_aircraft(log)
    if log.position is None or log.attitude is None or not (is_flown or wanted is not None):
        return None
    position, attitude = of_featured(log, log.position), featured_attitude(log)
    known = np.c_[np.abs(position) < _FARTHEST, np.isfinite(attitude.as_wxyz())]
    rows = np.flatnonzero(known[rows_flown(log)].all(axis=1))
    if len(rows) < 2:
        return None
    rows = rows[np.argsort(log.time[rows], kind="stable")]
    stride = -(-(len(rows) - 1) // (MOST_FRAMES - 1))
    rows = np.r_[rows[:-1:stride], rows[-1]]
    position = position[rows]
    wanted = None if wanted is None else of_featured(log, wanted)[rows]

    everywhere = position if wanted is None else np.vstack([position, wanted])
    around, moving, depth = list[Any](), None, None
    if scene:
        around, moving = surroundings.spheres(scene, log.time[rows], position)
        around += surroundings.room_edges(scene)
        everywhere = np.vstack([everywhere, *(np.c_[each.x, each.y, each.z] for each in around)])
        poses = np.column_stack([log.time[rows], position, attitude[rows].as_wxyz()])
        depth = surroundings.depth_frames(scene, poses)
    low, high = np.nanmin(everywhere, axis=0), np.nanmax(everywhere, axis=0)
    arm = (_ARM_AMONG_OBSTACLES if around else _ARM) * max((high - low).max(), 1.0)
    parts = {name: [arm * line for line in lines] for name, lines in airframe(log).items()}
    traces = [
        curves([position], "whole flight", FAINT, 2),
        curves([position[:1]], "trail", "#56b4e9", 6),
    ]
    if wanted is not None:
        traces.append(point(wanted[0], "reference", WANTED, 7))
    for name, lines in parts.items():
        placed = [position[0] + attitude[int(rows[0])].rotate(line) for line in lines]
        traces.append(curves(placed, name, *_LOOKS[name]).update(showlegend=name != "rotors"))
    titles = [f"{name} (m)" for name in world_axes(log)]
    figure = in_space(traces + around, titles, around=np.stack([low - 1.3 * arm, high + 1.3 * arm]))
    figure.update_layout(scene_hovermode=False)
    frames = {
        "time": log.time[rows].tolist(),
        "position": _listed(position),
        "matrix": _listed(attitude[rows].as_matrix()),
        "reference": None if wanted is None else _listed(wanted),
        "parts": {name: list(map(_listed, lines)) for name, lines in parts.items()},
        "spheres": moving,
        "depth": depth,
    }
    text = "The vehicle is not to scale. Drag to turn the view, even while it plays."
    if scene and scene.spheres.shape[1] > surroundings.MOST_SPHERES:
        text += f" Of the spheres, the {surroundings.MOST_SPHERES} that come nearest are drawn."
    return Section("Replay", text, plots=[Plot("Flight", figure, wide=True, frames=frames)])


def _listed(numbers: Array) -> Any:
    """For JSON, which has no NaN, and to the micrometre, which halves its size."""
    listed = numbers.round(6).astype(object)
    listed[~np.isfinite(numbers)] = None
    return listed.tolist()
