"""Autopilots' messages, modes, batteries, motors and resets, as read and as drawn."""

from dataclasses import replace

import log_builders as build
import numpy as np
import pytest

import polhode as ph
from polhode.logs.jumps import jumps
from polhode.report.logs import log_page

pytestmark = pytest.mark.filterwarnings("ignore::polhode.InputWarning")


def sections(log):
    return {section.title: section for section in log_page("", log).sections}


def marks(section, title, name):
    (plot,) = (each for each in section.plots if each.title == title)
    return [x for trace in plot.figure.data if trace.name == name for x in trace.x[::3]]


def test_a_px4_log_has_what_pyulog_lists(data):
    log = ph.read_trajectory(data / "px4/ekf_failure.ulg.gz")
    status = log.status
    assert status.messages[0] == (46.840151, "info", "[commander] Armed by Stick gesture")
    assert status.messages[-1][1:] == ("error", "[sensors] Accel #0 fail:  TIMEOUT!")
    assert [each.name for each in status.modes] == ["Manual", "Position"]
    assert status.armed[0].stop == pytest.approx(125.48, abs=0.01)
    assert status.batteries[0]["voltage"][-1] == pytest.approx(24.36837)
    assert [*status.motors] == ["time", "motor 1", "motor 2", "motor 3", "motor 4"]
    page = sections(log)
    assert page["Messages"].alert
    assert {"Modes", "Battery", "Motors"} < page.keys()
    assert marks(page["Path"], "Position", "reset") == pytest.approx([118.84], abs=0.01)
    assert len(marks(page["Path"], "Velocity", "reset")) == 3
    assert not marks(page["Path"], "Position", "jump")  # The reset explains it.
    assert not marks(page["Attitude"], "Euler angles", "jump")  # The crash is motion.
    assert len(ph.read_imu(data / "px4/sample_log_small.ulg.gz").status.batteries) == 2


def test_an_old_ardupilot_log_has_its_volts_in_hundredths_and_events_with_no_time(data):
    log = ph.read_trajectory(data / "ardupilot/log171.bin.gz")
    assert [(round(x.start, 3), x.name) for x in log.status.modes] == [
        (11.459, "LOITER"),
        (217.209, "ACRO"),
    ]
    battery = log.status.batteries[0]
    assert (battery["voltage"][0], battery["current"][0]) == (16.54, 0.55)
    (failed,) = (each for each in log.status.messages if each.level == "error")
    assert "EKF check" in failed.text
    assert 239 < failed.time < 244  # After the crash, and before the filter starts again.
    assert [(round(x.time, 1), x.quantity) for x in jumps(log)] == [(243.5, "position")]


def test_a_new_ardupilot_log(tmp_path):
    second = 10**6
    messages = [("MSG", second, b"ArduPlane V4.5.0"), ("MODE", second, 5, 5, 1)]
    messages += [("ARM", 2 * second, 1), ("MODE", 3 * second, 11, 11, 1), ("ARM", 4 * second, 0)]
    messages += [("EV", 3 * second, 62), ("ERR", 3 * second, 6, 1)]
    for t in range(1, 6):
        messages += [("ATT", t * second, 0, 0, 0, 3), ("RCOU", t * second, 1500, 1000, 2000, 1000)]
        messages += [("BAT", t * second, i, 12.0 * (i + 1), 3.6, 100 - t) for i in (0, 1)]
    log = ph.read_trajectory(build.dataflash(tmp_path, messages))
    assert log.status.modes == ((1, 3, "FBWA"), (3, 5, "RTL"))
    assert log.status.armed == ((2, 4, "armed"),)
    assert log.status.resets == ((3, "attitude", "reset of the yaw"),)
    assert {k: x[0] for k, x in log.status.motors.items()} == {
        "time": 1,
        "output 1": 0.5,
        "output 3": 1,
    }
    page = sections(log)
    assert "battery failsafe" in page["Messages"].facts["3.00 s"]
    assert page["Battery"].facts["Battery 2"] == (
        "from 24.00 to 24.00 V, and 24.00 V at its lowest; "
        "at most 3.6 A, and 4 mAh in all; 95% left"
    )


def test_a_telemetry_log_has_them_on_its_own_clock_and_a_text_stays_text(tmp_path):
    packets = []
    for t in range(5):
        packets += [(t, 1, "heartbeat", 2, 3, 1 + 128 * (t in (1, 2)), 6 if t > 2 else 5, 4)]
        packets += [(t, 1, "attitude", 1000 * t, 0, 0, 0, 0, 0, 0)]
        packets += [(t, 1, "sys_status", 0, 0, 0, 0, 11_100, -1 if t else 250, 80, *[0] * 6)]
        packets += [(t, 1, "servo_output_raw", 0, 0, 1250, *[0] * 7)]
    packets += [(4, 1, "statustext", 4, b"<img src=x>", 7, 0), (4, 1, "statustext", 4, b"!", 7, 1)]
    log = ph.read_trajectory(build.tlog(tmp_path, packets))
    noon, battery = log.time[0], log.status.batteries[0]
    assert log.status.modes == ((noon, noon + 3, "LOITER"), (noon + 3, noon + 4, "RTL"))
    assert log.status.armed == ((noon + 1, noon + 3, "armed"),)
    assert log.status.messages == ((noon + 4, "warning", "<img src=x>!"),)
    assert [battery[k][0] for k in battery] == [noon, 11.1, 2.5, 0.8]
    assert np.isnan(battery["current"][1:]).all()
    assert log.status.motors["output 1"].tolist() == [0.25] * 5
    log.report(tmp_path / "page.html")
    assert "<img src=x>" not in (tmp_path / "page.html").read_text(encoding="utf-8")
    later = log.in_frame_of(replace(log, epoch_ns=log.epoch_ns + 10**9))
    assert later.status.messages[0].time == later.time[-1] == noon + 3


@pytest.mark.parametrize("has_rates", [True, False])
def test_a_step_is_a_jump_and_a_flip_or_a_gap_is_not(has_rates):
    run = ph.simulate("flip")[np.r_[:600, 700:801]]
    rates = {k: getattr(run, k) for k in ("velocity", "angular_velocity") if has_rates}
    log = ph.Trajectory(time=run.time, position=run.position, attitude=run.attitude, **rates)
    assert jumps(log) == []
    position = log.position + np.outer(np.clip((log.time - 2.5) / 0.015, 0, 1), [0, 3, 4])
    turn = ph.SO3.exp_map(np.outer(log.time > 0.201, [0, 0, np.radians(30)]))
    log = replace(log, position=position, attitude=turn @ log.attitude)
    assert [(round(x.time, 3), *x[1:]) for x in jumps(log)] == [
        (0.205, "attitude", "jump of 30 deg"),
        (2.515, "position", "jump of 5 m"),
    ]
    assert marks(sections(log)["Path"], "Position", "jump") == pytest.approx([2.515])


def test_a_damaged_line_of_a_dataflash_text_costs_only_itself(tmp_path):
    lines = [
        "FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns",
        "FMT, 1, 23, ATT, Qfff, TimeUS,Roll,Pitch,Yaw",
        "FMT, 2, 19, BAT, Qff, TimeUS,Volt,Curr",
        "FMT, 3, 13, MODE, QMB, TimeUS,Mode,ModeNum",
        "ATT, 1000000, 0, 0, 90",
        "BAT, 1000000, 12.5, 3",
        "BAT, 1500000, 1#.4, 3",
        "BAT, 17#0000, 12.3, 3",
        "MODE, 18#0000, Loiter, 5",
        "BAT, 2000000, 12.25, 3",
        "ATT, 2000000, 0, 0, 90",
    ]
    (tmp_path / "flight.log").write_text("\n".join([*lines, *[lines[0]] * 2, ""]))
    log, said = build.trajectory(tmp_path / "flight.log")
    assert log.time.tolist() == [1, 2]
    assert log.status.batteries[0]["voltage"].tolist() == [12.5, 12.25]
    assert "damaged messages skipped: 3" in said


def test_a_wild_stamp_or_parameter_costs_a_dataflash_log_nothing(tmp_path):
    messages = [("PARM", 0, b"FRAME_TYPE", np.nan), ("EV", 2**64 - 1, 15)]
    for us in (10**6, 2 * 10**6):
        messages += [("ATT", us, 0, 0, 0, 3), ("RCOU", us, 1500, 0, 0, 0)]
    log, said = build.trajectory(build.dataflash(tmp_path, messages))
    assert (log.time.tolist(), said) == ([1, 2], "")
    assert log.status.motors["output 1"].tolist() == [0.5, 0.5]


def with_motors(folder, layout, row, **parameters):
    formats = {"vehicle_attitude": "uint64_t timestamp;float[4] q", "actuator_motors": layout}
    topics = {"vehicle_attitude": [(t * 10**6, 1, 0, 0, 0) for t in (1, 2)]}
    return build.ulog(folder, formats, topics | {"actuator_motors": [row]}, **parameters)


def test_a_status_that_cannot_be_read_is_left_out_and_the_motion_is_not(tmp_path):
    log, said = build.trajectory(with_motors(tmp_path, "uint64_t timestamp;float other", (1, 0)))
    assert (log.time.tolist(), log.status) == ([1, 2], None)
    assert "status" in said


@pytest.mark.parametrize("count", [-1, 2**31 - 1])
def test_a_wild_count_of_rotors_costs_a_ulog_nothing(tmp_path, count):
    layout = "uint64_t timestamp;float[2] control"
    log = ph.read_trajectory(with_motors(tmp_path, layout, (1, 0.25, 0), CA_ROTOR_COUNT=count))
    assert log.status.motors["motor 1"].tolist() == [0.25]


def test_a_part_of_a_text_is_not_joined_to_another_text(tmp_path):
    packets = [(t, 1, "attitude", 1000 * t, 0, 0, 0, 0, 0, 0) for t in range(2)]
    packets += [(1, 1, "statustext", 6, b"Armed"), (1, 1, "statustext", 3, b"failed", 7, 1)]
    messages = ph.read_trajectory(build.tlog(tmp_path, packets)).status.messages
    assert [each[1:] for each in messages] == [("info", "Armed"), ("error", "failed")]


def test_a_message_of_no_known_type_does_not_end_a_dataflash_log(tmp_path):
    attitudes = [("ATT", t * 10**6, 0, 0, 0, 3) for t in range(1, 41)]
    path = build.dataflash(tmp_path, [attitudes[0], ("EV", 10**6, 15), *attitudes[1:]])
    path.write_bytes(path.read_bytes().replace(b"\xa3\x95\x02", b"\xa3\x95\x42"))
    log, said = build.trajectory(path)
    assert log.time.tolist() == [*range(1, 41)]
    assert "damaged" in said
    assert "cut off" not in said


def test_a_dataflash_log_with_no_arm_message_is_armed_by_its_events(tmp_path):
    """AP_Logger.h has ARMED = 10 and DISARMED = 11."""
    messages = [("ATT", 10**6, 0, 0, 0, 3), ("EV", 2 * 10**6, 10), ("EV", 3 * 10**6, 11)]
    log = ph.read_trajectory(build.dataflash(tmp_path, [*messages, ("ATT", 4 * 10**6, 0, 0, 0, 3)]))
    assert log.status.armed == ((2, 3, "armed"),)


def test_a_px4_reset_of_the_attitude_has_the_angle_of_its_quaternion(tmp_path):
    layout = "uint64_t timestamp;float[4] q;float[4] delta_q_reset;uint8_t quat_reset_counter"
    level, turn = (1, 0, 0, 0), np.roll(build.about_z(40), 1)
    rows = [(10**6, *level, *level, 0), (2 * 10**6, *turn, *turn, 1)]
    path = build.ulog(tmp_path, {"vehicle_attitude": layout}, {"vehicle_attitude": rows})
    resets = ph.read_trajectory(path).status.resets
    assert resets == ((2, "attitude", "reset of the attitude by 40 deg"),)
