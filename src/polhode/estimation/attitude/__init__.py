"""Attitude from a gyro, an accelerometer and perhaps a magnetometer, as kernels.

At each sample, `clock` bridges what is missing and `sums` adds it to a block. At the end of each
block, `filter` takes a Kalman step of `model`, guarded by `levelling`, `stillness` and `trust`.
`north` turns the result to the field, and carries it through the samples of the next block.
`stream` joins these for samples as they come, and `smoother` goes back through the blocks.
"""
