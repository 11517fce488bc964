import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from ase.optimize import BFGS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import special_ortho_group

from catloop.agents.potentials import learning
from catloop.agents.potentials.architectures import SMALL
from catloop.agents.potentials.attention import attention_by_run, attention_of
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.learning import TuningOptions, evaluate, finetune
from catloop.agents.potentials.potential import Potential
from catloop.agents.potentials.relaxing import relax
from catloop.agents.potentials.schemes import SCHEMES
from catloop.agents.potentials.splits import split_by_element, split_by_run
from catloop.atomistic.adsorbates import BROKE, LEFT, mishap
from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.structure import Frame
from catloop.dft.calculators import PotentialCalculator
from catloop.errors import SpecError
from tests.structures import molecule, on_cluster, saved, xtb_frames
from tests.support import catloop

ONE_UPDATE = replace(learning.FINE_TUNING, epochs=2, rate=1e-2, device="cpu")


def untrained(name):
    if name == "dual":
        return learning.paired(untrained("gemnet"), untrained("equiformer"))
    return Potential.new(
        Card(name, SMALL[name] | ({"grid_resolution": 18} if name == "equiformer" else {}))
    )


def made_up_frames():
    rng = np.random.default_rng(0)
    return [Frame(molecule(n, -(n % 2)), rng.normal(), rng.normal(size=(6, 3))) for n in range(4)]


@pytest.mark.parametrize("name", ["equiformer", "gemnet", "dual"])
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), charge=st.sampled_from([0, -1]))
def test_rotation_translation_and_permutation(name, seed, charge):
    structure, rng = molecule(seed, charge), np.random.default_rng(seed)
    turn, order = special_ortho_group.rvs(3, random_state=seed), rng.permutation(6)
    moved = structure.changed(positions=structure.positions + rng.normal(0, 5, 3))
    energies, forces = untrained(name).predict(
        [structure, structure.turned(turn), moved, structure.part(order)]
    )
    size = 2e-3 * np.abs(forces[0]).max()
    assert np.allclose(energies, energies[0], atol=2e-3)
    assert np.allclose(forces[1:], [forces[0] @ turn.T, forces[0], forces[0][order]], atol=size)


def test_the_proton_is_one_more_neighbour_and_acts_from_any_distance():
    potential, frame = untrained("equiformer"), made_up_frames()[1]
    found = attention_of(potential, frame)
    assert found.atom == 5 and found.others[0] == 4 and found.others[-1] == 6
    assert np.allclose(found.scores.sum(axis=0), 1)
    near, far = (frame.structure.changed(proton=np.array([0, 0, z])) for z in (4e3, 8e3))
    energies = potential.predict([near, far, frame.structure.changed(charge=0)])[0]
    assert abs(energies[0] - energies[1]) < 1e-3 < abs(energies[0] - energies[2])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_exactly_the_weights_of_table_1_stay_frozen(scheme):
    start = Potential.load(device="cpu")
    before = {key: x.clone() for key, x in start.network.state_dict().items()}
    after = finetune(
        start, made_up_frames(), TuningOptions(scheme), ONE_UPDATE
    ).network.state_dict()
    depth = int(scheme[1]) if scheme[0] == "L" else 0
    frozen = [f"blocks.{n}." for n in range(depth)] + ["edge_degree"] * bool(depth)
    frozen += ["norm.", "energy_block", "force_block"] * scheme.endswith("EF")
    moved = {key for key in before if not torch.equal(before[key], after[key])}
    for key in before:
        is_element = key.endswith("embedding.weight")
        is_frozen = scheme not in ("S", "H") if is_element else key.startswith(tuple(frozen))
        if key.endswith("proton") or not is_frozen:
            assert key in moved or key.startswith(("energy_block", "force_block")), key
        else:
            assert key not in moved, key
    assert all(torch.equal(before[key], x) for key, x in start.network.state_dict().items())
    assert len(SCHEMES) == 14


def test_the_dual_model_starts_as_gemnet_and_its_corrector_is_pushed_to_zero():
    thermal, frames = untrained("gemnet"), made_up_frames()
    dual, neutral = learning.paired(thermal, untrained("equiformer")), [frames[0].structure]
    assert np.allclose(dual.predict(neutral)[1], thermal.predict(neutral)[1], atol=1e-5)
    tuned = finetune(dual, frames[::2], TuningOptions("L7EF"), replace(ONE_UPDATE, epochs=15))
    with torch.no_grad():
        before, after = (
            x.network.training_outputs(neutral)[1].forces.norm() for x in (dual, tuned)
        )
    assert after < 0.8 * before
    old, new = dual.network.state_dict(), tuned.network.state_dict()
    moved = {
        key.split(".")[:3][-1 if "corrector" in key else 1]
        for key in old
        if not old[key].equal(new[key])
        and "proton" not in key
        and key.startswith(("thermal", "corrector.blocks"))
    }
    assert moved == {"out_blocks", "7"}


def test_fine_tuning_learns_the_charge_and_another_codes_offsets():
    def shifted(frames):
        return [
            replace(x, energy=x.energy - 1000 * x.structure.counts["O"] + 50 * len(x.forces))
            for x in frames
        ]

    start, test = Potential.load(), shifted(xtb_frames("Pt", "NH", -1, 6, seed=9))
    frames = shifted([x for n in range(3) for x in xtb_frames("Pt", "NH", -1, 10, seed=n)])
    tuned = finetune(
        start, frames, TuningOptions("L5"), replace(learning.FINE_TUNING, epochs=6, rate=2e-3)
    )
    before, after = evaluate(start, test), evaluate(tuned, test)
    assert (
        after["force_mae"] < 0.7 * before["force_mae"]
        and after["energy_mae"] < 0.3 < before["energy_mae"]
    )
    assert start.unseen(test[0].structure) == ["a charge"] and not tuned.unseen(test[0].structure)


def test_noise_in_the_labels_is_told_from_their_net_force():
    clean, rng = xtb_frames("Pt", "NH", 0, 40), np.random.default_rng(0)
    clean = [replace(x, structure=x.structure.changed(fixed=np.zeros(13, bool))) for x in clean]
    noisy = [replace(x, forces=x.forces + rng.uniform(-0.2, 0.2, (13, 3))) for x in clean]
    assert evaluate(Potential.load(), clean).get("force_noise", 0) < 0.002
    assert evaluate(Potential.load(), noisy)["force_noise"] == pytest.approx(0.1, rel=0.25)


def test_kinds_of_energy_are_kept_apart():
    frames = made_up_frames()
    mixed = [*frames, replace(frames[0], kind="adsorption")]
    with pytest.raises(SpecError, match="all have total energies"):
        finetune(untrained("gemnet"), mixed)
    assert "energy_mae" not in evaluate(untrained("gemnet"), mixed)


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(0, 99))
def test_a_run_never_straddles_a_split(runs, seed):
    frames = [replace(made_up_frames()[0], run=str(run)) for run in runs]
    shown, held = split_by_run(frames, 0.3, seed)
    assert {x.run for x in shown}.isdisjoint(x.run for x in held) and len(shown + held) == len(runs)


def test_a_held_out_element_is_only_tested_on():
    with_platinum = made_up_frames()[0]
    numbers = np.array([13, 8, 8, 13, 29, 7])
    with_copper = replace(with_platinum, structure=molecule().changed(numbers=numbers))
    both = [with_platinum, with_copper]
    assert split_by_element(both, both, ["Cu"]) == (
        [with_platinum],
        [with_platinum],
        {"Cu": [with_copper, with_copper]},
    )
    for elements in (["Fe"], ["Al"]):  # in no frame, and in every frame
        with pytest.raises(SpecError, match="some frames have, and some lack"):
            split_by_element(both, [], elements)


def test_a_misspelt_metal_is_not_left_in_the_support():
    potential, frame = untrained("equiformer"), made_up_frames()[0]
    [found] = attention_by_run(potential, [frame], ["Al"])
    assert found.is_support.sum() == 2
    with pytest.raises(SpecError, match='Did you mean "Al"'):
        attention_by_run(potential, [frame], ["al"])


def test_relaxing_agrees_with_ase_and_mishaps_are_flagged():
    potential, start = Potential.load(), on_cluster("Cu", "H")
    [found] = relax(potential, [start])
    atoms = to_atoms(start)
    atoms.calc = PotentialCalculator(potential)
    assert BFGS(atoms, logfile=None).run(0.05, 100) and found.largest_force < 0.05
    assert found.energy == pytest.approx(atoms.get_potential_energy(), abs=0.1)
    assert np.array_equal(found.structure.positions[:10], start.positions[:10])
    whole = on_cluster("Pt", "NH")
    away = whole.positions[-1] * 2
    assert mishap(whole) == ""
    assert (
        mishap(whole.changed(positions=whole.positions + np.outer(whole.roles == 2, away))) == LEFT
    )
    assert mishap(whole.changed(positions=np.vstack([whole.positions[:-1], away]))) == BROKE


def test_the_commands(tmp_path):
    def frames(name, *metals):
        found = [x for metal in metals for x in xtb_frames(metal, "N", -1, 2)]
        return saved(tmp_path / name, found)

    atoms, out = frames("atoms.extxyz", "Cu", "Ni", "Pd", "Ru"), tmp_path / "tuned.safetensors"
    options = ["--clusters", frames("clusters.extxyz", "Pt2", "Ru2"), "--strategy", "S2"]
    done = catloop(
        "potentials", "finetune", atoms, *options, "--hold-out", "Ru", "--epochs", 1, "--out", out
    )
    assert "Trained on 2 frames" in done.stdout and "Ru: 4 frames" in done.stdout
    assert [x["frames"] for x in Potential.load(out).card.training[1:]] == [6, 2]
    errors = json.loads(catloop("potentials", "evaluate", atoms, "--model", out, "--json").stdout)
    assert errors["force_mae"] < errors["zero_force_mae"]
    done = catloop("potentials", "relax", atoms, "--steps", 2, "--out", tmp_path / "relaxed.extxyz")
    assert done.stdout.count("never saw a charge") == 8
    done = catloop(
        "potentials", "attention", atoms, "--block", 8, "--atom", 11, "--plot", tmp_path / "a.png"
    )
    table = pd.read_csv(io.StringIO(done.stdout))
    assert (
        len(table) == 16 and table["spearman"].abs().le(1).all() and (tmp_path / "a.png").exists()
    )
    untrained("gemnet").save(out)
    assert "little better" in catloop("potentials", "check", atoms, "--model", out, expect=1).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_trains_and_agrees_with_the_cpu():
    frames = made_up_frames()
    found = [
        evaluate(finetune(Potential.load(), frames, schedule=replace(ONE_UPDATE, device=x)), frames)
        for x in ("cpu", "cuda")
    ]
    assert found[0] == pytest.approx(found[1], rel=0.05)
