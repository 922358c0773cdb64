import numpy as np
import pytest
from support import scenario

import polhode as ph

GAS, GRAVITY = 287.053, 9.80665
WYOMING = """\
<H2>72469 DNR Denver Observations at 12Z 01 Jun 2020</H2>
-----------------------------------------------------------------------------
   PRES   HGHT   TEMP   DWPT   RELH   MIXR   DRCT   SKNT   THTA   THTE   THTV
    hPa     m      C      C      %    g/kg    deg   knot     K      K      K
-----------------------------------------------------------------------------
 1000.0     47
  900.0   1000   20.0    8.0     46   7.50    270     10  302.1  324.6  303.5
  850.0   1490   16.0                                     302.9
  700.0   3100    4.0   -5.0     52   3.80    180     30  306.9  319.0  307.6
Station information and sounding indices
"""


def air(weather, altitudes, site=0.0, top=()):
    """The density, speed of sound and wind that bodies at rest at these altitudes meet."""
    wanted = {name: {"last": name} for name in ("density", "mach", "airspeed")}
    wanted |= {axis: {"last": f"air_velocity_body_{axis}"} for axis in "xy"}
    vehicle = {"type": "rigid_body", "mass": 1e12, "inertia": [1, 1, 1], "drag": 1}
    scenario = {"duration": 1e-9, "step": 1e-9, "vehicle": vehicle, "metrics": wanted}
    scenario |= {"world": {"altitude": site}, "weather": weather, **dict(top)}
    heights = {"initial.position[2]": np.array(altitudes, float) - site}
    found = ph.simulate(scenario, overrides=heights, compiled=False).metrics
    return (
        found["density"],
        found["airspeed"] / found["mach"],
        -np.stack([found["x"], found["y"]], 1),
    )


def sounding(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_text(text)
    return {"sounding": str(tmp_path / name)}


def test_a_standard_day_given_at_a_high_site_is_the_standard_atmosphere():
    """The figures are from the standard's table, at 0, 2, 10 and 20 km."""
    day = {"temperature": 275.154, "pressure": "795.01 hPa"}
    density, sound, _ = air(day, [0, 2000, 10_000, 20_000], site=2000)
    assert density == pytest.approx([1.2250, 1.0066, 0.41351, 0.088910], rel=1e-4)
    assert sound == pytest.approx([340.29, 332.53, 299.53, 295.07], rel=1e-4)


def test_air_without_a_pressure_is_in_hydrostatic_balance(tmp_path):
    density = air(sounding(tmp_path, "height,temperature\n0,-23.15\n5000,-23.15\n"), [0, 3000])[0]
    pressures = 101325 * np.exp(-GRAVITY * np.array([0, 2998.585]) / (GAS * 250))
    assert density == pytest.approx(pressures / (GAS * 250), rel=1e-5)


def test_a_wyoming_sounding_is_met_at_its_levels(tmp_path):
    levels = np.array([1000, 1490, 3100]) / (1 - np.array([1000, 1490, 3100]) / 6356766)
    density, _, wind = air(sounding(tmp_path, WYOMING, "a.txt"), levels - 1e-6, site=1000)
    assert density == pytest.approx(
        np.array([9e4, 8.5e4, 7e4]) / GAS / [293.15, 289.15, 277.15], rel=1e-5
    )
    share = 490 / 2100
    assert wind * 3600 / 1852 == pytest.approx(
        np.array([[10, 0], [10 - 10 * share, 30 * share], [0, 30]]), abs=0.01
    )


@pytest.mark.parametrize(
    "text",
    [
        "altitude,temperature,pressure,u,v\n500,290,95000,0,-5\n2500,280,75000,10,0\n",
        "My forecast\n\nHeight [m];Temp [°C];Pres [hPa];Wind speed [km/h];Wind direction\n"
        "2500;6,85;750;36;270\n500;16,85;950;18;360\n",
        "height_ft_agl\ttemperature_F\tpressure_kPa\twind_east\twind_north\n0\t62.33\t95\t0\t-5\n"
        "3000\t-9999\t\t\t\n6561.68\t44.33\t75\t10\t0\n",
    ],
)
def test_a_table_gives_the_same_weather_however_it_is_saved(tmp_path, text):
    weather = sounding(tmp_path, text) | {"heights_above": "ground" if "agl" in text else "sea"}
    density, _, wind = air(weather, [500, 1500, 2499.99], site=500)
    assert density[::2] == pytest.approx([95000 / GAS / 290, 75000 / GAS / 280], rel=1e-5)
    assert wind == pytest.approx(np.array([[0, -5], [5, -2.5], [10, 0]]), abs=1e-3)


def test_a_profile_is_dispersed(tmp_path):
    weather = sounding(tmp_path, "z,T,p,u,v\n0,290,1e5,0,4\n900,290,9e4,0,4\n")
    weather |= {"temperature_offset": "18 degF", "pressure_factor": 1.02}
    weather |= {"wind_factor": 2, "wind_veer": "90 deg"}
    density, _, wind = air(weather, [0], top={"wind": {"velocity": [0, 1, 0]}})
    assert (density[0], *wind[0]) == pytest.approx((1.02e5 / GAS / 300, 8, 1), rel=1e-5)


def test_a_warmer_day_is_the_same_by_its_offset_or_its_temperature():
    by_offset, given = (
        air(day, [0, 5000]) for day in ({"temperature_offset": 15}, {"temperature": 303.15})
    )
    assert by_offset[0] == pytest.approx(given[0], rel=1e-9)


def test_each_run_draws_a_member_of_an_ensemble(tmp_path):
    rows = [f"m{m},{z},{m + z / 100},0" for m in range(3) for z in range(0, 200 + 300 * m, 100)]
    weather = sounding(tmp_path, "\n".join(["member,height,u,v", *rows]))
    east = air(weather, np.full(60, 50.0))[2][:, 0].round(6)
    assert set(east) == {0.5, 1.5, 2.5}
    assert air(weather | {"member": 2}, [50])[2][0, 0] == pytest.approx(2.5)


def test_a_sweep_past_the_last_member_is_refused(tmp_path):
    rows = [f"m{m},{z},{m},0" for m in range(2) for z in (0, 100)]
    weather = sounding(tmp_path, "\n".join(["member,height,u,v", *rows]))
    with pytest.raises(ph.InputError, match="2 in run 2 is past the last profile"):
        ph.Simulation(scenario(weather=weather), overrides={"weather.member": [0, 1, 2]})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("height,temperature\n0,15\n100,75\n", "line 3: 75 in 'temperature' is no temperature"),
        ("height,pressure (Pa)\n0,1013\n100,1001\n", "line 2: 1013 in .* is no pressure"),
        ("height,wind_speed\n0,3\n100,4\n", "but not the wind's direction"),
        ("height,temp,Windspeed 10m\n0,9,3\n100,8,4\n", "'Windspeed 10m' is not known as a column"),
        (WYOMING[: WYOMING.index("  30  306") + 3], "line 9: .* as if it were cut off"),
        ("a,b\n0,3\n100,4\n", "its columns are 'a', 'b'. Name them"),
        ("height,u,v\n0,1,1\n9,1,1\n0,2,2\n9,2,2\n", "as if it held several profiles"),
    ],
)
def test_a_sounding_that_cannot_be_right_is_refused(tmp_path, text, words):
    with pytest.raises(ph.InputError, match=words):
        air(sounding(tmp_path, text), [0])


@pytest.mark.parametrize("day", [{}, {"temperature": 290}, {"pressure": 1e5}])
@pytest.mark.parametrize("datum", ["sea", "ground"])
def test_a_datum_without_a_sounding_is_refused(day, datum):
    with pytest.raises(ph.InputError, match=r"weather\.heights_above: there is no sounding"):
        air(day | {"heights_above": datum}, [0])


def test_a_barometer_shows_the_altitude_of_the_days_pressure():
    """The standard has 898.76 hPa at 1,000 m."""
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]}
    scenario = {"duration": 0.01, "step": 0.01, "vehicle": vehicle, "barometer": True}
    run = ph.simulate(scenario | {"weather": {"pressure_factor": 89876 / 101325}}, compiled=False)
    assert run.imu.extras["pressure_altitude"][0] == pytest.approx(1000, abs=0.1)
