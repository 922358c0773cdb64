"""Writes points and outlines on the Earth as KML 2.2, or as GeoJSON (RFC 7946)."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from polhode.errors import InputError
from polhode.formats.atomic import check_writable, replacing
from polhode.jit.elementwise import Array


class Feature(NamedTuple):
    name: str
    places: Array  # (n, 2) latitudes and longitudes: one point, or a closed ring anticlockwise.
    facts: dict[str, float]
    colour: str  # As "#rrggbb".

    @property
    def coordinates(self) -> list[list[float]]:
        """Longitude comes first. It goes past 180°, to keep a ring across that meridian whole."""
        latitudes, longitudes = self.places.T
        rows = np.stack([np.unwrap(longitudes, period=360.0), latitudes], axis=1)
        return list(rows.round(7).tolist())


def _geojson(title: str, features: Sequence[Feature]) -> bytes:
    def written(each: Feature) -> object:
        ring = each.coordinates
        kind, coordinates = ("Point", ring[0]) if len(ring) == 1 else ("Polygon", [ring])
        return {
            "type": "Feature",
            "properties": {"name": each.name, **each.facts, "stroke": each.colour},
            "geometry": {"type": kind, "coordinates": coordinates},
        }

    whole = {"type": "FeatureCollection", "name": title, "features": [*map(written, features)]}
    return json.dumps(whole).encode()


def _add(parent: Element, path: str, text: str) -> None:
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.text = "".join(filter(str.isprintable, text))


def _kml(title: str, features: Sequence[Feature]) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    _add(document := SubElement(root, "Document"), "name", title)
    for each in features:
        _add(mark := SubElement(document, "Placemark"), "name", each.name)
        _add(mark, "description", ", ".join(f"{key} = {x:.4g}" for key, x in each.facts.items()))
        backwards = each.colour[5:7] + each.colour[3:5] + each.colour[1:3]
        _add(style := SubElement(mark, "Style"), "LineStyle/color", f"ff{backwards}")
        _add(style, "PolyStyle/color", f"30{backwards}")
        shape = "Point" if len(each.places) == 1 else "Polygon/outerBoundaryIs/LinearRing"
        _add(
            mark, f"{shape}/coordinates", " ".join(f"{x:.7f},{y:.7f}" for x, y in each.coordinates)
        )
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


_WRITERS: dict[str, Callable[[str, Sequence[Feature]], bytes]] = {
    ".kml": _kml,
    ".geojson": _geojson,
    ".json": _geojson,
}


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: a map is KML or GeoJSON. End its name in .kml or .geojson.")
    check_writable(path)


def write(path: Path, title: str, features: Sequence[Feature]) -> None:
    check_destination(path)
    with replacing(path) as file:
        file.write(_WRITERS[path.suffix.lower()](title, features))
