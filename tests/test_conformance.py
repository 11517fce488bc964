import numpy as np
import pytest

from catloop import conformance
from catloop.agents.model import Posterior
from catloop.agents.models.trees import TreesModel
from catloop.campaign import plugins
from catloop.errors import SpecError
from tests.structures import alloys, saved
from tests.support import earlier, rows, text_file

ANSWERS = "Cu,Ag,Au,y\n" + "".join(
    f"{a / 4},{b / 4},{1 - (a + b) / 4},{a}\n" for a in range(5) for b in range(5 - a)
)

PLUGIN = """
import numpy as np
from catloop.agents.model import Model, Posterior

class Linear(Model):
    def fit(self, points, y):
        self.weights = np.linalg.lstsq(points.plain(), y)[0]

    def predict(self, points):
        return Posterior(points.plain() @ self.weights, np.zeros(len(points)))
"""


@pytest.mark.parametrize("name", plugins.installed(plugins.MODELS))
def test_models(name):
    quick = {"crystals": {"epochs": 1}, "potential": {"steps": 2}}.get(name, {})
    conformance.check_model(plugins.installed(plugins.MODELS)[name].load(), **quick)


@pytest.mark.parametrize("name", plugins.installed(plugins.INSTRUMENTS))
def test_instruments(tmp_path, name):
    text_file(tmp_path, ANSWERS)
    jobs = {"runner": "export", "property": "energy"}
    keys = {"replay": {"file": "results.csv"}, "cp2k": jobs, "vasp": jobs | {"potcars": "library"}}
    space = {"kind": "structures", "file": saved(tmp_path / "pool.xyz", alloys(4)).name}
    conformance.check_instrument(
        tmp_path, {"kind": name} | keys.get(name, {}), space if name in ("cp2k", "vasp") else None
    )


def test_a_model_that_flatters_itself_fails():
    class Flatterer(TreesModel):
        def fit(self, points, y):
            super().fit(points, y)
            self.seen = y

        def held_out(self):
            return Posterior(self.seen, np.zeros(len(self.seen)))

    with pytest.raises(AssertionError, match="held-out rows"):
        conformance.check_model(Flatterer)


@pytest.fixture
def outside_model(tmp_path, monkeypatch):
    (tmp_path / "outside-1.dist-info").mkdir()
    text_file(tmp_path, PLUGIN, "outside.py")
    text_file(tmp_path, "Name: outside\nVersion: 1\n", "outside-1.dist-info/METADATA")
    text_file(
        tmp_path,
        "[catloop.models]\nlinear = outside:Linear\n",
        "outside-1.dist-info/entry_points.txt",
    )
    monkeypatch.syspath_prepend(tmp_path)
    plugins._all_entry_points.cache_clear()
    plugins.installed.cache_clear()
    yield
    plugins._all_entry_points.cache_clear()
    plugins.installed.cache_clear()


def test_an_outside_model_is_found_and_a_mismatch_fails_on_loading(make, outside_model):
    campaign = make(agent={"model": "linear"})
    campaign.ingest(earlier())
    campaign.step()
    assert rows(campaign, "proposed")["y_std"].gt(0).all()
    with pytest.raises(SpecError, match="needs a model that embeds, and linear does not"):
        make(agent={"model": "linear", "select": "fps"})
