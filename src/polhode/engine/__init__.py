"""One step of one run, as kernels: a body, its effectors, and the tasks that watch and steer it."""
