"""The page of a linear model and its closed loop: modes, margins, Bode plots and poles."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from polhode.analysis.linear_model import LinearModel
from polhode.analysis.margins import KINDS, SHOWN, Margin, Margins
from polhode.analysis.wording import modes_in_words, numbers
from polhode.jit.elementwise import Array
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import ALARM, AXIS, AXIS_COLOURS, FAINT, INK, MARGIN, as_text, figure_of

_MOST_CURVES, _MOST_RUNS_OF_POLES, _POINTS = 64, 500, 240
_BLUE = AXIS_COLOURS[2]


def linear_page(
    title: str,
    models: tuple[LinearModel, LinearModel | None],
    margins: tuple[Margins | None, Margins | None],
    trim: Mapping[str, str],
    gains: Mapping[str, Any],
) -> Page:
    """Each pair is the nominal vehicle's, and that of dispersed runs if there are any."""
    (model, dispersed), (nominal, spread) = models, margins
    sections = [_margins(nominal, spread), _bode(nominal, spread)] if nominal else []
    sections.append(_modes(model, dispersed, *([_closed_poles(*margins)] if nominal else [])))
    sections.append(Section("Trim", "In SI units.", trim))
    if gains:
        sections.append(Section("Gains", facts={key: numbers(x) for key, x in gains.items()}))
    runs = f" Around it, {dispersed.runs:,} dispersed runs." if dispersed else ""
    return Page(title, f"The nominal vehicle at its trim.{runs}", sections)


def model_page(title: str, model: LinearModel) -> Page:
    section = _modes(model[0], model) if model.runs else _modes(model, None)
    subtitle = f"{model._headline()}." + " The modes are those of run 0." * bool(model.runs)
    return Page(title, subtitle, [section])


def margins_page(title: str, margins: Margins) -> Page:
    nominal, spread = (None, margins) if margins.runs else (margins, None)
    poles = Section("Poles", plots=[_closed_poles(nominal, spread)])
    sections = [_margins(nominal, spread), _bode(margins, spread), poles]
    subtitle = f"{margins._headline().capitalize()}." + " Lines show run 0." * bool(spread)
    return Page(title, subtitle, sections)


def _modes(model: LinearModel, dispersed: LinearModel | None, *more: Plot) -> Section:
    modes = model.modes()
    each = [] if dispersed is None else dispersed.modes()[:_MOST_RUNS_OF_POLES]
    opened = [
        np.array([mode.eigenvalue for mode in own]) for own in (modes, itertools.chain(*each))
    ]
    plot = Plot("Of the vehicle", _poles(*(np.r_[x, x.conj()] for x in opened)))
    text = (
        "The vehicle's modes without its controller, from the slowest, with their leading states."
    )
    return Section("Modes and poles", text, modes_in_words(modes), [plot, *more])


def _closed_poles(nominal: Margins | None, spread: Margins | None) -> Plot:
    return Plot("Of the closed loop", _poles(_continuous(nominal), _continuous(spread)))


def _margins(nominal: Margins | None, spread: Margins | None) -> Section:
    facts = nominal._facts() if nominal else {}
    text = "The loop is broken at one input at a time. A gain margin below zero is a reduction."
    unstable = bool(nominal and not nominal.stable) * ["The nominal closed loop is unstable."]
    plots = []
    if spread:
        facts |= {f"{name}, least of all runs": each for name, each in spread._facts().items()}
        count = np.count_nonzero(~spread.stable)
        unstable += [f"It is unstable in {count:,} of {spread.runs:,} runs."] * bool(count)
        plots = [
            Plot(f"Spread of the {SHOWN[kind][0]} margin", _boxes(spread, kind)) for kind in KINDS
        ]
    return Section("Margins", " ".join([*unstable, text]), facts, plots, alert=bool(unstable))


def _boxes(spread: Margins, kind: str) -> go.Figure:
    _, scale, unit = SHOWN[kind]
    sizes = {name: scale * np.abs(getattr(each, kind)) for name, each in spread.items()}
    traces = [
        go.Box(
            x=x[np.isfinite(x)],
            name=as_text(name),
            marker={"color": _BLUE, "size": 3},
            line_width=1.3,
        )
        for name, x in sizes.items()
    ]
    axes = {
        "xaxis": AXIS | {"title": unit.strip().replace("°", "deg") or "α", "rangemode": "tozero"},
        "yaxis": AXIS | {"autorange": "reversed"},
    }
    return figure_of(
        traces, 90 + 24 * len(traces), margin=MARGIN | {"t": 8}, showlegend=False, **axes
    )


def _bode(nominal: Margins, spread: Margins | None) -> Section:
    crossovers = [np.ravel(each.gain_crossover)[0] for each in nominal.values()]
    highest = np.pi / nominal.sample_time
    rates = np.geomspace(0.02 * np.nanmin([*crossovers, 0.1 * highest]), 0.9 * highest, _POINTS)
    plots = []
    for name, margin in nominal.items():
        runs = range(min(spread.runs or 0, _MOST_CURVES)) if spread and name in spread else ()
        others = [spread[name].response(rates, run) for run in runs if spread]
        plots.append(
            Plot(name, _loop_gain(rates, np.array([margin.response(rates), *others]), margin))
        )
    text = "The loop gain at each input. Dots mark where the phase and gain margins are taken."
    text += f" The band holds the first {_MOST_CURVES} runs or fewer." * bool(spread)
    return Section("Bode plots", text, plots=plots)


@np.errstate(all="ignore")
def _loop_gain(rates: Array, responses: Any, margin: Margin) -> go.Figure:
    """The first response is the nominal one. The phase is counted from that at the crossover."""
    phase, near = (
        np.degrees(np.unwrap(np.angle(responses))),
        np.abs(np.log(np.abs(responses[0]))).argmin(),
    )
    phase -= 360.0 * np.round((phase[:, near, None] + 150.0) / 360.0)
    marked, traces = np.c_[margin.gain_crossover, margin.phase_crossover][0], []
    marked = marked[marked >= rates[0]]
    for axis, curves, edge in (
        ("y", 20.0 * np.log10(np.abs(responses)), 0.0),
        ("y2", phase, -180.0),
    ):
        on = {"yaxis": axis, "showlegend": False}
        if len(curves) > 1:
            band = {"x": np.r_[rates, rates[::-1]], "y": np.r_[curves.min(0), curves.max(0)[::-1]]}
            look = {"mode": "none", "fill": "toself", "fillcolor": _BLUE, "opacity": 0.2}
            traces.append(go.Scatter(**band, **look, **on, hoverinfo="skip"))
        level = {"color": FAINT, "width": 1.2, "dash": "dash"}
        dots = {"x": marked, "y": np.interp(np.log(marked), np.log(rates), curves[0])}
        traces += [
            go.Scatter(
                x=rates[[0, -1]], y=[edge] * 2, mode="lines", line=level, hoverinfo="skip", **on
            ),
            go.Scatter(
                x=rates,
                y=curves[0],
                mode="lines",
                line={"color": _BLUE, "width": 1.8},
                name="",
                **on,
            ),
            go.Scatter(**dots, mode="markers", marker={"color": ALARM, "size": 7}, name="", **on),
        ]
    top = float(np.fmax(np.fmax.reduce(phase[0]), 0.0)) + 10.0
    axes = {
        "xaxis": AXIS | {"title": "rad/s", "type": "log", "dtick": 1, "anchor": "y2"},
        "yaxis": AXIS | {"title": "gain (dB)", "domain": [0.54, 1.0]},
        "yaxis2": AXIS
        | {"title": "phase (deg)", "domain": [0.0, 0.46], "range": [-460, top], "dtick": 90},
    }
    return figure_of(traces, 380, margin=MARGIN | {"t": 8}, showlegend=False, **axes)


def _continuous(margins: Margins | None) -> Any:
    """Without those of a delay, which die away within an update."""
    if margins is None:
        return np.zeros(0, complex)
    poles = np.atleast_2d(margins.poles)[:_MOST_RUNS_OF_POLES].ravel()
    found = np.log(poles[np.abs(poles) > 1e-12]) / margins.sample_time
    return found[(np.abs(found) < 1.0 / margins.sample_time) | (found.real > 0.0)]


def _poles(nominal: Any, others: Any) -> go.Figure:
    styles = {
        "runs": {"color": _BLUE, "size": 3, "opacity": 0.4},
        "nominal": {"color": INK, "size": 9, "symbol": "x-thin-open"},
    }
    traces = [
        go.Scatter(x=poles.real, y=poles.imag, name=name, mode="markers", marker=style)
        for (name, style), poles in zip(styles.items(), (others, nominal), strict=True)
        if len(poles)
    ]
    line = AXIS | {"zeroline": True, "zerolinecolor": FAINT}
    axes = {"xaxis": line | {"title": "real (1/s)"}, "yaxis": line | {"title": "imaginary (rad/s)"}}
    return figure_of(traces, 360, **axes)
