"""The page of a calibration."""

from dataclasses import replace

import calibration_logs as made
import numpy as np

import polhode as ph
from polhode.inertial.calibration.survey import PARTS, survey
from polhode.report.calibration import calibration_page


def test_each_calibration_has_its_plot(rng, tmp_path):
    moving, poses = made.moved(rng, made.waves(rng, 1.5, 0.5), 15.0, rate=100.0)
    resting = made.posed(rng, made.FACES)
    resting = replace(resting, magnetometer=np.full_like(resting.gyro, np.nan))
    rows = {
        key: np.r_[getattr(moving, key), getattr(resting, key)]
        for key in ("gyro", "accel", "magnetometer")
    }
    imu = ph.ImuLog(time=np.r_[moving.time, 20.0 + resting.time], **rows)
    page = calibration_page("imu.csv", survey(imu, poses, 9.81, PARTS).calibration)
    assert [len(section.plots) for section in page.sections] == [1, 1, 0, 1, 2, 2, 2]
    allan = page.sections[0].plots[0].figure
    white = made.DENSITIES["gyro_noise"] / np.sqrt(allan.data[0].x[:4])
    np.testing.assert_allclose(allan.data[0].y[:4], white, rtol=0.15)
    assert (allan.layout.xaxis.type, allan.layout.yaxis.type) == ("log", "log")
    page.write(tmp_path / "page.html")
