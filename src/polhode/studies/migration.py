"""Goes on with a study that the first release began, whose parts have fewer columns.

Its fingerprint came from that release's own kernels, so it cannot be worked out again. The study is
known by its results instead: some of its runs are flown once more.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from polhode.studies.plan import MOST_OWN, UNITS, Part, StudyPlan, written

_RUNS_TRIED = 4096


def measures_among(columns: tuple[str, ...]) -> dict[str, str]:
    """For a manifest that lists none. The states of users' functions came after `inaccurate`."""
    results = columns[columns.index("outcome") :]
    last = results.index("inaccurate") if "inaccurate" in results else len(results)
    usual = {name: unit for name, unit in UNITS.items() if name in results}
    times = {name: "s" for name in results[:last] if name.endswith("_time")}
    return usual | times | dict.fromkeys(results[last + 1 :][:MOST_OWN], "SI")


@dataclass(frozen=True)
class EarlyStudy:
    fingerprint: str
    sample: pa.Table

    @staticmethod
    def among(parts: Iterable[Path]) -> "EarlyStudy | None":
        """By the first of these that can be read."""
        for path in parts:
            try:
                with parquet.ParquetFile(path, page_checksum_verification=True) as file:
                    if "inaccurate" in file.schema_arrow.names:
                        return None
                    about = json.loads(file.metadata.metadata[b"polhode_part"])
                    return EarlyStudy(about["study"], file.read().slice(0, _RUNS_TRIED))
            except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
                continue
        return None

    def is_flown_by(self, plan: StudyPlan) -> bool:
        first = self.sample["run"][0].as_py()
        part = plan.fly(range(first, first + len(self.sample)))
        table = parquet.read_table(pa.BufferReader(part.data))
        numbers = {*self.sample.column_names} - {"outcome"}
        return (
            numbers <= {*table.column_names}
            and table["outcome"].equals(self.sample["outcome"])
            and all(np.allclose(table[n], self.sample[n], 1e-9, 1e-9, True) for n in numbers)
        )

    def fitted(self, part: Part) -> Part:
        """With the columns and the fingerprint of the others."""
        table = parquet.read_table(pa.BufferReader(part.data))
        about = json.loads(table.schema.metadata[b"polhode_part"]) | {"study": self.fingerprint}
        return part._replace(data=written({n: table[n] for n in self.sample.column_names}, about))
