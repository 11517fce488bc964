import pytest

from catloop.instruments.instrument import Lab
from catloop.instruments.plate import PlateInstrument
from catloop.instruments.plate.options import PlateOptions, RecipeOptions, RobotOptions
from catloop.spaces.kinds import build_space
from catloop.spec import load_spec
from tests.support import text_file, write_settings


@pytest.fixture
def plate(tmp_path):
    """Build an instrument with no store, for amounts in mmol/g on 1 g and in 1 mL."""

    def build(table, conditions=None, layout="rack", robot=None, **recipe):
        space = {"kind": "combinations", "elements": ["Ni", "Ba", "Mo", "Pt", "K", "Cu", "Ti"]}
        write_settings(tmp_path, space=space | {"conditions": conditions or {}}, batch={"size": 12})
        text_file(tmp_path, table, "precursors.csv")
        spec = load_spec(tmp_path)
        options = PlateOptions(
            layout,
            RecipeOptions(**{"support_g": 1, "volume_ul": 1000} | recipe),
            RobotOptions(**robot) if robot else None,
        )
        return PlateInstrument(options, Lab(tmp_path, spec, build_space(spec, tmp_path)))

    return build
