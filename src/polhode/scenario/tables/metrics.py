"""[metrics]"""

from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode.engine import metrics
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.scenario.user.binder import Binder, Scope
from polhode.scenario.user.readers import PARAMETERS, read_function, read_word

MAX_METRICS = 64


def _quantity(given: Any) -> Any:
    if isinstance(given, str) and ":" not in given:
        return given.strip()
    return read_function(given)


_OF = Reader(_quantity, "column or function")


class Metric(TomlTable):
    min: Annotated[Any, _OF] = None
    """Its least value."""
    max: Annotated[Any, _OF] = None
    """Its greatest value."""
    peak: Annotated[Any, _OF] = None
    """Its greatest size, whatever the sign."""
    mean: Annotated[Any, _OF] = None
    """The mean of its values at the start of the run and after each step."""
    rms: Annotated[Any, _OF] = None
    """The root mean square of its values at the start of the run and after each step."""
    last: Annotated[Any, _OF] = None
    """Its value at the end."""
    parameters: Annotated[Any, PARAMETERS] = default({})
    """The function's constants by name, if the metric is of a function."""

    @model_validator(mode="after")
    def _one_reduction(self) -> Self:
        if len(self.model_fields_set - {"parameters"}) != 1:
            keys = ", ".join(metrics.REDUCTIONS)
            raise Refusal(f'it needs exactly one of {keys}.\nWrite {{ max = "mach" }}.')
        if self.parameters and isinstance(self.function, str):
            raise Refusal("a column takes none.\nRemove them.", "parameters")
        return self

    @property
    def reduction(self) -> str:
        return next(key for key in metrics.REDUCTIONS if key in self.model_fields_set)

    @property
    def function(self) -> Any:
        return getattr(self, self.reduction)

    def build(self, name: str, binder: Binder, scope: Scope) -> metrics.Metric:
        of = self.function
        if callable(of):
            of = binder.of_a_number(f"metrics.{name}", self, scope, self.reduction)
        return metrics.Metric(name, self.reduction, of)


def _metrics(given: Any) -> dict[str, Metric]:
    if not isinstance(given, dict) or len(given) > MAX_METRICS:
        cause = f"this must be a table of up to {MAX_METRICS} metrics."
        raise Refusal(f'{cause}\nWrite top_mach = {{ max = "mach" }} under [metrics].')
    return {within(k, read_word, k): within(k, Metric.model_validate, v) for k, v in given.items()}


METRICS = Reader(_metrics, "named metrics")
