"""Chooses the blocks that make one log, where a table has those of several bodies or sensors."""

from collections.abc import Collection, Sequence

from polhode.formats.blocks import ColumnGroup
from polhode.formats.stored import ATTITUDES, IMU, SENSORS

_QUANTITY = dict.fromkeys(ATTITUDES, "attitude") | {"ecef": "geodetic"}
_QUANTITY |= dict.fromkeys(("body_velocity", "ecef_velocity"), "velocity")
MAIN = {"position", "attitude", "geodetic", "gyro", "accel"}
# Whose times a log has, where its quantities are logged at different ones.
LEADS = ("attitude", "position", "geodetic", "gyro", "accel", "free_accel")


def quantity_of(group: str, kind: str) -> str | None:
    """What a group gives to a kind of log, if anything."""
    if group == "angular_velocity":
        return "gyro" if kind == IMU else group
    return _QUANTITY.get(group, group) if group and (group in SENSORS) == (kind == IMU) else None


def choose(
    blocks: Sequence[ColumnGroup], kind: str, stated: Collection[str], lead: str | None = None
) -> list[ColumnGroup]:
    """The blocks of the source `lead`, or else of the likeliest, and what others add to them.

    `stated` has the groups that the user named. There are none if two sources are as likely.
    """

    def gives(some: Sequence[ColumnGroup]) -> set[str | None]:
        return {quantity_of(block.group, kind) for block in some}

    blocks = [block for block in blocks if quantity_of(block.group, kind)]
    given = {quantity_of(group, kind) for group in stated} - {None}
    by_source: dict[str, list[ColumnGroup]] = {}
    for block in sorted(blocks, key=lambda block: not block.usual):
        own = by_source.setdefault(block.source, [])
        if block.group not in {each.group for each in own}:
            own.append(block)
    chosen = list(by_source.get(lead, [])) if lead is not None else _usual(blocks)
    if chosen is None or not (lead is not None or (gives(chosen) | given) & MAIN):
        merits = {
            s: (len(gives(own) & MAIN), len(gives(own)), not s) for s, own in by_source.items()
        }
        most = max(merits.values(), default=None)
        best = [source for source in merits if merits[source] == most]
        if any(gives(by_source[best[0]]) & gives(by_source[other]) for other in best[1:]):
            return []
        chosen = list(by_source[best[0]]) if best else []
    # A source that has one of the same quantities is another body, and lends nothing.
    have = gives(chosen) | given
    ours = {block.source for block in chosen} | ({""} if lead is None else set())
    ours |= {source for source in by_source if lead and lead.startswith(f"{source} ")}
    spare = [
        block
        for source, own in by_source.items()
        if source in ours or not gives(own) & have
        for block in own
        if quantity_of(block.group, kind) not in have
    ]
    for quantity in gives(spare):
        offers = [block for block in spare if quantity_of(block.group, kind) == quantity]
        offers = [block for block in offers if block.source in ours] or offers
        if len({block.source for block in offers}) == 1:
            chosen += offers
    if "accel" in gives(chosen) | given:  # Then its two parts are not needed.
        chosen = [b for b in chosen if b.usual or b.group not in ("free_accel", "gravity")]
    if "geodetic" in gives(chosen) | given:  # Beside those, x, y and z may be in any frame.
        vague = ("position", "velocity")
        chosen = [b for b in chosen if b.usual or b.frames or b.group not in vague]
    return chosen


def _usual(blocks: Sequence[ColumnGroup]) -> list[ColumnGroup] | None:
    """Those with usual names. Between two of one group, our own names decide, or nothing does."""
    chosen = []
    for group in dict.fromkeys(block.group for block in blocks):
        rivals = [block for block in blocks if block.usual and block.group == group]
        rivals = [block for block in rivals if block.is_ours] or rivals
        rivals = [block for block in rivals if block.is_whole] or rivals
        if rivals[1:]:
            return None
        chosen += rivals
    return chosen
