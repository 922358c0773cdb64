"""Where a study's runs land: ellipses, in metres and in latitude and longitude."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from polhode.errors import InputError, counted, warn
from polhode.formats import maps
from polhode.frames import geodesy
from polhode.jit.elementwise import Array

if TYPE_CHECKING:
    from polhode.studies.result import Study

FAILURE_COLUMNS = "failure_px", "failure_py"
NO_SITE = (
    "a map needs one launch site on the Earth.\n"
    'Give [world] a type = "wgs84", with its latitude_deg and longitude_deg.'
)
_MAPPED = (0.5, 0.95, 0.99)


def landing_columns(study: "Study") -> tuple[str, str]:
    """Where the runs hit, if that is watched for, or else where they end."""
    name = study._folder.about.get("impact")
    return (f"{name}_px", f"{name}_py") if name else ("px", "py")


def _places(study: "Study", points: Array) -> Array | None:
    """The latitude and longitude of (n, 2) points east and north of the site."""
    if (site := study._folder.about.get("site")) is None:
        return None
    origin = np.array(site, float)
    centred = geodesy.earth_fixed(origin) + points @ geodesy.local_axes(origin)[:, :2].T
    return geodesy.geodetic_of(centred)[..., :2]


def rim(found: dict[str, Any]) -> Array:
    """(n, 2) points around an ellipse, anticlockwise and back to the first."""
    around, (major, minor) = np.arange(121) % 120 * (np.pi / 60.0), found["half_axes"]
    turned = (major * np.cos(around) + 1j * minor * np.sin(around)) * np.exp(1j * found["angle"])
    return np.asarray(found["center"] + np.stack([turned.real, turned.imag], axis=1))


def ellipse(study: "Study", columns: tuple[str, str], share: float = 0.95) -> dict[str, Any] | None:
    """That which would hold this share of a normal spread, and the share that it does hold."""
    if columns[0] not in study:
        return None
    east, north = (study[name] for name in columns)
    if (known := np.isfinite(east) & np.isfinite(north)).sum() < 3:
        return None
    if not known.all():
        east, north = east[known], north[known]
    centre = np.array([east.mean(), north.mean()])
    east -= centre[0]
    north -= centre[1]
    covariance = np.array([[east @ east, east @ north], [east @ north, north @ north]]) / (
        len(east) - 1
    )
    if not np.isfinite(covariance).all():
        return None
    variances, axes = np.linalg.eigh(covariance)
    half_axes = np.sqrt(-2.0 * np.log1p(-share) * variances.clip(0.0))
    scaled, inside = axes / np.maximum(half_axes, 1e-9), 0
    for start in range(0, len(east), 1 << 16):
        offsets = np.stack([east[start : start + (1 << 16)], north[start : start + (1 << 16)]], 1)
        inside += int((((offsets @ scaled) ** 2).sum(axis=1) <= 1.0).sum())
    return {
        "center": centre,
        "covariance": covariance,
        "half_axes": half_axes[::-1],
        "angle": float(np.arctan2(axes[1, 1], axes[0, 1]) % np.pi),
        "inside": inside / len(east),
        "left_out": study.runs - len(east),
        "latitude_longitude": _places(study, centre),
    }


def write_map(study: "Study", path: Path) -> None:
    if (site := study._folder.about.get("site")) is None:
        raise InputError(f"{path}: {NO_SITE}")
    features = [maps.Feature("Launch site", np.array([site[:2]], float), {}, "#222222")]
    cases = [("Landing", landing_columns(study), "#0072b2")]
    for case, columns, colour in [*cases, ("Parachute failure", FAILURE_COLUMNS, "#d55e00")]:
        for share in _MAPPED:
            if not (found := ellipse(study, columns, share)):
                continue
            if share == _MAPPED[0]:
                if lacking := found["left_out"]:
                    cause = f"'{case}' leaves out {counted(lacking, 'run')} that did not land."
                    warn(f"{path}: {cause} Lengthen the duration, or see why they diverged.")
                centre = found["latitude_longitude"][None]
                features.append(maps.Feature(f"{case}, mean", centre, {}, colour))
            inside = found["inside"] * (1.0 - found["left_out"] / study.runs)
            facts = {"probability": share, "share_of_runs_inside": inside}
            facts["runs_not_landed"] = found["left_out"]
            facts |= zip(("semi_major_m", "semi_minor_m"), found["half_axes"].tolist(), strict=True)
            outline: Any = _places(study, rim(found))
            features.append(maps.Feature(f"{case}, {share:.0%}", outline, facts, colour))
    if len(features) == 1:
        raise InputError(f"{path}: fewer than three runs landed, so there is no ellipse to map.")
    maps.write(path, Path(study._folder.about["name"]).name, features)
