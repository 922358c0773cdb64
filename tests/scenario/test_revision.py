import tomllib

from aeroplanes import uav

from polhode.scenario.revision import Revision
from polhode.scenario.source import checked

ENGINE = """<DAVEfunc>
<variableDef name="thrustBodyForce_X" varID="x" units="N" initialValue="9"><isOutput/></variableDef>
</DAVEfunc>"""


def test_a_daveml_file_stays_in_reach_from_another_folder(tmp_path):
    (tmp_path / "engine.dml").write_text(ENGINE)
    tree = uav(vehicle__propulsion={"daveml": "engine.dml"})
    (tmp_path / "out").mkdir()
    revision = Revision({}, checked("a.toml", tree, tmp_path), "")
    assert revision.scenario["vehicle"]["propulsion"]["daveml"] == str(tmp_path / "engine.dml")
    revision.write(moved := tmp_path / "out" / "b.toml")
    assert tomllib.loads(moved.read_text())["vehicle"]["propulsion"]["daveml"] == "../engine.dml"
