"""A quadrotor written again in CasADi, from the equations of the manual."""

import casadi as ca
import numpy as np


def product(p, q):
    return ca.vertcat(
        p[0] * q[0] - ca.dot(p[1:], q[1:]), p[0] * q[1:] + q[0] * p[1:] + ca.cross(p[1:], q[1:])
    )


def conjugate(q):
    return ca.vertcat(q[0], -q[1:])


def rotated(q, v):
    return product(product(q, ca.vertcat(0, v)), conjugate(q))[1:]


def derivative(x, u, vehicle, wind=(0, 0, 0)):
    """x is the 13 numbers and the speeds of any rotors, and u a command or what they aim at."""
    v, q, w = x[3:6], x[6:10], x[10:13]
    air, tensor, own = v - ca.DM(wind), ca.DM(vehicle["inertia"]), []
    force, torque = ca.vertcat(0, 0, u[0]), u[1:4]
    if rotors := vehicle.get("rotors"):
        force, torque, own = ca.SX.zeros(3), ca.SX.zeros(3), (u - x[13:]) / rotors["time_constant"]
        resistance = ca.DM([rotors["drag"], rotors["drag"], rotors["axial_drag"]])
        for n, place in enumerate(map(ca.DM, rotors["positions"])):
            speed, through = x[13 + n], rotated(conjugate(q), air) + ca.cross(w, place)
            each = ca.DM([0, 0, rotors["thrust_coefficient"]]) * speed**2
            each -= speed * resistance * through
            twist = ca.DM([0, 0, (-1) ** n * rotors["moment_coefficient"]]) * speed**2
            force, torque = force + each, torque + ca.cross(place, each) + twist
    drag = vehicle["drag"] * ca.norm_2(air) * air
    # The thrust of a stage whose quaternion is not of unit length, as a rotation matrix has it.
    lift = force + 2 * ca.cross(q[1:], ca.cross(q[1:], force) + q[0] * force)
    return ca.vertcat(
        v,
        (lift - drag) / vehicle["mass"] - ca.DM([0, 0, 9.81]),
        product(q, ca.vertcat(0, w)) / 2,
        ca.solve(tensor, torque - ca.cross(w, tensor @ w)),
        own,
    )


def rk4(x, u, vehicle, h):
    k1 = derivative(x, u, vehicle)
    k2 = derivative(x + h / 2 * k1, u, vehicle)
    k3 = derivative(x + h / 2 * k2, u, vehicle)
    k4 = derivative(x + h * k3, u, vehicle)
    x = x + h / 6 * (k1 + 2 * (k2 + k3) + k4)
    return ca.vertcat(x[:6], x[6:10] / ca.norm_2(x[6:10]), x[10:])


def tangent_basis(x):
    """From a local displacement, with the attitude's on the right, to one of x."""
    turn = ca.horzcat(*(product(x[6:10], ca.DM(axis)) for axis in np.eye(4)[1:]))
    return ca.diagcat(ca.SX.eye(6), turn / 2, ca.SX.eye(x.numel() - 10))


def local_step_jacobians(x, u, after):
    back = tangent_basis(after).T
    back[6:9, :] *= 4
    return back @ ca.jtimes(after, x, tangent_basis(x)), back @ ca.jacobian(after, u)
