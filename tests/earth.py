"""Places and motions on WGS-84, by ERFA and by hand."""

import erfa
import numpy as np

import polhode as ph

HERE, THERE = np.array([47.0, 8.0, 500.0]), np.array([47.4, 8.7, 1300.0])


def centred(places):
    latitude, longitude, height = np.moveaxis(places, -1, 0)
    return erfa.gd2gc(1, np.radians(longitude), np.radians(latitude), height)


def axes(place):
    """East, north and up, as columns."""
    latitude, longitude = np.radians(place[:2])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0.0])
    up = np.array([*np.cos(latitude) * np.array([east[1], -east[0]]), np.sin(latitude)])
    return np.c_[east, np.cross(up, east), up]


def places(position, origin):
    longitude, latitude, height = erfa.gc2gd(1, centred(origin) + position @ axes(origin).T)
    return np.c_[np.degrees(latitude), np.degrees(longitude), height]


def flight(origin, near=HERE, **more):
    """One and the same motion, as it is from any origin."""
    t = np.arange(50.0)
    position = np.c_[300 + 40 * t, 200 * np.sin(t / 7), 90 + t**2 / 9]
    velocity = np.c_[40 + 0 * t, 200 / 7 * np.cos(t / 7), t / 4.5]
    turn = axes(origin).T @ axes(near)
    return ph.Trajectory(
        time=t,
        position=(centred(near) - centred(origin)) @ axes(origin) + position @ turn.T,
        velocity=velocity @ turn.T,
        attitude=ph.SO3.from_matrix(turn) @ ph.SO3.exp_map(np.sin(np.outer(t, [0.1, 0.2, 0.3]))),
        **{"geodetic": places(position, near)} | more,
    )


def track(path, geodetic, names="latitude,longitude,altitude"):
    """A table of fixes, a second apart, as it is read."""
    rows = np.c_[np.arange(len(geodetic)), geodetic]
    np.savetxt(path, rows, "%.17g", ",", header=f"t,{names}", comments="")
    return ph.read_trajectory(path)
