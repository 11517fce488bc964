"""A Gaussian process on descriptors, as a campaign's model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from catloop.agents.model import Arrays, Covariance, Enclosure, Posterior
from catloop.agents.models.design import DescriptorModel, DesignOptions
from catloop.arrays import Floats, Ints
from catloop.errors import StateError
from catloop.points import Points

if TYPE_CHECKING:
    from catloop.agents.gp.enclosure import SettingTerms

MOST_RESULTS = 10_000
ANCHORS = 21  # materials of a patch, on which its others are projected


@dataclass(frozen=True)
class GPOptions(DesignOptions):
    """The keys of [agent.gp]."""

    kernel: Literal["rbf", "matern"] = "rbf"
    device: Literal["auto", "cpu", "cuda"] = "auto"


class GPModel(DescriptorModel):
    """A Gaussian process with one length scale for each column of the design.

    With the RBF kernel it can bound its predictions, so that a huge space is scanned exactly.
    """

    Options = GPOptions
    tolerance = 1e-6  # the relative gain in likelihood at which the search for parameters stops
    _recalled: Floats | None = None

    @property
    def can_enclose(self) -> bool:
        return bool(self.options.kernel == "rbf")

    def fit(self, points: Points, y: Floats) -> None:
        from catloop.agents.gp.process import GaussianProcess  # imports PyTorch

        if len(y) > MOST_RESULTS:
            raise StateError(
                f"The gp model takes {MOST_RESULTS:,} results at most. Choose another."
            )
        design = self.new_design(points, y)
        self.design = design
        self.process = GaussianProcess.fit(
            design.matrix,
            design.results,
            design.spans,
            kernel=self.options.kernel,
            device=self.options.device,
            tolerance=self.tolerance,
            parameters=self._recalled,
        )
        self._last_settings: dict[bytes, SettingTerms] = {}

    def predict(self, points: Points) -> Posterior:
        mean, variance = self.process.posterior(self.design(points))
        return self.design.in_units(Posterior(mean, np.sqrt(variance + self.process.noise)))

    def save(self) -> Arrays:
        return {"parameters": self.process.parameters}

    def recall(self, arrays: Arrays) -> None:
        self._recalled = arrays.get("parameters")

    def embed(self, points: Points) -> Floats:
        return self.process.scaled(self.design(points)).cpu().numpy()

    def covariance(self, points: Points) -> Covariance:
        from catloop.agents.gp.kernels import covariance

        process = self.process
        own = process.scaled(self.design(points))
        explained = process.whitened(covariance(process.kernel, own, process.inputs))

        def column(row: int) -> Floats:
            prior = covariance(process.kernel, own, own[row : row + 1])[:, 0]
            return (prior - explained @ explained[row]).cpu().numpy()

        return Covariance((1 - explained.square().sum(1)).cpu().numpy(), column)

    def enclose(self, materials: Points, settings: Points) -> Enclosure:
        from catloop.agents.gp.enclosure import PatchEnclosure, SettingTerms

        key = settings.conditions.tobytes()
        terms = self._last_settings.get(key)  # a scan passes the same settings with every patch
        if terms is None:
            terms = SettingTerms.of(self.process, self.design.conditions(settings))
            self._last_settings = {key: terms}
        amounts = materials.amounts[:, materials.amounts.any(axis=0)]
        anchors = _anchor_rows(amounts.tobytes(), amounts.shape)
        return PatchEnclosure(
            self.process, self.design.materials(materials), anchors, terms, self.design.in_units
        )

    def describe(self) -> str:
        relevance = self.design.spans / self.process.lengths.cpu().numpy()
        leading = ", ".join(self.design.names[i] for i in np.argsort(-relevance)[:6])
        return f"A Gaussian process on {len(relevance)} inputs. It varies fastest with {leading}."


@lru_cache(maxsize=16)
def _anchor_rows(amount_bytes: bytes, shape: tuple[int, int]) -> Ints:
    """Farthest-point anchors. Most patches are the same grid on other elements, hence the cache."""
    amounts = np.frombuffer(amount_bytes).reshape(shape)
    shares = amounts / (amounts.max(initial=0) or 1)
    places = np.arcsin(np.sqrt(shares))  # stretches the patch's edges, so that they get anchors
    rows = []
    distances = np.full(len(places), np.inf)
    for _ in range(min(ANCHORS, len(places))):
        rows.append(int(distances.argmax()))
        distances = np.minimum(distances, np.square(places - places[rows[-1]]).sum(axis=1))
    return np.array(rows)
