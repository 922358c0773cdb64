"""[control] with a DAVE-ML file."""

from polhode.engine.daveml import FileController
from polhode.physics.aircraft.servo import THROTTLE, Servo
from polhode.scenario.checks import Checks
from polhode.scenario.tables.aircraft.daveml import CONTROLS, DaveFile
from polhode.scenario.tables.control import Built, Control, Seat


class FileControl(DaveFile, Control):
    """Its outputs set the inputs that they stand for."""

    def build(self, seat: Seat, checks: Checks) -> Built:
        held, roles = seat.inputs.others, dict[str, str | None].fromkeys(seat.inputs.others)
        for each in (each for each, _ in seat.now.parts if isinstance(each, Servo)):
            roles[each.name] = "" if each.role == THROTTLE else "rad"
        file = self.wired("control", roles, checks, CONTROLS)
        self.doubt_unused("control", file, checks)
        return Built(None, FileController(file, tuple(held)), tuple(held.values()))
