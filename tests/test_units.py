"""The table of usual units says what Pint would, and spares its import."""

import subprocess
import sys

import pytest

from polhode import units

SYMBOLS = {
    f"{each.name}, {symbol}": (each, symbol) for each in units.USUAL for symbol in units.USUAL[each]
}
# Pint has the gauss of the Gaussian system, which it does not take to tesla.
IN_PINT = {"gauss": "1e-4 T", "milligauss": "1e-7 T", "g": "g_n", "mg": "mg_n"}


@pytest.mark.parametrize(("dimension", "symbol"), SYMBOLS.values(), ids=SYMBOLS)
def test_a_usual_unit_has_the_size_that_pint_gives(dimension, symbol):
    truth = units._registry().Quantity(IN_PINT.get(symbol, symbol)).m_as(dimension.unit)
    for size in units.scale(symbol, dimension), units.header_scale(symbol.upper(), dimension):
        assert size == pytest.approx(truth, rel=4e-16, abs=0)


def test_the_table_changes_no_bit_of_a_scenario(monkeypatch):
    known = [(symbol, each) for each, symbol in SYMBOLS.values() if symbol != "milligauss"]
    with_table = [units.scale(*each) for each in known]
    monkeypatch.setattr(units, "USUAL", {})
    assert [units.scale.__wrapped__(*each) for each in known] == with_table


def test_only_a_header_may_be_in_any_case():
    assert (units.scale("Mm", units.LENGTH), units.header_scale("Mm", units.LENGTH)) == (1e6, 1e-3)


def test_usual_units_do_not_import_pint():
    program = (
        "import sys; from polhode import units as u; u.read('9 deg/s', u.ANGULAR_RATE);"
        "u.header_scale('0.1 × Feet', u.LENGTH); sys.exit('pint' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
