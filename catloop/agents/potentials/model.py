"""A potential as a campaign's model: it relaxes each candidate to find its adsorption energy."""

import copy
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from catloop.agents.calibration import folds_of, held_out_posterior
from catloop.agents.model import Arrays, Model, Posterior, Start
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.schemes import SCHEMES
from catloop.arrays import Floats
from catloop.atomistic.adsorbates import Systems, mishap, systems_of
from catloop.atomistic.structure import ADSORBATE, SUPPORT, Frame, Structure
from catloop.errors import SpecError
from catloop.points import Points, Schema

if TYPE_CHECKING:
    from catloop.agents.potentials.potential import Potential
    from catloop.agents.potentials.relaxing import Relaxed

FOLDS = 3
CONVERGED_FORCE = 0.3  # eV/Å; a relaxation that ends above this is not believed
LARGEST_SHIFT = 1.0  # Å, of a support's atom, in a geometry that a job may start from
MOST_HESSIAN_ATOMS = 12


class _Estimate(NamedTuple):
    energy: float  # of adsorption, in eV
    doubts: str  # why its relaxation is less to be trusted; empty if nothing was amiss


class PotentialModel(Model):
    """Predicts adsorption energies, in eV, with a potential fine-tuned on the campaign's frames.

    A Gaussian process on the conditions corrects what the potential gets wrong, and gives the
    spread.
    """

    reads = "frames"
    knows_chemistry = True

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.potential]."""

        weights: str | None = None  # a file, or "sevennet"; by default the shipped ones
        scheme: Literal[tuple(SCHEMES)] | None = None  # type: ignore[valid-type]
        dual: str | None = None  # a GemNet-dT's weights
        updates: int = 150  # at least, and at least one pass over the frames
        batch: int = 8
        rate: float | None = None
        energy_weight: float = 20
        fmax: float = 0.05  # eV/Å
        steps: int = 60  # of a relaxation, at most
        device: Literal["auto", "cpu", "cuda"] = "auto"

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._frames: Mapping[str, Sequence[Frame]] = {}
        self._reset(None, {})

    def _reset(self, tuned: "Potential | None", molecule_energies: dict[str, float]) -> None:
        """Take new weights, and forget what was worked out with the old."""
        self._tuned = tuned
        self._molecule_energies = molecule_energies  # as computed, in eV, by `_molecule_key`
        self._relaxed: dict[str, Relaxed] = {}  # this and the next: by the ID of the structure
        self._estimates: dict[str, _Estimate] = {}

    def check(self, schema: Schema) -> None:
        if "adsorbate" not in schema.conditions:
            raise SpecError('it needs a [space] of kind = "adsorption".')
        for name in filter(None, [self.options.weights, self.options.dual]):
            if name != "sevennet" and not (self.folder / name.partition("#")[0]).is_file():
                raise SpecError(f"{name} does not exist.")
        sizes = self.options.updates, self.options.batch, self.options.rate
        if any(size is not None and size <= 0 for size in sizes):
            raise SpecError("updates, batch and rate must be above 0.")

    @cached_property
    def _pretrained(self) -> "Potential":
        from catloop.agents.potentials.learning import paired
        from catloop.agents.potentials.potential import Potential

        source = self.options.weights
        device = self.options.device
        if source not in (None, "sevennet"):
            source = self.folder / source
        start = Potential.load(source, device)
        if self.options.dual:
            return paired(Potential.load(self.folder / self.options.dual, device), start, self.seed)
        return start

    @property
    def potential(self) -> "Potential":
        """The fine-tuned potential, or the pretrained one while there are no frames."""
        return self._tuned or self._pretrained

    def study(self, frames: Mapping[str, Sequence[Frame]]) -> None:
        self._frames = frames

    def fit(self, points: Points, y: Floats) -> None:
        owners = ["", *(structure.id for structure in points.structures())]
        with_repeats = (frame for owner in owners for frame in self._frames.get(owner, ()))
        frames = list(dict.fromkeys(with_repeats))
        self._reset(self._fine_tuned(frames) if frames else None, _molecule_energies(frames))
        self._points = points
        self._y = y
        _, conditions = points.encoded_conditions()
        self._fit_residuals(np.column_stack([y, self._energies(points), conditions]))

    def _fine_tuned(self, frames: Sequence[Frame]) -> "Potential":
        from catloop.agents.potentials import learning

        options = self.options
        scheme, rate = learning.usual_tuning(self._pretrained)
        schedule = replace(
            learning.FINE_TUNING,
            epochs=math.ceil(options.updates * options.batch / max(len(frames), options.batch)),
            batch=options.batch,
            rate=options.rate or rate,
            seed=self.seed,
            device=options.device,
        )
        tuning = learning.TuningOptions(
            options.scheme or scheme, options.energy_weight, validation=0
        )
        return learning.finetune(self._pretrained, frames, tuning, schedule)

    def _fit_residuals(self, table: Floats) -> None:
        """The columns are the results, the potential's energies, and then the conditions."""
        from catloop.agents.models.residuals import Residuals

        self._table = table
        y, energies = table.T[:2]
        # The potential counts for as much as its energies follow the results.
        covariance = ((y - y.mean()) * energies).mean()
        self._slope = float(np.clip(covariance / (energies.var() or np.inf), 0, 1))
        self._residuals = Residuals(table[:, 2:], y - self._slope * energies)

    def held_out(self) -> Posterior:
        """Three folds, since each costs a fine-tuning. Fewer results make the errors no smaller."""
        folds = folds_of(self._points.groups(), FOLDS, self.seed)
        return held_out_posterior(lambda: copy.copy(self), self._points, self._y, folds)

    def _relax(self, structures: Sequence[Structure]) -> None:
        """Add to `_relaxed` those structures that it lacks."""
        from catloop.agents.potentials.relaxing import relax

        new = {each.id: each for each in structures if each.id not in self._relaxed}
        if not self.potential.card.knows_charge:  # a proton that it never saw would only disturb it
            new = {key: structure.changed(charge=0) for key, structure in new.items()}
        found = relax(self.potential, list(new.values()), self.options.fmax, self.options.steps)
        self._relaxed |= dict(zip(new, found, strict=True))

    def _energies(self, points: Points) -> Floats:
        """The potential's adsorption energies in eV, shape (rows,)."""
        structures = points.structures()
        new = [systems_of(each) for each in structures if each.id not in self._estimates]
        if new:
            self._estimate(new)
        return np.array([self._estimates[each.id].energy for each in structures])

    def _estimate(self, candidates: Sequence[Systems]) -> None:
        needs_references = self.potential.card.kind == "total"
        if needs_references:
            self._relax([structure for systems in candidates for structure in systems])
        else:
            self._relax([covered for covered, _, _ in candidates])
        for covered, bare, molecule in candidates:
            relaxed = self._relaxed[covered.id]
            energy = relaxed.energy
            if needs_references:
                predicted = self._relaxed[molecule.id].energy
                energy -= self._relaxed[bare.id].energy
                energy -= self._molecule_energies.get(_molecule_key(molecule), predicted)
            self._estimates[covered.id] = _Estimate(energy, _doubts_about(relaxed))

    def predict(self, points: Points) -> Posterior:
        correction, spread = self._residuals(points.encoded_conditions()[1])
        mean = self._slope * self._energies(points) + correction
        is_doubted = [bool(self._estimates[each.id].doubts) for each in points.structures()]
        return Posterior(mean, np.where(is_doubted, 2 * spread, spread))

    def flags(self, points: Points) -> list[str]:
        return [self._flag(structure) for structure in points.structures()]

    def _flag(self, structure: Structure) -> str:
        reasons = []
        estimate = self._estimates.get(structure.id)
        if estimate and estimate.doubts:
            reasons.append(estimate.doubts)
        if unseen := self.potential.unseen(structure):
            reasons.append(f"the model never saw {', '.join(unseen)}")
        return "; ".join(reasons)

    def relaxed(self, structure: Structure) -> dict[str, Start]:
        """Return starts for the covered and the bare surface, where the model can be trusted.

        A bad start could end in another minimum, so a doubtful one is left out.
        """
        is_shipped_model = not self._tuned and not self.options.weights
        if is_shipped_model and structure.periodic.any():  # it has seen only clusters
            return {}
        if self.potential.unseen_elements(structure):
            return {}
        covered, bare, _ = systems_of(structure)
        self._relax([covered, bare])
        starts = {built.id: self._start_for(built) for built in (covered, bare)}
        return {key: start for key, start in starts.items() if start is not None}

    def _start_for(self, built: Structure) -> Start | None:
        from catloop.agents.potentials.relaxing import stiffness

        relaxed = self._relaxed[built.id]
        shifts = np.linalg.norm(relaxed.structure.positions - built.positions, axis=1)
        is_support_intact = shifts[built.roles == SUPPORT].max() < LARGEST_SHIFT
        if not is_support_intact or _doubts_about(relaxed):
            return None
        atoms = np.flatnonzero(built.roles != SUPPORT)
        is_cheap = 0 < len(atoms) <= MOST_HESSIAN_ATOMS
        hessian = stiffness(self.potential, relaxed.structure, atoms) if is_cheap else None
        return Start(relaxed.structure.positions, hessian)

    def save(self) -> Arrays:
        from catloop.agents.neural.weights import changes

        card = asdict(self._tuned.card) if self._tuned else None
        about = json.dumps([card, self._molecule_energies, self._estimates])
        own = {"about": np.array(about), "table": self._table}
        return own | changes(self._pretrained.network, self.potential.network)

    def load(self, arrays: Arrays) -> None:
        from catloop.agents.neural.weights import with_changes
        from catloop.agents.potentials.potential import Potential

        weights = dict(arrays)
        card, molecule_energies, estimates = json.loads(str(weights.pop("about")))
        self._fit_residuals(weights.pop("table"))
        tuned = None
        if card:
            tuned = Potential(Card(**card), with_changes(self._pretrained.network, weights))
        self._reset(tuned, molecule_energies)
        self._estimates = {key: _Estimate(*estimate) for key, estimate in estimates.items()}

    def describe(self) -> str:
        card = self.potential.card
        if not self._tuned:
            return f"A pretrained {card.network}. There were no frames to fine-tune it on."
        stage = card.training[-1]
        return (
            f"A {card.network}, fine-tuned on {stage['frames']:,} frames "
            f"under scheme {stage['scheme']}."
        )


def _molecule_key(molecule: Structure) -> str:
    """Saved fits hold these keys."""
    return str(molecule.counts)


def _molecule_energies(frames: Sequence[Frame]) -> dict[str, float]:
    """The lowest computed energy of each free molecule, which is better than a predicted one."""
    lowest: dict[str, float] = {}
    for frame in frames:
        if (frame.structure.roles == ADSORBATE).all():
            key = _molecule_key(frame.structure)
            lowest[key] = min(lowest.get(key, math.inf), frame.energy)
    return lowest


def _doubts_about(relaxed: "Relaxed") -> str:
    doubts = []
    if what_happened := mishap(relaxed.structure):
        doubts.append(what_happened)
    if not relaxed.largest_force <= CONVERGED_FORCE:  # NaN too
        doubts.append("its relaxation did not settle")
    return "; ".join(f"in the model, {doubt}" for doubt in doubts)
