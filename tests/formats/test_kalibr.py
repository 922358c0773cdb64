"""A calibration's YAML is read as people write it, and is added to without loss."""

import numpy as np
import pytest
import yaml

import polhode as ph
from polhode.formats import kalibr

NESTED = """\
%YAML:1.0
---
imu0:  # From the datasheet.
  Gyroscope_Noise_Density: 0.6 deg/sqrt(h)
  T_i_b:
  - [1.0, 0.0]
  - [0.0, 1.0]
  magnetometer_hard_iron:
  - 12 uT
  - 0
  - -3e-6
  # The driver's.
  rate_hz: 200
  rostopic: /imu  # Raw.
camera:
  rate_hz: 20
"""


def test_an_update_keeps_other_keys_and_comments(tmp_path):
    (path := tmp_path / "imu.yaml").write_text(NESTED, newline="\r\n")
    before = kalibr.read_calibration(path)
    assert before.pop("hard_iron") == pytest.approx([12e-6, 0, -3e-6])
    assert before == {"gyro_noise": pytest.approx(np.radians(0.01)), "rate": 200}
    new = {"hard_iron": [1e-5, 0, 0], "soft_iron": np.eye(3).tolist(), "time_offset": 1.7e9 + 2**-9}
    for _ in range(2):
        kalibr.update(path, new, {"soft_iron": np.full((3, 3), 1e-5)})
    assert kalibr.read_calibration(path) == before | new
    text = path.read_text()
    assert [line.strip() for line in NESTED.splitlines() if line not in text] == [
        "- 12 uT",
        "- 0",
        "- -3e-6",
    ]
    assert yaml.safe_load(text.partition("\n")[2])["imu0"]["magnetometer_hard_iron"] == [1e-5, 0, 0]


def test_the_surer_density_stays(tmp_path):
    path = tmp_path / "imu.yaml"
    for value, sigma, expected in ((1.0, 2e-5, 1.0), (2.0, 0.1, 1.0), (3.0, 1e-5, 3.0)):
        kept = kalibr.update(path, {"gyro_noise": value}, {"gyro_noise": sigma})
        assert kalibr.read_calibration(path) == {"gyro_noise": expected}
        assert kept == ("gyro_noise",) * (value != expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title: nothing", "no key of a calibration"),
        ("gyroscope_bias: [0,1, 0,2, 0,3]", "not three numbers"),
        ("gyroscope_bias: [0, .nan, 0]", "gyroscope_bias: '.nan' is not a number"),
        ("gyroscope_bias: &loop [*loop, 0, 0]", "gyroscope_bias"),
        ("accelerometer_matrix: [1, 1, 1]", "three rows of three"),
        ("accelerometer_matrix: [[1, 0, 0], [1, 0, 0], [0, 0, 1]]", "scales by"),
        ("magnetometer_hard_iron: [12, -3, 40]", "tesla"),
        ("mocap_mounting: [[0, 1, 0], [1, 0, 0], [0, 0, 1]]", "not a rotation"),
        ("mocap_time_offset: 1\nmocap_time_offset: 2", "another value"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, cause):
    (path := tmp_path / "imu.yaml").write_text(text)
    with pytest.raises(ph.InputError, match=cause):
        kalibr.read_calibration(path)


def test_a_misspelt_key_is_told_of(tmp_path):
    (path := tmp_path / "imu.yaml").write_text("update_rate: 100\nacelerometer_bias: [0, 0, 1]")
    with pytest.warns(ph.InputWarning, match="Did you mean accelerometer_bias"):
        kalibr.read_calibration(path)


@pytest.mark.parametrize("text", ["- a list", '{"update_rate": 100}', "a: [", "update_rate: fast"])
def test_a_file_that_cannot_be_added_to_is_left_alone(tmp_path, text):
    (path := tmp_path / "imu.yaml").write_text(text)
    with pytest.raises(ph.InputError):
        kalibr.update(path, {"gyro_noise": 1e-3}, {})
    assert path.read_text() == text
