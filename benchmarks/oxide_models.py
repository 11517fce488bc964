"""The oxide paper's model comparison and transfer methods, on public data."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tomlkit

from benchmarks.common import DATA, header, row
from benchmarks.pools import ELEMENTS, methane_coupling, nonstoichiometry
from catloop import Campaign

ROWS = 400
OXIDES = DATA / "binary_oxides/one_oxide_per_element.csv"
SOURCES = {
    "Witman": ("oxygen_vacancy/witman_by_formula.csv", "formula", "Ev_mean_eV"),
    "ABO3": (
        "abo3_perovskites/wolverton_oxides.csv",
        "Chemical formula",
        "Vacancy energy [eV/O atom]",
    ),
}


def comparison(frame, source, models=()):
    covered = {line.split(",")[0] for line in OXIDES.read_text().splitlines()}
    frame = frame[~frame[[x for x in frame if x in ELEMENTS - covered]].any(axis=1)]
    frame = frame.sample(ROWS, random_state=0)
    frame = frame.loc[:, frame.nunique() > 1]
    file, formula, name = SOURCES[source]
    options = {
        "oxides": str(OXIDES),
        "transfer": {"file": str(DATA / file), "formula": formula, "property": name},
    }
    settings = {
        "objectives": {"y": {"goal": "max"}},
        "space": {
            "kind": "table",
            "file": "pool.csv",
            "elements": [x for x in frame if x in ELEMENTS],
        },
        "agent": {"model": "gp", "gp": options},
    }
    with TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "pool.csv"), index=False)
        Path(folder, "campaign.toml").write_text(tomlkit.dumps(settings))
        campaign = Campaign.open(folder)
        campaign.ingest(frame)
        return campaign.compare(models=models)["y"]


if __name__ == "__main__":
    for title, frame in (
        ("Oxygen deficiency", nonstoichiometry()),
        ("C2 yield", methane_coupling()),
    ):
        found = comparison(frame, "Witman")
        header(title, "Its best descriptors", "R²", "MAE", "RMSE")
        for model in dict.fromkeys(x["model"] for x in found["models"]):
            best = next(x for x in found["models"] if x["model"] == model)
            row(
                model,
                " + ".join(best["descriptors"]),
                np.round(best["r2"], 2),
                best["mae"],
                best["rmse"],
            )
        print(
            "\nImportances:",
            {x: round(share, 2) for x, share in list(found["importances"].items())[:4]},
        )
        header("Source", "Method", "Change in MAE", "Verdict")
        for source in SOURCES:
            result = (
                found
                if source == "Witman"
                else comparison(frame, source, [found["models"][0]["model"]])
            )
            for x in result["transfer"]:
                row(
                    source,
                    x["method"],
                    f"{x['mae_change']:+.2g} ± {x['standard_error']:.2g}",
                    x["verdict"],
                )
