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
    from catloop.agents.gp.enclosure import Settings

MOST_RESULTS = 10_000
ANCHORS = 21


@dataclass(frozen=True)
class GPOptions(DesignOptions):
    kernel: Literal["rbf", "matern"] = "rbf"
    device: Literal["auto", "cpu", "cuda"] = "auto"


class GPModel(DescriptorModel):
    Options = GPOptions
    tolerance = 1e-6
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
        self.design = design = self._new_design(points, y)
        options = self.options
        self.process = GaussianProcess.fit(
            design.matrix,
            design.results,
            design.spans,
            options.kernel,
            options.device,
            self.tolerance,
            self._recalled,
        )
        self._settings: dict[bytes, Settings] = {}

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
        from catloop.agents.gp.enclosure import PatchEnclosure, Settings

        key = settings.conditions.tobytes()
        if not (known := self._settings.get(key)):
            known = Settings.of(self.process, self.design.conditions(settings))
            self._settings = {key: known}
        shares = materials.amounts[:, materials.amounts.any(axis=0)]
        anchors = _spread_out(shares.tobytes(), shares.shape)
        return PatchEnclosure(
            self.process, self.design.materials(materials), anchors, known, self.design.in_units
        )

    def describe(self) -> str:
        relevance = self.design.spans / self.process.lengths.cpu().numpy()
        leading = ", ".join(self.design.names[i] for i in np.argsort(-relevance)[:6])
        return f"A Gaussian process on {len(relevance)} inputs. It varies fastest with {leading}."


@lru_cache(maxsize=16)
def _spread_out(content: bytes, shape: tuple[int, int]) -> Ints:
    """Farthest-point anchors. Most patches are the same grid on other elements, hence the cache."""
    shares = np.arcsin(
        np.sqrt(_within_one(np.frombuffer(content).reshape(shape)))
    )  # favours the edges
    rows, distances = [], np.full(len(shares), np.inf)
    for _ in range(min(ANCHORS, len(shares))):
        rows.append(int(distances.argmax()))
        distances = np.minimum(distances, np.square(shares - shares[rows[-1]]).sum(axis=1))
    return np.array(rows)


def _within_one(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)
