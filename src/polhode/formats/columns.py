"""Gives a table's columns their roles: by `--columns` first, and then by their names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from polhode.formats import column_option, omissions
from polhode.formats.aid_columns import aid_labels
from polhode.formats.blocks import ColumnGroup, blocks_in, height_datum
from polhode.formats.clock_columns import ClockColumns
from polhode.formats.column_option import offer
from polhode.formats.fix_columns import fix_roles
from polhode.formats.headers import Header, Meaning, meaning
from polhode.formats.layout import TableLayout, sensor_in, with_directions, with_sensor
from polhode.formats.numbers import floats
from polhode.formats.sources import choose
from polhode.formats.stored import (
    ATTITUDES,
    GROUP_OF,
    GROUPS,
    IMU,
    SENSORS,
    TRAJECTORY,
    XYZW,
    Candidate,
    Column,
    File,
    Roles,
    Stored,
    kinds_with,
)
from polhode.frames.convention import HOUSE, NED_FRD
from polhode.logs.plausibility import sampled

MAX_SOURCES = 256  # That are offered as streams.


def named_table(file: File, format: str, table: pa.Table, known: Roles | None = None) -> Stored:
    """`known` are the roles that the format itself gives."""
    return NamedTable(file, format, table, TableLayout(), known).stored()


class NamedTable:
    def __init__(
        self,
        file: File,
        format: str,
        table: pa.Table,
        layout: TableLayout,
        known: Roles | None = None,
    ) -> None:
        self._file, self._format, self._table, self._layout = file, format, table, layout
        self._labels = {name: layout.labels.get(name, name) for name in table.column_names}
        stated, listed = column_option.stated(file, self._labels)
        self._known = {} if listed else dict(known or {})
        filled = [name for name in self._labels if table[name].null_count < len(table)]
        self._sensor_remark = ""
        self._meanings = {} if self._known else self._named(filled)
        blocks = blocks_in(table, self._meanings, layout)
        # A block that the user names as it was found keeps its frames, and its other columns.
        agreed = [block for block in blocks if _restates(stated, block)]
        if file.is_member:
            sure = {role for block in agreed for role in block.roles} | {"t", "date", "week"}
            stated = {role: column for role, column in stated.items() if role in sure}
        self._stated = {
            role: self._with_unit(role, column, agreed) for role, column in stated.items()
        }
        taken = listed | {column.name for column in stated.values()}
        taken |= {name for block in agreed for name in block.names}
        spare = {n: self._labels[n] for n in filled if n not in taken and not n.isdigit()}
        self._aid_labels = aid_labels(spare, layout.whose or file.name)
        if taken:
            self._meanings = {n: each for n, each in self._meanings.items() if n not in taken}
            blocks = blocks_in(table, self._meanings, layout)
        self._agreed = [replace(block, usual=True, rivals={}) for block in agreed if not listed]
        groups = {block.group for block in self._agreed}
        self._blocks = [
            block
            for block in blocks
            if block.group not in groups
            and not (block.group and stated.keys() >= set(GROUPS[block.group]))
        ]

    def _named(self, names: Sequence[str]) -> dict[str, Meaning]:
        """Where the only axes are a bare x, y and z, the file's name may say what they are of."""

        def read(labels: Mapping[str, str]) -> dict[str, Meaning]:
            """A name is usual only if it is so by itself."""
            pairs = ((name, meaning(labels[name]), meaning(name)) for name in names)
            return {
                name: found._replace(usual=own is not None and own.usual and own[:3] == found[:3])
                for name, found, own in pairs
                if found
            }

        meanings = read(with_directions(self._labels))
        vectors = [each for each in meanings.values() if each.part or each.group in GROUP_OF]
        sensor, is_all = sensor_in(self._layout.whose or self._file.name)
        if sensor and all(each.part in ("x", "y", "z") and not each.source for each in vectors):
            labels = with_sensor(self._labels, sensor)
            if is_all and not any(
                each.group in ("position", "velocity") and each.unit for each in vectors
            ):
                self._labels = labels
                self._sensor_remark = f"by its name, x, y and z are the {sensor}'s"
                return read(labels)
            if labels != self._labels and not any(each.unit for each in vectors):
                self._sensor_remark = (
                    f"x, y and z are taken as a position, though the file's name says {sensor}"
                )
        return meanings

    def _with_unit(self, role: str, column: Column, agreed: Sequence[ColumnGroup]) -> Column:
        found = (block.roles[role].unit for block in agreed if role in block.roles)
        implied = self._layout.units.get(GROUP_OF.get(role, role), "") * (role != "altitude")
        own = Header.of(self._labels[column.name] or column.name).unit
        return column._replace(unit=column.unit or own or next(found, implied))

    def candidates(self) -> list[Candidate]:
        """The table as it is most likely meant, and then each of its sources."""
        found = [Candidate.of(self.stored())]
        sources: dict[str, dict[str, None]] = {}
        for block in self._blocks:
            if block.group and block.source and not block.doubt:
                sources.setdefault(block.source, {})[block.group] = None
        for source, groups in list(sources.items())[:MAX_SOURCES]:
            load = partial(self.stored, source)
            found.append(Candidate(source, kinds_with(set(groups)), load, ", ".join(groups), False))
        return found

    def stored(self, lead: str | None = None) -> Stored:
        layout, names = self._layout, self._table.column_names
        groups = {GROUP_OF[role] for role in self._stated if role in GROUP_OF}
        usable = [block for block in self._blocks if not block.doubt]
        by_kind = {kind: choose(usable, kind, groups, lead) for kind in (TRAJECTORY, IMU)}
        stored = Stored(
            self._format,
            self._table,
            dict(self._known),
            extras=None,
            stated=groups,
            sequence=layout.sequence,
            rate=layout.rate,
            exporter=layout.exporter,
            spanned=layout.spanned,
            aid_labels=self._aid_labels,
            notes=list(layout.notes),
        )
        chosen = list(dict.fromkeys([*self._agreed, *by_kind[TRAJECTORY], *by_kind[IMU]]))
        for block in chosen:
            self._take(stored, block)
        sources = {block.source for block in chosen}
        clock, others = ClockColumns(self._table, self._meanings, layout).roles(
            sources, self._stated
        )
        runs = [name for name, each in self._meanings.items() if each.group == "run" and each.usual]
        stored.roles |= {"run": Column(runs[0])} if runs else {}
        stored.roles |= clock | fix_roles(self._table, self._meanings, stored.roles | self._stated)
        stored.roles, stored.other_clocks = stored.roles | self._stated, others
        if "qw" in stored.roles:
            stored.unordered = ()
        if "altitude" in stored.roles:
            datum = height_datum(self._labels[stored.roles["altitude"].name])
            stored.provenance["height_datum"] = datum or layout.height_datum
        stored.also_extras = self._also_extras(stored)
        self._set_frames(stored)
        order = [stored.roles[role].name for role in XYZW if role in stored.roles]
        if len(order) == 4 and order == sorted(order, key=names.index):
            stored.convention = replace(stored.convention, order="xyzw")
        for kind, blocks in by_kind.items():
            said = stored.remarks.setdefault(kind, [])
            said += omissions.borrowed(kind, blocks) * (not layout.exporter)
            if lead is None:
                is_guessed = not any(block.usual for block in blocks)
                said += omissions.left_out(self._file, stored, kind, self._blocks, is_guessed)
        if self._sensor_remark and "position" not in groups:
            stored.remarks[TRAJECTORY].append(self._sensor_remark)
        if not layout.exporter:
            stored.remarks[TRAJECTORY] += [block.remark for block in chosen if block.remark]
        return stored

    def _also_extras(self, stored: Stored) -> set[str]:
        """The columns that are taken on slighter grounds than a usual name for their role."""
        meanings, placed = self._meanings, stored.names_of("position")
        names = {name for name, each in meanings.items() if not each.usual}
        names |= {
            name for name in meanings if name in placed and meanings[name].group == "altitude"
        }
        angles = set(stored.names_of("euler"))
        return names | angles if names & angles else names

    def _take(self, stored: Stored, block: ColumnGroup) -> None:
        for role, rivals in block.rivals.items():
            if role not in self._stated:
                firsts = {each: [block.roles[each].name] for each in block.rivals}
                raise self._file.refuse(
                    f"the columns {omissions.listed(rivals)} could each be {role}. "
                    f"Choose with {offer(self._file, stored, firsts)}."
                )
        roles, group = block.roles, block.group
        if group == "angular_velocity" and "wx" in stored.roles:  # The IMU's is not the body's.
            roles, group = dict(zip(GROUPS["gyro"], roles.values(), strict=False)), "gyro"
        stored.roles |= roles
        if block.unordered:
            stored.unordered = sorted(block.unordered, key=self._table.column_names.index)
        if block.frames and not (group == "euler" and "yaw" in self._stated):
            stored.frames[group] = block.frames

    def _gravity_on_z(self, stored: Stored) -> int:
        """1 if an accelerometer shows that body z is mostly up, -1 if down, and otherwise 0."""
        if len(names := stored.names_of("accel")) < 3:
            return 0
        force = sampled(np.array([floats(self._table[name]) for name in names]).T)
        upright = np.sign(force[:, 2]) * (np.abs(force[:, 2]) > np.abs(force[:, :2]).max(axis=1))
        return int(np.sign(upright.sum()) * (abs(upright.sum()) > 0.7 * len(force)))

    def _set_frames(self, stored: Stored) -> None:
        """A vector with a component down shows that the whole table is as an aircraft's."""
        down = [g for g in ("position", "velocity") if stored.frames.get(g) == NED_FRD]
        vague = "position" in stored.groups and "position" not in stored.frames
        if self._layout.frames:
            stored.convention = self._layout.frames
            return
        has_body = stored.groups - {"position", "velocity", "geodetic"}
        if down == ["velocity"] and not vague and self._gravity_on_z(stored) > 0:
            stored.unless_told[TRAJECTORY] = [
                "its accelerometer has z up, so only its velocity is taken as north, east and down"
            ] * bool(has_body - set(SENSORS))
        elif down and not vague:
            stored.convention = NED_FRD
            if has_body or down[0] == "position":
                stored.notes.append(
                    "it has north, east and down, so its body is taken as forward-right-down"
                )
        elif vague and NED_FRD in stored.frames.values() and "position" not in self._stated:
            stored.unless_told.setdefault(TRAJECTORY, []).append(
                f"{', '.join(stored.names_of('position'))} are taken as east, north and up. "
                "If they are north, east and down, give --from px4"
            )
        if stored.convention != HOUSE:
            return
        # A compass heading fixes the attitude's axes, and those of rates that are named for it.
        has_compass = stored.frames.get("euler") == NED_FRD
        if has_compass and stored.has_aircraft_rates:
            stored.frames["angular_velocity"] = NED_FRD
        lean = self._gravity_on_z(stored)
        if lean < 0 or (has_compass and lean == 0):
            sign = "gravity" if lean else "its heading"
            for kind, groups in (
                (TRAJECTORY, [*ATTITUDES, "angular_velocity"]),
                (IMU, ["gyro", "accel"]),
            ):
                if names := [
                    n for g in groups if g not in stored.frames for n in stored.names_of(g)
                ]:
                    stored.unless_told.setdefault(kind, []).append(
                        f"{', '.join(names)} are taken to have z up, but {sign} suggests z down. "
                        "For forward-right-down and north-east-down, give --from px4"
                    )


def _restates(stated: Roles, block: ColumnGroup) -> bool:
    shared = stated.keys() & block.roles.keys()
    return bool(shared) and all(stated[role].name == block.roles[role].name for role in shared)
