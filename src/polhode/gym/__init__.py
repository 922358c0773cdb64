"""Gymnasium environments. Importing this registers `polhode/Hover-v0` and `polhode/Track-v0`.

>>> import gymnasium, polhode.gym
>>> gymnasium.make_vec("polhode/Hover-v0", num_envs=8)
FlightVectorEnv(polhode/Hover-v0, num_envs=8)
"""

try:
    import gymnasium
except ModuleNotFoundError as error:
    if error.name != "gymnasium":
        raise
    raise ModuleNotFoundError(
        "polhode.gym needs gymnasium, which is in the extra 'gym'.\n"
        'In polhode\'s folder, run: pip install ".[gym]"',
        name="gymnasium",
    ) from None

from polhode.gym import scenarios
from polhode.gym.single import FlightEnv
from polhode.gym.vector import FlightVectorEnv

__all__ = ["FlightEnv", "FlightVectorEnv"]

for _id, _scenario in scenarios.REGISTERED.items():
    gymnasium.register(
        _id,
        entry_point="polhode.gym:FlightEnv",
        vector_entry_point="polhode.gym:FlightVectorEnv",
        kwargs={"scenario": _scenario},
    )
