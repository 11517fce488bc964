import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm

from catloop import Campaign, templates
from catloop.errors import DataError, SpecError
from tests.support import (
    ELEMENTS,
    catloop,
    earlier,
    edit,
    fitted,
    open_campaign,
    rows,
    shared,
    start_batch,
    truth,
)

TWO = {"y": {"goal": "max"}, "z": {"goal": "min"}}
FINE = {"kind": "mixtures", "elements": ELEMENTS, "step": 0.01}


def noisy(count=40):
    frame, rng = earlier(count), np.random.default_rng(0)
    return frame.assign(
        y=frame["y"] + rng.normal(0, 0.3, count),
        z=5 * frame["Ni"] - 3 * frame["Mn"] + rng.normal(0, 0.2, count),
    )


def test_the_papers_campaign_runs_cycles_on_all_67_million(tmp_path):
    templates.write("oxide", tmp_path)
    campaign = Campaign.open(tmp_path)
    assert campaign.status()["candidates"] == 66_943_800
    for _ in range(2):
        batch = start_batch(campaign)
        carrier = 20 + 60 * batch["Cu"] + 30 * batch["Ga"] + 10 * batch["Ce"]
        swing = np.where(batch["hydrogen"] == "excess", 8, -8)
        campaign.ingest(
            batch[["sample_id"]].assign(
                CO2_conversion=carrier + swing, H2_conversion=carrier - swing
            )
        )
    assert len(batch) == 20 and set(batch["reason"]) == {"most likely to improve on the best"}
    assert "not exhaustive" not in campaign.status()["batches"][1]["note"]


def test_rank_gives_the_exact_top_and_front_of_what_predict_says(make):
    campaign = make(
        objectives=TWO,
        space=FINE | {"step": 0.02},
        agent={"model": "gp", "select": "pi", "scan_limit": 1000},
    )
    results = noisy()
    results.loc[::7, "z"] = np.nan
    campaign.ingest(results)
    space = pd.DataFrame(
        np.vstack([block.amounts for block in campaign.setup.space.blocks()]), columns=ELEMENTS
    )
    found = campaign.predict(space.merge(results, how="left").query("y != y")[ELEMENTS])
    found["a"] = norm.logcdf((found["y_pred"] - results["y"].max()) / found["y_std"])
    found["b"] = norm.logcdf((results["z"].min() - found["z_pred"]) / found["z_std"])
    top = found.loc[(found["a"] + found["b"]).nlargest(10).index]
    ranked = pd.read_csv(io.StringIO(catloop("rank", campaign.folder, "--top", 10).stdout))
    assert ranked[ELEMENTS].to_numpy() == pytest.approx(top[ELEMENTS].to_numpy())
    by_first = found.sort_values("a", ascending=False)
    front = by_first[by_first["b"] == by_first["b"].cummax()]
    assert sorted(campaign.rank(pareto=True)["y_log_pi"]) == pytest.approx(sorted(front["a"]))
    assert start_batch(campaign)[ELEMENTS][:1].to_numpy() == pytest.approx(
        top[ELEMENTS][:1].to_numpy()
    )


@pytest.mark.parametrize("select", ["pi", "ei", "ucb", "pareto"])
def test_a_batch_is_not_one_oxide_many_times(make, select):
    campaign = make(
        objectives=TWO,
        space=FINE,
        agent={"model": "gp", "select": select, "scan_limit": 5000},
        batch={"size": 8},
    )
    campaign.ingest(noisy())
    campaign.step()
    campaign.step(another=True)
    picked, top = rows(campaign, "proposed")[ELEMENTS], campaign.rank(16)[ELEMENTS]
    assert np.median(pdist(picked)) > 3 * np.median(pdist(top))


def test_a_limit_and_constraints_hold_the_picks(make):
    objectives = {"y": {"goal": "max"}, "z": {"at_most": 1}}
    campaign = make(
        objectives=objectives,
        space=FINE | {"step": 0.05, "constraints": {"require": ["Mn"]}},
        agent={"model": "gp", "select": "pi"},
    )
    campaign.ingest(noisy())
    batch = start_batch(campaign)
    assert batch["z_pred"][0] < 1.2 and batch["Mn"].all()


def test_a_model_without_variance_keeps_to_its_domain(make):
    campaign = make(
        agent={"model": "ridge", "select": "greedy", "ridge": {"descriptors": ["fractions"]}}
    )
    campaign.ingest(earlier(40).query("Ni < 0.5"))
    assert campaign.predict(start_batch(campaign))["y_in_domain"].all()
    assert not campaign.predict(pd.DataFrame({"Ni": [1.0]}))["y_in_domain"][0]


def test_each_objective_has_its_own_model_descriptors_and_transfer(make):
    transfer = {
        "file": str(shared("oxygen_vacancy/witman_by_formula.csv")),
        "formula": "formula",
        "property": "Ev_mean_eV",
    }
    own = {
        "y": {
            "descriptors": ["pymatgen", "oxides"],
            "oxides": str(shared("binary_oxides/one_oxide_per_element.csv")),
            "transfer": transfer | {"method": "scale-before"},
        },
        "z": {"model": "lightgbm", "transfer": transfer},
    }
    campaign = make(objectives=TWO, agent={"model": "gp", "objectives": own})
    campaign.ingest(noisy())
    first, second = (x.model for x in fitted(campaign).surrogates.values())
    design, count = first.design, len(first.design.descriptors.names)
    # The source's 147 formulas hold 133 different ratios of metals.
    assert design.matrix.shape == (40 + 133, 3 * count) and count == 15
    shared_part, target, source = np.split(design.matrix, 3, axis=1)
    assert (
        np.allclose(shared_part[:40], target[:40])
        and np.allclose(source[:40], 0)
        and np.allclose(target[40:], 0)
    )
    assert second.design.names[-1] == "predicted source value" and "LightGBM" in second.describe()
    assert start_batch(campaign)[["y_pred", "z_pred"]].notna().all(axis=None)


def test_another_campaigns_export_helps_and_the_comparison_says_so(make, tmp_path):
    def wavy(frame):
        return np.sin(9 * frame["Ni"]) * np.cos(6 * frame["Fe"]) + frame["Co"]

    other = open_campaign(tmp_path / "other")
    other.ingest(earlier(150, seed=1).assign(y=wavy))
    (tmp_path / "export.csv").write_text(catloop("export", other.folder).stdout)
    campaign = make(
        agent={"model": "gp", "gp": {"transfer": {"file": "../export.csv", "property": "y"}}}
    )
    campaign.ingest(earlier(25).assign(y=lambda x: 10 + 3 * wavy(x)))
    found = campaign.compare(models=["gp", "ridge"])["y"]
    assert len(found["models"]) == 8 and found["models"] == sorted(
        found["models"], key=lambda x: x["rmse"]
    )
    assert (found["transfer"][0]["method"], found["transfer"][0]["verdict"]) == ("feature", "helps")
    assert next(iter(found["importances"])) == "predicted source value"


def test_the_comparison_holds_out_whole_materials(make):
    campaign = make(space=FINE | {"conditions": {"heat": [1, 2, 3, 4]}})
    materials = earlier(20).assign(y=np.random.default_rng(0).normal(size=20))
    campaign.ingest(pd.concat([materials.assign(heat=heat) for heat in (1, 2, 3, 4)]))
    shown = json.loads(
        catloop("validate", campaign.folder, "--compare", "--model", "svr", "--json").stdout
    )
    assert max(row["r2"] for row in shown["y"]["models"]) < 0.2
    assert (
        "importances"
        in catloop("validate", campaign.folder, "--compare", "--model", "ridge").stdout
    )


def test_a_bad_source_row_is_located(make, tmp_path):
    (tmp_path / "source.csv").write_text("formula,Ev\nFe2O3,1\nXx2O3,2\n")
    campaign = make(
        agent={
            "model": "gp",
            "gp": {"transfer": {"file": "../source.csv", "property": "Ev", "formula": "formula"}},
        }
    )
    campaign.ingest(earlier())
    with pytest.raises(DataError, match=r'source\.csv: row 3, column "formula"'):
        campaign.step()


@pytest.fixture
def materials_project(monkeypatch):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlparse(self.path).query)
            asked.append(query["chemsys"][0])
            fields = query["_fields"][0].split(",")
            unstable, stable = (
                dict.fromkeys(fields, value) | {"nsites": 2, "energy_above_hull": hull}
                for value, hull in ((99, 0.3), (len(asked), 0))
            )
            self.send_response(200 if self.headers["X-API-KEY"] == "right-key" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"data": [unstable, stable]}).encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("MP_API_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.delenv("MP_API_KEY", raising=False)
    yield asked
    server.shutdown()


def test_oxide_values_are_downloaded_once_and_the_key_is_never_stored(
    make, materials_project, monkeypatch
):
    campaign = make(agent={"model": "gp", "gp": {"descriptors": ["oxides"]}})
    campaign.ingest(earlier())
    with pytest.raises(SpecError, match="Set MP_API_KEY"):
        campaign.step()
    monkeypatch.setenv("MP_API_KEY", "wrong-key")
    with pytest.raises(SpecError, match="401"):
        campaign.step()
    monkeypatch.setenv("MP_API_KEY", "right-key")
    batch = start_batch(campaign)
    campaign.ingest(batch[["sample_id"]].assign(y=truth(batch)))
    edit(campaign, space={"kind": "mixtures", "elements": [*ELEMENTS, "Zr"]})
    campaign.step()
    assert materials_project == ["Ni-O", "Ni-O", "Fe-O", "Co-O", "Mn-O", "O-Zr"]
    assert list(pd.read_csv(campaign.folder / "materials-project-oxides.csv")["energy"]) == [
        4,
        6,
        8,
        10,
        12,
    ]
    assert not any(
        b"right-key" in x.read_bytes() for x in campaign.folder.rglob("*") if x.is_file()
    )
