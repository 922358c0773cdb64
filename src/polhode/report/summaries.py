"""The pages of results that are a few numbers."""

from typing import TYPE_CHECKING

import numpy as np

from polhode.report.page import Page, Plot, Section
from polhode.report.plots import bars
from polhode.result import Result

if TYPE_CHECKING:
    from polhode.analysis.trim import Trim
    from polhode.analysis.tune import Tuned
    from polhode.export.folder import Exported


def facts_page(title: str, result: Result, *plots: Plot) -> Page:
    section = Section("Summary", facts=result._facts(), plots=plots)
    return Page(title, result._headline(), [section])


def trim_page(title: str, trim: "Trim") -> Page:
    inputs = {name: float(np.mean(each)) for name, each in trim.inputs.items()}
    unit = "mean of the runs, in SI units" if trim.runs else "SI units"
    return facts_page(title, trim, Plot("Inputs", bars({"trim": inputs}, unit)))


def tuning_page(title: str, tuned: "Tuned") -> Page:
    from polhode.analysis.wording import entries

    each = [x for key in tuned.values for x in entries(key, tuned.original[key], tuned.values[key])]
    numbers = {name: {x[0]: x[at] for x in each} for at, name in ((1, "before"), (2, "tuned"))}
    metric = {"before": {tuned._metric: tuned.before}, "tuned": {tuned._metric: tuned.after}}
    plots = Plot("Parameters", bars(numbers, "SI units")), Plot("Metric", bars(metric, "mean"))
    return facts_page(title, tuned, *plots)


def export_page(title: str, exported: "Exported") -> Page:
    figure = bars({"operations": exported.operations}, "arithmetic and comparisons")
    return facts_page(title, exported, Plot("Operations", figure))
