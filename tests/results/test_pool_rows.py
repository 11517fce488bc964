"""Results that give only a label, or some inputs, of a candidate in a table space."""

import pytest

from catloop.errors import DataError
from tests.reading import findings

POOL = (
    "No.,name,ligand,cone,Ni,Fe\n1,cat-a,dppe,125,1,0\n2,cat-b,dppp,127,1,2\n3,cat-c,dppp,131,0,2\n"
)
SPACE = {"kind": "table", "file": "pool.csv", "elements": ["Ni", "Fe"], "labels": ["name"]}


@pytest.fixture
def entries(tmp_path):
    (tmp_path / "pool.csv").write_text(POOL)
    return lambda text, **more: findings(text, space=SPACE, folder=tmp_path, **more).entries


@pytest.mark.parametrize(
    "text",
    ["Name,y\ncat-b,4\n", "cone,y\n127.0,4\n", "Ni,Fe,y\n1,2,4\n", "name,Ni,Fe,y\ncat-b,1,2,4\n"],
)
def test_cells_that_match_one_row_identify_it(entries, text):
    [whole] = entries("ligand,cone,Ni,Fe,y\ndppp,127,1,2,4\n")
    assert [entry.candidate() for entry in entries(text)] == [whole.candidate()]


@pytest.mark.parametrize(
    "text", ["ligand,y\ndppp,4\n", "cone,y\n99,4\n", "name,cone,y\ncat-a,127,4\n", "No.,y\n2,4\n"]
)
def test_other_cells_are_refused(entries, text):
    with pytest.raises(DataError, match="there is no column"):
        entries(text)


def test_conditions_outside_the_table_are_still_needed(entries):
    conditions = {"heat": [20, 60]}
    [entry] = entries("name,heat,y\ncat-c,60,4\n", conditions=conditions)
    assert entry.conditions == {"ligand": "dppp", "cone": 131, "heat": 60}
    with pytest.raises(DataError, match='no column "heat"'):
        entries("name,y\ncat-c,4\n", conditions=conditions)
