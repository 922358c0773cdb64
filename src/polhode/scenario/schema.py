"""The keys at the top of a scenario. Its tables are in `tables`."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.errors import suggestion
from polhode.formats.toml_tables import (
    Choice,
    Kinds,
    Optional,
    Refusal,
    TomlTable,
    default,
    kind_of,
    listed,
)
from polhode.formats.toml_values import date, fixed, one_of
from polhode.integrators import INTEGRATORS
from polhode.integrators.system import Integrator
from polhode.jit.precision import PRECISIONS
from polhode.scenario.tables import (
    control,
    controller,
    estimator,
    library,
    onboard_filter,
    sensors,
    surroundings,
)
from polhode.scenario.tables.battery import BATTERY_FIGURES, EMPTY, Battery
from polhode.scenario.tables.camera import Camera
from polhode.scenario.tables.design import Design
from polhode.scenario.tables.events import EVENTS, MAX_EVENTS, Apogee
from polhode.scenario.tables.initial import Initial
from polhode.scenario.tables.limits import Limits
from polhode.scenario.tables.metrics import METRICS
from polhode.scenario.tables.mission import MAX_SEGMENTS, SEGMENTS, TRACK_FIGURES
from polhode.scenario.tables.mission.curves import Avoid
from polhode.scenario.tables.mission.home import on_the_map
from polhode.scenario.tables.model import MAX_MODELS, OwnModel
from polhode.scenario.tables.obstacles import CLEARANCE_FIGURES, COLLISION, Obstacles
from polhode.scenario.tables.vehicle import Vehicle
from polhode.scenario.tables.weather import Weather
from polhode.scenario.tables.world import WORLDS

_AIRCRAFT = "polhode.scenario.tables.aircraft"
CONTROLLERS = Kinds(
    {
        "constant": control.Constant,
        "pid": control.Pid,
        "geometric": control.Geometric,
        "autopilot": f"{_AIRCRAFT}.autopilot:Autopilot",
        "function": controller.OwnController,
        "daveml": f"{_AIRCRAFT}.control:FileControl",
        "library": library.Library,
    }
)
ESTIMATORS: dict[str, type[TomlTable]] = {
    "kalman": onboard_filter.NavigationFilter,
    "function": estimator.OwnEstimator,
}
VEHICLES = Kinds(
    {
        "": Vehicle,
        "rocket": "polhode.scenario.tables.rocket:Rocket",
        "aircraft": f"{_AIRCRAFT}.aircraft:Aircraft",
    }
)
LEAST_RTOL = 1e-14
_CONTROL = Choice(
    CONTROLLERS, implied={**{key: key for key in ("function", "daveml", "library")}, "": "constant"}
)
_ESTIMATOR = Choice(ESTIMATORS, implied={"function": "function", "": "kalman"})


class Scenario(TomlTable):
    duration: Annotated[float | None, fixed(units.TIME)] = None
    """How long to simulate. By default until the mission ends, or until a rocket lands."""
    epoch: Annotated[int | None, date()] = None
    """The date of the start, in UTC unless it has an offset. The logs count from it."""
    step: Annotated[float, fixed(units.TIME)]
    """The time step. The rates of the controller and the sensors must divide 1 / step. With dopri5
    it may be left out: it is then 0.01 s, or for a rocket up to 0.1 s, by its motor's burn time."""
    sample_rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """Rows written each second: by default every step. The last instant is always written."""
    integrator: Annotated[str, one_of(*INTEGRATORS)] = "rk4"
    """The integration method."""
    precision: Annotated[str, one_of(*PRECISIONS)] = "float64"
    """The floating-point type of each step. In ensembles float32 is up to twice as fast, and good
    to 7 digits."""
    sampling: Annotated[str, one_of("random", "sobol")] = "random"
    """How dispersed numbers are drawn. Scrambled Sobol points cover the distributions more evenly,
    so statistics converge sooner."""
    rtol: Annotated[float, fixed(units.RATIO)] = 1e-9
    """For dopri5: the relative tolerance on the error of each of its steps."""
    atol: Annotated[float, fixed(units.RATIO)] = 1e-9
    """For dopri5: the absolute tolerance, in SI units, which is added to the relative one."""
    max_step: Annotated[float | None, fixed(units.TIME)] = None
    """For dopri5: its longest step, so that it cannot pass over a short pulse."""
    design: Annotated[Design | Any, Optional(Design)] = None
    """A rocket from OpenRocket, in place of `[vehicle]`."""
    vehicle: Annotated[Any, Choice(VEHICLES)]
    """The vehicle: its type, mass, inertia and actuators."""
    world: Annotated[Any, Choice(WORLDS, implied={"": "flat"})] = default({})
    """The Earth's shape and gravity, and the launch site. Its `type` is "flat" by default."""
    ground: Annotated[surroundings.Ground | Any, Optional(surroundings.Ground)] = None
    """Level ground. There is none unless this is given, or the mission lands."""
    wind: Annotated[surroundings.Wind | Any, Optional(surroundings.Wind)] = None
    """The steady wind and gusts. They act through the vehicle's drag and aerodynamics."""
    weather: Annotated[Weather | Any, Optional(Weather)] = None
    """The day's temperature, pressure and wind, in place of the standard atmosphere."""
    obstacles: Annotated[Obstacles | Any, Optional(Obstacles)] = None
    """A room and spheres, which the vehicle can hit."""
    battery: Annotated[Battery | Any, Optional(Battery)] = None
    """A battery that powers the rotors."""
    model: Annotated[Any, Optional(OwnModel, most=MAX_MODELS)] = None
    """Your own forces, torques and mass, added to the vehicle's. One table, or a list of them."""
    control: Annotated[Any, _CONTROL] = default({})
    """The controller, or a constant command. Its `type` is "constant" by default."""
    initial: Initial = default({})
    """The state at the start."""
    mission: Annotated[Any, Choice(SEGMENTS, most=MAX_SEGMENTS)] = ()
    """The reference trajectory, as a list of segments. Without any, a controller holds the vehicle
    where it starts."""
    events: Annotated[Any, Choice(EVENTS, MAX_EVENTS, {"function": "function"})] = ()
    """A list of things to watch for. The first occurrence of each is recorded."""
    metrics: Annotated[Any, METRICS] = default({})
    """By name, the `min`, `max`, `peak`, `mean`, `rms` or `last` of a column or a function."""
    limits: Annotated[Limits | Any, Optional(Limits)] = None
    """In a study, a run that breaks any of these limits counts as failed."""
    imu: Annotated[sensors.Imu | Any, Optional(sensors.Imu)] = None
    """A gyro and an accelerometer."""
    magnetometer: Annotated[sensors.Magnetometer | Any, Optional(sensors.Magnetometer)] = None
    """A magnetometer. It shares the IMU's rate, mounting and log."""
    fixes: Annotated[sensors.Fixes | Any, Optional(sensors.Fixes)] = None
    """A GNSS receiver or the like, which measures position and optionally velocity."""
    barometer: Annotated[sensors.Barometer | Any, Optional(sensors.Barometer)] = None
    """A barometric altimeter. Its readings are the column `pressure_altitude` of the IMU's log."""
    camera: Annotated[Camera | Any, Optional(Camera)] = None
    """A depth camera, which sees the obstacles and the ground."""
    estimator: Annotated[Any, _ESTIMATOR] = None
    """A state estimator. With one, the controller sees its estimate and not the true state."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = VEHICLES[kind_of(given.get("vehicle"), VEHICLES)].with_defaults(given)
        if INTEGRATORS.get(str(given.get("integrator")).strip().lower(), Integrator).ADAPTIVE:
            given = {"step": 0.01} | given
        segments = given.get("mission")
        segments = segments if isinstance(segments, list) else [segments]
        types = [str(s.get("type")).strip().lower() for s in segments if isinstance(s, dict)]
        lands = "land" in types or "plan" in types
        if lands and given.get("ground") is False:
            raise Refusal("the mission lands, so it needs ground.\nRemove this.", "ground")
        logged = [
            key for key in ("magnetometer", "barometer") if given.get(key, False) is not False
        ]
        if "barometer" in logged and given.get("imu") is False:
            raise Refusal("the barometer's readings go in its log.\nRemove this.", "imu")
        given = sensors.with_measured_iron(given) if "magnetometer" in logged else given
        if isinstance(switch := given.get("estimator"), bool):
            given = {k: x for k, x in given.items() if k != "estimator"}
            given |= {"estimator": {}} if switch else {}
        # A filter is never given a perfect IMU that was there only to log another sensor.
        is_filtered = isinstance(own := given.get("estimator"), dict) and "function" not in own
        return {"ground": lands, "imu": bool(logged) and not is_filtered} | given

    def with_usual_step(self) -> Self:
        """For one that gives no `step`."""
        rated = self.imu, self.fixes, self.estimator, self.model, self.wind and self.wind.gusts
        if any(rated) or self.control.FOLLOWS_MISSION or not (step := self.vehicle.usual_step):
            return self
        return self.model_copy(update={"step": step})

    @property
    def method(self) -> type[Integrator]:
        return INTEGRATORS[self.integrator]

    @property
    def models(self) -> dict[str, OwnModel]:
        """By their keys."""
        return listed("model", self.model)

    @property
    def functions(self) -> list[Any]:
        """The user's."""
        tables = (*self.models.values(), self.control, *self.events, *self.metrics.values())
        tables += (self.estimator,)
        return [f for table in tables if callable(f := getattr(table, "function", None))]

    @property
    def event_names(self) -> tuple[str, ...]:
        """The user's, and then the vehicle's."""
        return (*dict.fromkeys((*(e.label for e in self.events), *self._own_event_names)),)

    @property
    def _own_event_names(self) -> tuple[str, ...]:
        more = [EMPTY] * bool(self.battery) + [COLLISION] * bool(self.obstacles)
        return *self.vehicle.event_names, *more

    @property
    def avoids(self) -> bool:
        return any(isinstance(each, Avoid) for each in self.mission)

    @property
    def has_track(self) -> bool:
        return any(each.HAS_TRACK for each in self.mission)

    def figures_with(self, has_track: bool) -> list[Any]:
        """The metrics that come with its tables, but for any that the user has replaced."""
        own = *self.vehicle.figures, *TRACK_FIGURES * has_track
        own += BATTERY_FIGURES * bool(self.battery) + CLEARANCE_FIGURES * bool(self.obstacles)
        return [each for each in own if each.name not in self.metrics]

    @property
    def metric_names(self) -> tuple[str, ...]:
        return *(each.name for each in self.figures_with(self.has_track)), *self.metrics

    @property
    def ground_altitude(self) -> Any:
        """Above sea level. With no ground, it is the launch site's."""
        return self.world.altitude + (self.ground.height if self.ground else 0.0)

    @property
    def needs_trim(self) -> bool:
        return bool(self.initial.trim or self.control.IS_AUTOPILOT)

    @model_validator(mode="after")
    def _fits_its_vehicle(self) -> Self:
        if self.control.IS_AUTOPILOT and not self.vehicle.IS_AIRCRAFT:
            raise Refusal('an autopilot flies an aircraft.\nUse "pid" or "geometric".', "control")
        if self.control.IS_AUTOPILOT and self.mission:
            raise Refusal("an autopilot does not fly one.\nGive control.waypoints.", "mission")
        if self.initial.trim and self.initial.trim.longitudinal and not self.vehicle.IS_AIRCRAFT:
            raise Refusal("it is for an aircraft.\nRemove it.", "initial", "trim", "longitudinal")
        if self.mission and (
            self.initial.orbit or (self.initial.trim and self.initial.trim.has_speed)
        ):
            cause = "it is planned from initial.position and initial.velocity."
            raise Refusal(f"{cause}\nGive the start by those.", "mission")
        if self.initial.trim and self.vehicle.holder:
            cause = f"{self.vehicle.holder} holds the vehicle still."
            raise Refusal(f"{cause}\nKeep one.", "initial", "trim")
        if not (orbit := self.initial.orbit):
            return self
        initial = self.initial.model_copy(update={"orbit": orbit.at_epoch(self.epoch)})
        return self.model_copy(update={"initial": initial})

    @model_validator(mode="after")
    def _has_what_its_parts_need(self) -> Self:
        if self.battery and not self.vehicle.has_mixer:
            raise Refusal("it drives rotors, and there are none.\nAdd [vehicle.rotors].", "battery")
        if self.avoids and not self.obstacles:
            index = [isinstance(each, Avoid) for each in self.mission].index(True)
            raise Refusal("there is nothing to avoid.\nAdd [obstacles].", "mission", index)
        if self.camera and not (self.obstacles or self.ground):
            raise Refusal("there is nothing to see.\nAdd [obstacles] or [ground].", "camera")
        placed = on_the_map(
            self.mission, self.world, "world" in self.model_fields_set, bool(self.ground)
        )
        return self.model_copy(update=placed) if placed else self

    @model_validator(mode="after")
    def _within_reach(self) -> Self:
        if not LEAST_RTOL <= self.rtol < 1.0:
            cause = "is below rounding" if self.rtol < 1.0 else "allows any error"
            raise Refusal(f"{self.rtol:g} {cause}.\nGive from {LEAST_RTOL:g} to 0.1.", "rtol")
        if self.method.ADAPTIVE and self.max_step and self.step > 1e5 * self.max_step:
            raise Refusal(
                "it is under a 100,000th of the step.\nRaise it, or shorten the step.", "max_step"
            )
        labels = [event.label for event in self.events]
        for index, label in enumerate(labels):
            if label in labels[:index]:
                message = f"an earlier event is also called '{label}'.\nGive this one a name."
                raise Refusal(message, "events", index)
            is_the_same = label == "apogee" and isinstance(self.events[index], Apogee)
            if label in self._own_event_names and not is_the_same:
                message = (
                    f"the vehicle has an event '{label}' already.\nGive this one another name."
                )
                raise Refusal(message, "events", index)
        for name in self.limits.__pydantic_extra__ if self.limits else ():
            if name not in (
                own := (*self.metric_names, *(self.estimator.SCORES if self.estimator else ()))
            ):
                near = suggestion(name, (*Limits.model_fields, *own))
                raise Refusal(f"unknown key.\n{near} Any of [metrics] can be one.", "limits", name)
        return self
