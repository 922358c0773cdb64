"""Which page each kind of result has."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from polhode.errors import InputError
from polhode.formats.atomic import check_writable
from polhode.result import Result

if TYPE_CHECKING:
    from polhode.report.page import Page

# By the result's class: a module here, which is imported only when it is needed, and its function
# of a title and the result.
_PAGES = {
    "AttitudeEstimate": ("navigation", "attitude_page"),
    "Calibration": ("calibration", "calibration_page"),
    "Comparison": ("comparison", "comparison_page"),
    "ComparisonTable": ("comparison", "comparison_table_page"),
    "Exported": ("summaries", "export_page"),
    "Fit": ("fit", "fit_page"),
    "LinearModel": ("linear", "model_page"),
    "Log": ("logs", "log_page"),
    "Margins": ("linear", "margins_page"),
    "Navigation": ("navigation", "navigation_page"),
    "Pass": ("pointing", "pass_page"),
    "Plan": ("pointing", "plan_page"),
    "Study": ("study", "study_page"),
    "Trim": ("summaries", "trim_page"),
    "Tuned": ("summaries", "tuning_page"),
    "Result": ("summaries", "facts_page"),
}


def page_of(result: Result, title: str | None) -> "Page":
    kind = next(each.__name__ for each in type(result).__mro__ if each.__name__ in _PAGES)
    module, function = _PAGES[kind]
    build = getattr(importlib.import_module(f"polhode.report.{module}"), function)
    page: Page = build(type(result).__name__ if title is None else str(title), result)
    return page


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page. End its name in .html.")
    check_writable(path)
