"""What an autopilot knows of its aircraft, and the gains that follow from that."""

from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.vector import Vec3
from polhode.jit import sqrt, value


@value
class Response:
    """From the linear model in straight flight: accelerations for a unit of a variable.

    X is along the path, Z turns it upwards, and L, M and N are about the body's axes.
    """

    x_speed: float
    z_alpha: float
    l_p: float
    m_alpha: float
    m_q: float
    n_beta: float
    n_r: float
    power: float  # X for all the throttles together.
    authority: Vec3  # The most L, M and N that the surfaces can give.
    effects: tuple[Vec3, ...]  # Those for a unit of each surface's deflection.
    shares: tuple[Vec3, ...]  # Each surface's deflection for a unit of L, M and N.
    surface_lag: float
    engine_lag: float
    steepest: float  # The angle of attack of the stall.
    yaws: float  # 1 if the surfaces can yaw it without a roll or a pitch, and else 0.


@value
class Gains:
    path: float
    course: float
    course_integral: float
    roll: float
    roll_integral: float
    roll_rate: float
    altitude: float
    altitude_integral: float
    pitch: float
    pitch_rate: float
    sideslip: float
    sideslip_integral: float
    yaw_rate: float
    airspeed: float
    airspeed_integral: float


def default_gains(of: Response, airspeed: float, delay: float) -> Gains:
    """Each inner loop is as quick as the lags and the surfaces allow, and each outer one is three
    or four times slower than the loop inside it. `delay` is the controller's own.
    """
    fastest = least(0.4 / (delay + of.surface_lag), 12.0)

    rolling = greatest(-of.l_p, least(0.6 * fastest, 2.0 * of.authority.x))
    roll = least(least(rolling / 3.5, 0.5 * fastest), 3.0)
    roll_rate = greatest(rolling + of.l_p, least(0.1 * rolling, 0.3 * fastest))
    course = least(0.25 * roll, 0.6)

    # With θ fed back, the short period has ω² = −M_α + (k_q − M_q) Z_α + k_θ, and the path's angle
    # has a pole at k_θ Z_α / ω².
    stiffness, quickest = -of.m_alpha, least(0.2 * fastest * fastest, 4.0 * of.authority.y)
    pitch = greatest(quickest, 0.4 * stiffness) + 2.0 * greatest(-stiffness, 0.0)
    frequency = sqrt(greatest(stiffness - of.m_q * of.z_alpha, 0.0) + pitch)
    pitch_rate = clip(1.5 * frequency - of.z_alpha + of.m_q, 0.2 * frequency, fastest)
    squared = stiffness + (pitch_rate - of.m_q) * of.z_alpha + pitch
    altitude = least(pitch * of.z_alpha / squared / 3.0, 0.6)

    stiffer = greatest(of.n_beta, least(2.0, 0.1 * fastest * fastest))
    dutch_roll = sqrt(stiffer)
    yaw_rate = clip(1.2 * dutch_roll + of.n_r, 0.2 * dutch_roll, 0.7 * fastest)

    speed = least(least(0.25 / (delay + of.engine_lag), 1.0), 5.0 * of.power / airspeed)
    return Gains(
        path=0.25 * course,
        course=course,
        course_integral=course * course / 10.0,
        roll=roll,
        roll_integral=roll * roll * rolling / 8.0,
        roll_rate=roll_rate,
        altitude=altitude,
        altitude_integral=altitude * altitude / 6.0,
        pitch=pitch,
        pitch_rate=pitch_rate,
        sideslip=stiffer - of.n_beta,
        sideslip_integral=of.yaws * stiffer * dutch_roll / 10.0,
        yaw_rate=yaw_rate,
        airspeed=speed,
        airspeed_integral=speed * (speed + greatest(-of.x_speed, 0.0)) / 5.0,
    )
