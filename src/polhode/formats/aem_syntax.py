"""The two notations of a CCSDS attitude ephemeris message: keywords with values, and XML."""

from dataclasses import dataclass, field
from typing import Any

from polhode.errors import suggestion
from polhode.formats.delimited import lines_of
from polhode.formats.stored import CUT_OFF, File, cut_off_at
from polhode.formats.xml import Handler

_HEADER = "CCSDS_AEM_VERS CLASSIFICATION CREATION_DATE ORIGINATOR MESSAGE_ID"
_METADATA = (
    "OBJECT_NAME OBJECT_ID CENTER_NAME REF_FRAME_A REF_FRAME_B ATTITUDE_DIR TIME_SYSTEM START_TIME "
    "USEABLE_START_TIME USEABLE_STOP_TIME STOP_TIME ATTITUDE_TYPE QUATERNION_TYPE EULER_ROT_SEQ "
    "RATE_FRAME ANGVEL_FRAME INTERPOLATION_METHOD INTERPOLATION_DEGREE"
)
# Each marker, and those that may come just before it.
_MARKERS = {
    "META_START": ("", "DATA_STOP"),
    "META_STOP": ("META_START",),
    "DATA_START": ("META_STOP",),
    "DATA_STOP": ("DATA_START",),
}
_QUATERNION = ("Q1", "Q2", "Q3", "QC", "Q1_DOT", "Q2_DOT", "Q3_DOT", "QC_DOT")


@dataclass
class AemSegment:
    """Keywords and rows, each with its line."""

    line: int
    keywords: dict[str, tuple[str, int]] = field(default_factory=dict)
    rows: list[tuple[list[str], int]] = field(default_factory=list)
    scalar_last: bool = False  # Whatever the keywords say.
    notes: list[str] = field(default_factory=list)

    def set(self, file: File, keyword: str, text: str, line: int, known: str = _METADATA) -> None:
        if keyword not in known.split():
            hint = suggestion(keyword[:40], known.split())
            raise file.refuse(f"{keyword[:40]} is not a keyword of an AEM here. {hint}", line)
        if keyword in self.keywords:
            raise file.refuse(f"{keyword} is given twice. Keep one.", line)
        self.keywords[keyword] = text.strip(), line


def from_text(file: File) -> list[AemSegment]:
    """The header, and then the segments."""
    segments, marker, ended = [AemSegment(1)], "", True
    for number, line in lines_of(file):
        words = line.split()
        if not words or (first := words[0].upper()).startswith("COMMENT"):
            continue
        if first in _MARKERS:
            if marker not in _MARKERS[first]:
                raise file.refuse(
                    f"{first} must follow {_MARKERS[first][-1]}. Add what is missing.", number
                )
            marker = first
            segments += [AemSegment(number)] * (marker == "META_START")
        elif marker == "DATA_START":
            segments[-1].rows.append((words, number))
            ended = line.endswith("\n")
        elif "=" in line and marker in ("", "META_START"):
            keyword, _, text = line.partition("=")
            segments[-1].set(
                file, keyword.strip().upper(), text, number, _METADATA if marker else _HEADER
            )
        else:
            raise file.refuse(
                f"'{line.strip()[:60]}' does not belong here. Start it with COMMENT.", number
            )
    if marker != "DATA_STOP":
        segments[-1].notes.append(cut_off_at("the last line") if (not ended) else CUT_OFF)
        del segments[-1].rows[len(segments[-1].rows) - (not ended) :]
    return segments


class _Segments(Handler):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.segments = [AemSegment(1)]
        self._state: list[tuple[str, str]] = []

    def opened(self, name: str, attributes: Any) -> None:
        if name == "aem":
            self.segments[0].keywords["CCSDS_AEM_VERS"] = attributes.get("version", ""), self.line
        elif name == "segment":
            self.segments.append(AemSegment(self.line, scalar_last=True))

    def closed(self, name: str, text: str) -> None:
        if name == "COMMENT" or "segment" not in self.path:
            return
        if self.path[-1] == "metadata":
            self.segments[-1].set(self.file, name, text, self.line)
        elif "attitudeState" in self.path and text:
            self._state.append((name, text))
        elif name == "attitudeState":
            # A quaternion's parts are named, and come in any order. All else is in order.
            order = {name: index for index, name in enumerate(("EPOCH", *_QUATERNION))}
            entries = sorted(self._state, key=lambda entry: order.get(entry[0], len(order)))
            self.segments[-1].rows.append(([text for _, text in entries], self.line))
            self._state.clear()


def from_xml(file: File) -> list[AemSegment]:
    handler = _Segments(file)
    if cut_off := handler.parse():
        if not handler.segments[-1].rows:
            raise cut_off
        handler.segments[-1].notes.append(CUT_OFF)
    return handler.segments
