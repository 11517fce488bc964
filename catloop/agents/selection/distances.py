"""How far apart candidates are."""

from collections.abc import Sequence

import numpy as np

from catloop.agents.model import Embeds, Model
from catloop.arrays import Floats
from catloop.points import Points

MOST_ANCHORS = 5_000
_CHUNK = 2_048


def neutral_coordinates(points: Points, overview: Points) -> Floats:
    """Coordinates that need no model.

    Square roots of the fractions put all materials with no element in common equally far apart,
    so that spreading picks out covers the elements without favouring the pure ones.
    """
    totals = points.amounts.sum(axis=1, keepdims=True)
    roots = np.sqrt(points.amounts / np.where(totals > 0, totals, 1))
    loading = 0.5 * totals / (overview.amounts.sum(axis=1).max() or 1)
    conditions, usual = points.encoded_conditions()[1], overview.encoded_conditions()[1]
    span = np.ptp(usual, axis=0)
    scaled = np.nan_to_num((conditions - usual.mean(axis=0)) / np.where(span > 0, span, np.inf))
    return np.hstack([roots, loading, scaled]).astype(np.float32)


def model_coordinates(models: Sequence[Model], points: Points, overview: Points) -> Floats:
    parts = [model.embed(points) for model in models if isinstance(model, Embeds)]
    return np.hstack(parts).astype(np.float32) if parts else neutral_coordinates(points, overview)


def distinct(points: Points) -> Points:
    """One row for each candidate; of very many, a fixed sample."""
    return points[np.unique(points.keys(), return_index=True)[1][:MOST_ANCHORS]]


def squared_distances(coordinates: Floats, anchors: Floats) -> Floats:
    lengths = np.einsum("ij,ij->i", coordinates, coordinates)[:, None]
    squares = lengths - 2 * (coordinates @ anchors.T) + np.einsum("ij,ij->i", anchors, anchors)
    return np.asarray(np.maximum(squares, 0))


def to_nearest(coordinates: Floats, anchors: Floats) -> Floats:
    """The squared distance to the nearest anchor; infinite if there is none."""
    return np.concatenate(
        [
            squared_distances(coordinates[first : first + _CHUNK], anchors).min(
                axis=1, initial=np.inf
            )
            for first in range(0, len(coordinates) or 1, _CHUNK)
        ]
    )
