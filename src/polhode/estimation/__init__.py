"""One step of each filter, as kernels. `kalman` is the core that they all share."""
