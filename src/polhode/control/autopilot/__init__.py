"""An aircraft's autopilot, by successive loop closure.

The loops are those of Beard and McLain, "Small unmanned aircraft", chapters 6 and 10. The inner
ones ask for angular accelerations, which the linear model shares among any set of surfaces.
"""
