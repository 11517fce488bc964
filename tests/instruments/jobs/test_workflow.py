"""A sample's stages, with the jobs' results made up."""

import pytest

from catloop.instruments.jobs.codes import VASPInstrument
from catloop.instruments.jobs.workflow import Done, Failed, Pending, Workflow
from tests.structures import alloys, on_cluster

[CRYSTAL] = alloys(1)


def run(tmp_path, structure, quantity, known, **keys):
    """`known` gives, by label, a job's failure or the changes to a plain result."""

    def state_of(job):
        found = known.get(job.label)
        if isinstance(found, dict):
            plain = {"metal_at": None, "energy_eV": 0.0, "band_gap_eV": None, "mishap": ""}
            return Done(job, plain | found)
        return found or Pending(job)

    options = VASPInstrument.Options(potcars="library", **keys)
    code = VASPInstrument.code_class(options, tmp_path)
    workflow = Workflow(code, options, "hash", quantity, state_of)
    outcome = workflow.outcome(structure, "y")
    return outcome, [job.label for job in workflow.planned]


def test_each_stage_waits_for_the_one_before_and_an_extra_may_fail(tmp_path):
    keys = {"hse06_between": (1, 3), "check_cutoff": 700}
    known = {}
    stages = [
        {"alloy-0": {}},
        {"alloy-0: gap": {"band_gap_eV": 2.0}},
        {"alloy-0: hse06": Failed("too slow"), "alloy-0: check": {"band_gap_eV": 2.5}},
    ]
    for stage in stages:
        assert run(tmp_path, CRYSTAL, "band_gap", known, **keys) == (None, [*known, *stage])
        known |= stage
    outcome, _ = run(tmp_path, CRYSTAL, "band_gap", known, **keys)
    assert outcome.values == {"y": 2.0, "cutoff_shift_eV": 0.5}
    assert outcome.note == "too slow; a higher cutoff moves it by +0.500 eV"


def test_an_adsorption_energy_needs_all_its_references(tmp_path):
    covered = on_cluster("Pt", "NH2").changed(name="s")
    known = {
        "s": {"energy_eV": -10.0, "metal_at": [0, 0, 0], "mishap": "it broke"},
        "s: bare": {"energy_eV": -6.0, "metal_at": [0, 0, 2]},
    }
    assert run(tmp_path, covered, "adsorption_energy", known) == (None, [*known, "free NH2"])
    known["free NH2"] = {"energy_eV": -1.0}
    outcome, _ = run(tmp_path, covered, "adsorption_energy", known)
    assert outcome.values == {"y": -3.0}
    assert outcome.note.startswith("it broke; the metal lies 2.0 Å")

    known |= {"s: check": {}, "s: bare: check": Failed("lost"), "free NH2: check": {}}
    outcome, _ = run(tmp_path, covered, "adsorption_energy", known, check_cutoff=700)
    assert outcome.values == {"y": -3.0}
    outcome, _ = run(tmp_path, covered, "adsorption_energy", {"s: bare": Failed("lost")})
    assert outcome.failure == "lost" and not outcome.may_retry


@pytest.mark.parametrize(
    ("low_spin", "high_spin", "values", "failure"),
    [
        ({"energy_eV": -4.0}, {"energy_eV": -8.0}, {"y": -2.0}, ""),
        ({"energy_eV": -4.0}, Failed("unconverged"), {"y": -1.0}, ""),
        ({"energy_eV": -4.0}, Failed("cancelled", may_retry=True), {}, "cancelled"),
        (Failed("first"), Failed("second"), {}, "first"),
    ],
)
def test_the_ground_state_is_the_lowest_that_converged(
    tmp_path, low_spin, high_spin, values, failure
):
    _, (low, high) = run(tmp_path, CRYSTAL, "energy_per_atom", {}, multiplicities=2)
    assert run(tmp_path, CRYSTAL, "energy_per_atom", {low: low_spin}, multiplicities=2)[0] is None
    known = {low: low_spin, high: high_spin}
    outcome, _ = run(tmp_path, CRYSTAL, "energy_per_atom", known, multiplicities=2)
    assert (outcome.values, outcome.failure) == (values, failure)
