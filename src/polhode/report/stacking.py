"""Joins a page's plots into one figure, each below the last."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from polhode.report.plots import INK, MARGIN, as_text, figure_of

_CAPTION, _BETWEEN = 26, 24  # Pixels.
_AREAS = {"scatter3d": "scene", "mesh3d": "scene", "surface": "scene", "scatterpolar": "polar"}


def stacked(figures: Sequence[tuple[str, go.Figure]]) -> go.Figure:
    """Each keeps its height, axes and legend, under its caption."""
    total = sum(figure.layout.height + _CAPTION + _BETWEEN for _, figure in figures)
    traces: list[Any] = []
    layout: dict[str, Any] = {"annotations": [], "shapes": [], "hovermode": "x unified"}
    top = total
    for number, (caption, figure) in enumerate(figures, 1):
        own, above = figure.to_dict()["layout"], top - _CAPTION
        margin, below = own.get("margin", {}), above - own["height"]
        domain = [(below + margin.get("b", 0)) / total, (above - margin.get("t", 0)) / total]
        names = _names(number)
        traces += [_moved(trace.to_plotly_json(), names) for trace in figure.data]
        kinds = {_AREAS.get(trace.type) for trace in figure.data}
        for kind in filter(None, kinds):
            layout[names[kind]] = own.get(kind, {}) | {"domain": {"y": domain}}
        if None in kinds:
            layout |= _axes(own, names, domain)
        is_shown = own.get("showlegend", True)
        layout[names["legend"]] = own["legend"] | {"y": domain[1], "visible": is_shown}
        for key in ("shapes", "annotations"):
            layout[key] += [_on_axes(each, names) for each in own.get(key, ())]
        layout["annotations"].append(_caption(caption, top / total))
        top = below - _BETWEEN
    return figure_of(traces, total + 20, margin=MARGIN | {"t": 10, "b": 10}, **layout)


def facts_table(facts: Mapping[str, str]) -> go.Figure:
    columns = [[*map(as_text, each)] for each in (facts, facts.values())]
    look = {"align": "left", "fill_color": "white", "line_color": "white"}
    table = go.Table(cells={"values": columns, **look}, header=look, columnwidth=[1, 4])
    lines = sum(1 + len(fact) // 80 for fact in facts.values())
    return figure_of([table], 60 + 30 * lines, margin={"l": 8, "r": 8, "t": 0, "b": 0})


def _names(number: int) -> dict[str, str]:
    """What a lone figure's parts are called in the stack. Plotly leaves out a first's number."""
    own = dict.fromkeys(("x", "scene", "polar", "legend"), number)
    names = {kind: f"{kind}{n if n > 1 else ''}" for kind, n in own.items()}
    return names | {"y": f"y{2 * number - 1 if number > 1 else ''}", "y2": f"y{2 * number}"}


def _moved(trace: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    kind = _AREAS.get(trace["type"])
    place = (
        {"subplot" if kind == "polar" else kind: names[kind]}
        if kind
        else {"xaxis": names["x"], "yaxis": names[trace.get("yaxis", "y")]}
    )
    if "legendgroup" in trace:
        place["legendgroup"] = f"{names['legend']} {trace['legendgroup']}"
    return trace | place | {"legend": names["legend"]}


def _axes(own: dict[str, Any], names: dict[str, str], domain: list[float]) -> dict[str, Any]:
    found = {}
    for axis, anchor in (("x", "y"), ("y", "x"), ("y2", "x")):
        if (given := own.get(f"{axis[0]}axis{axis[1:]}")) is not None:
            given = {"anchor": anchor} | given
            links = {
                k: names[given[k]] for k in ("anchor", "overlaying", "scaleanchor") if k in given
            }
            shares = given.get("domain", (0.0, 1.0))
            own_part = [domain[0] + share * (domain[1] - domain[0]) for share in shares]
            place = {"domain": own_part} if axis != "x" else {}
            found[f"{axis[0]}axis{names[axis][1:]}"] = given | links | place
    return found


def _on_axes(item: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """A shape or an annotation. What was placed on the paper is placed on its own plot."""
    given = {axis: item.get(f"{axis}ref", axis).replace("paper", f"{axis} domain") for axis in "xy"}
    return item | {f"{axis}ref": ref.replace(axis, names[axis], 1) for axis, ref in given.items()}


def _caption(text: str, height: float) -> dict[str, Any]:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": height, "yanchor": "top"}
    look = {"showarrow": False, "xanchor": "left", "font": {"size": 15, "color": INK}}
    return place | look | {"text": f"<b>{as_text(text)}</b>"}
