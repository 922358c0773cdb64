"""A study on disk: `_study.json`, and Parquet parts that each appear whole or not at all."""

import contextlib
import json
import math
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

import polhode
from polhode.errors import InputError, warn
from polhode.formats.atomic import replacing
from polhode.scenario.user.names import folded
from polhode.studies import envelopes
from polhode.studies.migration import EarlyStudy
from polhode.studies.plan import Part, StudyPlan

FORMAT_VERSION = 1
MANIFEST = "_study.json"  # Readers of Parquet folders pass over names that start with _ or a dot.
KEPT = "The finished parts are kept, and the same command goes on from them"

_LOCK = ".polhode.lock"
_PART = re.compile(r"runs-(\d{10})-(\d{10})\.parquet")
_KEYS = {"format_version", "polhode", "fingerprint", "scenario", "seed", "device", "runs", "times"}


class Folder:
    def __init__(self, path: Path, early: EarlyStudy | None = None) -> None:
        self.path, self._early = path.absolute(), early
        try:
            self.about: dict[str, Any] = json.loads(
                (path / MANIFEST).read_text(encoding="utf-8-sig")
            )
            version, whole = self.about["format_version"], self.about.keys() >= _KEYS
            tables = [self.about.get(key, {}) for key in ("overrides", "measures", "limits")]
            whole &= all(isinstance(each, dict) for each in tables)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{path} holds no study, since it has no {MANIFEST}. Choose another folder."
            ) from None
        except (ValueError, KeyError, TypeError, RecursionError):
            version, whole = 0, False
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this polhode reads up to "
                f"{FORMAT_VERSION}. Upgrade polhode."
            )
        if not whole:
            raise InputError(
                f"{path / MANIFEST} is damaged. Delete it and run the study again, which keeps "
                "its parts."
            )

    @staticmethod
    @contextlib.contextmanager
    def claimed(path: Path, plan: StudyPlan, runs: int) -> Iterator["Folder"]:
        """A new folder, or one of the same study, that no other process is writing to."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. A study needs a folder.")
        path.mkdir(parents=True, exist_ok=True)
        if not (path / MANIFEST).exists() and not _parts_in(path):
            _require_only_parts_of(path, plan)  # Before a lock file is left among other things.
        with _locked(path):
            early = _adopted(path, plan)
            if (path / MANIFEST).exists():
                Folder(path)._require_same(plan, adding=True)
            else:
                _require_only_parts_of(path, plan)
            if runs < (reached := runs_reached(path)):
                raise InputError(
                    f"{path} holds a study with more runs than {runs:,}.\n"
                    f"Ask for {reached:,} or more, or choose a new folder."
                )
            for draft in path.glob(".polhode-*.part"):  # Of a process that was killed.
                draft.unlink()
            about = {
                "format_version": FORMAT_VERSION,
                "polhode": polhode.__version__,
                "fingerprint": plan.fingerprint,
                "name": plan.source.name,
                "scenario": plan.source.written,
                "overrides": plan.source.overrides,
                "seed": plan.seed,
                "precision": plan.source.scenario.precision,
                "device": plan.device,
                "runs": runs,
                "impact": plan.impact,
                "site": plan.site,
                "measures": plan.measures,
                "metrics": list(plan.source.scenario.metric_names),
                "limits": {
                    k: [x if math.isfinite(x) else None for x in ends]
                    for k, ends in plan.bounds.items()
                },
                "times": plan.schedule.times().tolist(),
            }
            with replacing(path / MANIFEST) as file:
                file.write(json.dumps(about, indent=1).encode())
            yield Folder(path, early)

    def require_same(self, plan: StudyPlan) -> None:
        _adopted(self.path, plan)
        self._require_same(plan, adding=False)

    def _require_same(self, plan: StudyPlan, adding: bool) -> None:
        """To add runs takes the same version of polhode too."""
        about, written = self.about, json.loads(json.dumps(plan.source.written))
        ours, theirs = (_with_folded_names(each) for each in (written, about["scenario"]))
        keys = [key for key in theirs | ours if theirs.get(key) != ours.get(key)]
        other_results = about["fingerprint"] != plan.fingerprint and self.parts()
        then, now = about.get("overrides", {}), plan.source.overrides
        overrides = [key for key in then | now if then.get(key) != now.get(key)]
        differences = {
            f"the seed {about['seed']}": about["seed"] != plan.seed,
            f"other overrides of {', '.join(overrides)}": keys and overrides,
            f"another scenario, which differs in {', '.join(keys)}": keys,
            f"the device {about['device']}": about["device"] != plan.device,
            "another version of your own function or data, or corrected results": other_results,
            f"polhode {about['polhode']}": adding and about["polhode"] != polhode.__version__,
        }
        for what, differs in differences.items():
            if differs:
                raise InputError(
                    f"{self.path} holds a study with {what}.\n"
                    "Give the same as then, or choose a new folder."
                )

    def parts(self) -> list[range]:
        return _parts_in(self.path)

    def file_of(self, runs: range) -> Path:
        return _file_of(self.path, runs)

    def keep(self, part: Part) -> None:
        try:
            with replacing(self.file_of(part.runs)) as file:
                file.write((self._early.fitted(part) if self._early else part).data)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}. {KEPT}", error.filename) from error

    def read(self, runs: range, columns: Sequence[str] | None = None) -> pa.Table:
        return self._checked(runs, columns)[0]

    def envelopes(self, runs: range) -> Any:
        return self._checked(runs, ["run"], with_envelopes=True)[1]

    def _checked(
        self, runs: range, columns: Any, with_envelopes: bool = False
    ) -> tuple[pa.Table, Any]:
        path, sums = self.file_of(runs), None
        try:
            with parquet.ParquetFile(path, page_checksum_verification=True) as file:
                table = file.read(columns, use_threads=False)
                about = json.loads(file.metadata.metadata[b"polhode_part"])
            if with_envelopes or columns is None:
                sums = envelopes.from_text(about["envelopes"], len(self.about["times"]))
            ours = (about["study"], about["runs"], len(table)) == (
                self.about["fingerprint"],
                [runs.start, runs.stop],
                len(runs),
            )
        except (OSError, ValueError, KeyError, TypeError, zlib.error, pa.ArrowException) as error:
            if getattr(error, "errno", None):  # The disk's trouble, and not the file's.
                raise
            ours = False
        if not ours:
            raise InputError(
                f"{path} is damaged, or is from another study. Run the study again, which "
                "replaces it."
            )
        return table.replace_schema_metadata(None), sums

    def missing(self, repair: bool = False) -> list[range]:
        """The runs that no part has. To `repair` is to set damaged parts aside first."""
        gaps, reached = [], 0
        for runs in self.parts():
            try:
                if runs.start < reached:
                    raise InputError(
                        f"{self.file_of(runs)} repeats runs of another part. Remove it."
                    )
                if repair:
                    self.read(runs)
            except InputError:
                if not repair:
                    raise
                path = self.file_of(runs)
                aside = path.replace(path.with_name(f"_damaged-{path.name}"))
                warn(
                    f"{path} is damaged or does not belong. It is now {aside.name}, and its "
                    "runs are flown again."
                )
                continue
            gaps.append(range(reached, runs.start))
            reached = runs.stop
        return [gap for gap in (*gaps, range(reached, self.about["runs"])) if gap]


def _file_of(path: Path, runs: range) -> Path:
    return path / f"runs-{runs.start:010}-{runs.stop - 1:010}.parquet"


def _adopted(path: Path, plan: StudyPlan) -> EarlyStudy | None:
    """If the first release began this plan's study here, the plan takes on its fingerprint."""
    early = EarlyStudy.among(_file_of(path, runs) for runs in _parts_in(path))
    if early is None or not early.is_flown_by(plan):
        return None
    if plan.source.traced:
        warn(
            f"{path} was begun by an earlier polhode, so your own function is known only by its "
            "first runs, which come out the same. If you have changed it, choose a new folder."
        )
    plan.fingerprint = early.fingerprint
    return early


def _with_folded_names(scenario: dict[str, Any]) -> dict[str, Any]:
    """The first release stored those of a user's parameters and state in lower case."""

    def table(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {folded(name, given): table(each) for name, each in given.items()}

    return dict(table(scenario))


def _parts_in(path: Path) -> list[range]:
    found = (_PART.fullmatch(name) for name in os.listdir(path))
    return sorted((range(int(m[1]), int(m[2]) + 1) for m in found if m), key=lambda r: r.start)


def runs_reached(path: Path) -> int:
    """The fewest runs that a study with these parts can have."""
    return max((runs.stop for runs in _parts_in(path)), default=1)


def _require_only_parts_of(path: Path, plan: StudyPlan) -> None:
    for name in os.listdir(path):
        if name.startswith((".", "_")):
            continue
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            about = _PART.fullmatch(name) and json.loads(
                parquet.read_metadata(path / name).metadata[b"polhode_part"]
            )
            ours = (plan.fingerprint, polhode.__version__)
            if about and (about["study"], about["polhode"]) == ours:
                continue
        raise InputError(
            f"{path} has other files in it, such as {name}. Choose a new or an empty folder."
        )


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock if the process is killed, which it cannot of a soft one."""
    import filelock

    with contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(path / _LOCK, timeout=0, fallback_to_soft=False))
        except filelock.Timeout:
            raise InputError(
                f"{path}: another process is running this study. Let it end first."
            ) from None
        except OSError:  # Some network file systems have no locks.
            pass
        yield
