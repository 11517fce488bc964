"""A catalyst's name beside a sample's ID is checked against that sample."""

import pytest

from catloop.errors import DataError
from tests.support import ELEMENTS, open_campaign, start_batch


def formula(row, scale=1):
    return "".join(f"{name}{row[name] * scale:g}" for name in ELEMENTS if row[name])


def test_names_must_fit_their_samples(tmp_path):
    campaign = open_campaign(tmp_path)
    running = start_batch(campaign)
    results = running[["sample_id"]].assign(y=2.5)
    samples = [row for _, row in running.iterrows()]
    formulas = [formula(row) for row in samples]
    mixture = next(row for row in samples if sum(row[name] > 0 for name in ELEMENTS) > 1)
    first, *others = (name for name in ELEMENTS if mixture[name])
    other_ratio = f"{first}0.001" + "".join(f"{name}0.3" for name in others)
    wrong = [
        results.assign(catalyst=formulas[1:] + formulas[:1]),
        results[results["sample_id"] == mixture["sample_id"]].assign(Probe=f"{other_ratio}/SiO2"),
    ]
    for frame in wrong:
        with pytest.raises(DataError, match="calls it"):
            campaign.ingest(frame)
    fitting = results.assign(
        catalyst=[formula(row, 100) + "/SiO2" for row in samples],
        name=["-".join(name for name in ELEMENTS if row[name]) for row in samples],
        material=[f"Co{number}" for number in range(len(samples))],
        precursor="Ni(NO3)2",
    )
    campaign.ingest(fitting)
    assert campaign.status()["measured"] == len(samples)
