"""How far apart candidates are."""

from collections.abc import Sequence

import numpy as np

from catloop.agents.model import Capability, Model
from catloop.arrays import Floats
from catloop.points import Points

MOST_ANCHORS = 5_000
_CHUNK = 2_048


def neutral_coordinates(points: Points, overview: Points) -> Floats:
    """Return coordinates that need no model, shape (rows, any). `overview` gives their scale.

    Square roots of the fractions put all materials with no element in common equally far apart,
    so that spreading picks out covers the elements without favouring the pure ones.
    """
    totals = points.amounts.sum(axis=1, keepdims=True)
    roots = np.sqrt(points.amounts / np.where(totals > 0, totals, 1))
    loading = 0.5 * totals / (overview.amounts.sum(axis=1).max() or 1)
    conditions = points.encoded_conditions()[1]
    usual = overview.encoded_conditions()[1]
    span = np.ptp(usual, axis=0)
    scaled = np.nan_to_num((conditions - usual.mean(axis=0)) / np.where(span > 0, span, np.inf))
    return np.hstack([roots, loading, scaled]).astype(np.float32)


def shares_of_range(points: Points, overview: Points) -> Floats:
    """Return each input as a share of its range in `overview`, shape (rows, inputs)."""
    span = np.ptp(overview.encoded_conditions()[1], axis=0)
    conditions = points.encoded_conditions()[1] / np.where(span > 0, span, 1)
    largest_total = overview.amounts.sum(axis=1).max() or 1
    return np.nan_to_num(np.hstack([points.amounts / largest_total, conditions]))


def model_coordinates(models: Sequence[Model], points: Points, overview: Points) -> Floats:
    """Return the models' own coordinates side by side, or neutral ones if no model has any."""
    parts = [model.embed(points) for model in models if model.can(Capability.EMBEDS)]
    return np.hstack(parts).astype(np.float32) if parts else neutral_coordinates(points, overview)


def distinct(points: Points) -> Points:
    """One row for each candidate; of very many, a fixed sample."""
    return points[np.unique(points.keys(), return_index=True)[1][:MOST_ANCHORS]]


def squared_distances(coordinates: Floats, anchors: Floats) -> Floats:
    """Return the squared distance of each row to each anchor, shape (rows, anchors)."""
    lengths = np.einsum("ij,ij->i", coordinates, coordinates)[:, None]
    squares = lengths - 2 * (coordinates @ anchors.T) + np.einsum("ij,ij->i", anchors, anchors)
    return np.asarray(np.maximum(squares, 0))


def to_nearest(coordinates: Floats, anchors: Floats) -> Floats:
    """Return the squared distance to the nearest anchor, shape (rows,); inf if there is none."""
    nearest = np.empty(len(coordinates), dtype=np.result_type(coordinates, anchors))
    for first in range(0, len(coordinates), _CHUNK):
        chunk = slice(first, first + _CHUNK)
        nearest[chunk] = squared_distances(coordinates[chunk], anchors).min(axis=1, initial=np.inf)
    return nearest
