"""The page of a fit: its numbers, and the model against the log."""

import numpy as np

from polhode.analysis.fit_result import Fit
from polhode.analysis.wording import fitted_numbers
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import over_time

_TITLES = {"a": "Specific force", "v": "Velocity", "g": "Gyro", "w": "Angular velocity"}


def fit_page(title: str, fit: Fit) -> Page:
    held, sections = fit.held_out, []
    if fit.undetermined:
        text = "The log cannot tell these, or cannot tell them apart. Do not rely on their values."
        facts = {"Keys": ", ".join(fit.undetermined)}
        sections.append(Section("Undetermined", text, facts, alert=True))
    text = "Each with its standard deviation, in SI units."
    sections.append(Section("Numbers", text, fitted_numbers(fit)))
    plots, facts = [], {}
    for at, ((name, unit), (before, after)) in enumerate(
        zip(held.channels.items(), held.rms.values(), strict=True)
    ):
        label = "Height" if held.was_fitted else f"{_TITLES[name[0]]} {name[1]}"
        facts[label] = f"{after:.3g} {unit}, and {before:.3g} as the scenario was"
        columns = np.stack(
            [each[:, at] for each in (held.measured, held.original, held.fitted)], -1
        )
        figure = over_time(held.time, columns, ("log", "as it was", "fitted"), unit)
        for trace, colour, width in zip(
            figure.data, ("#8a93a3", "#e69f00", "#0072b2"), (2.2, 1.0, 1.4), strict=True
        ):
            trace.update(line={"color": colour, "width": width})
        plots.append(Plot(label, figure))
    text = (
        "RMS errors on the last fifth of the flight, which was not fitted. A rate or a velocity is "
        "compared within segments of up to 0.25 s, and is matched to the log's mean in each. "
        "Shaded stretches are left out, as gaps or as knocks."
    )
    if held.was_fitted:
        text = "RMS errors on the stretch that was fitted."
        errors = (held.fitted - held.measured)[:, :1]
        plots.append(Plot("Fitted less logged", over_time(held.time, errors, ["error"], "m")))
    sections.append(Section("The model against the log", text, facts, plots))
    return Page(title, f"Fitted to {fit.seconds:.3g} s of flight.", sections)
