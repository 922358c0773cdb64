"""A scan's kernel as a plan."""

from typing import Any

from polhode.jit.plan import Plan
from polhode.jit.program import Program
from polhode.jit.stepping import Kernel as Kernel


def planned(kernel: Kernel, like: tuple[Any, Any]) -> Plan:
    """Its inputs are the leaves of the parameters, those of the state, and one number."""
    return Plan(Program.over(kernel, parameters=like[0], state=like[1], number=0.0))
