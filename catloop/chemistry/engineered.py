"""Engineered features: functions of commutative operations on the components' properties."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from catloop.arrays import Bools, Floats, Ints
from catloop.chemistry.elements import PropertyTable
from catloop.scaling import Scaling, column_means, imputed

if TYPE_CHECKING:
    from catloop.points import Points

OPERATIONS = ("max", "min", "sum", "avg", "ssd", "asd", "prod", "gmean")

_PLAIN_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "{}": lambda x: x,
    "sqrt({})": np.sqrt,
    "{}^2": np.square,
    "{}^3": lambda x: x * x * x,
    "exp({})": np.exp,
    "ln({})": np.log,
}
FUNCTIONS = (*_PLAIN_FUNCTIONS, *(f"1/{name}" for name in _PLAIN_FUNCTIONS))

ALONE = -1  # the second factor of a first-order term
SHIFT = 1e-4  # of a primary feature's smallest positive value; keeps ln and 1/x finite

# Unless a campaign uses them, gases, non-metals and radioactive elements do not set the scales.
UNUSUAL = frozenset(
    "H He C N O F Ne P S Cl Ar Br Kr Tc I Xe Pm Po At Rn Fr Ra Ac Th Pa U Np Pu".split()  # noqa: SIM905
)


def primary_features(amounts: Floats, properties: Floats, centre: Floats) -> Floats:
    """Apply each operation to each property, giving the shape (operations × properties, samples).

    `amounts` has the shape (samples, components), and `properties` (components, properties), with
    values from 0 to 1. Squared distances are taken from `centre`, of shape (properties,). A blank
    counts as a trace of a component at `centre`.
    """
    weights = np.ascontiguousarray(amounts.T)
    values = properties.T
    present = weights > 0
    totals = weights.sum(axis=0)
    shares = weights / np.where(totals > 0, totals, 1)
    squares = np.square(values - centre[:, None])
    logarithms = np.log(np.where(values > 0, values, 1))
    smallest = -_largest_present(-values, present)
    result = np.concatenate(  # in the order of OPERATIONS, as is `blank` below
        [
            _largest_present(values, present),
            smallest,
            values @ weights,
            values @ shares,
            squares @ weights,
            squares @ shares,
            np.exp(logarithms @ weights) * (smallest > 0),
            np.exp(logarithms @ shares) * (smallest > 0),
        ]
    )
    zero = np.zeros_like(centre)
    one = np.ones_like(centre)
    blank = np.concatenate([centre, centre, zero, centre, zero, zero, one, centre])
    result[:, totals == 0] = blank[:, None]
    return result


def _largest_present(values: Floats, present: Bools) -> Floats:
    largest = np.full((present.shape[1], len(values)), -np.inf)
    for component, holders in enumerate(present):
        samples = np.flatnonzero(holders)
        largest[samples] = np.maximum(largest[samples], values[:, component])
    return largest.T


@dataclass(frozen=True)
class FeatureLibrary:
    """Every first-order feature, as fixed by a set of training inputs.

    Feature f is function f % 12 of primary feature f // 12. The primary features are each
    operation on each property, followed by the conditions. Properties and conditions are first
    scaled to run from 0 to 1.
    """

    primary_names: NDArray[np.str_]
    property_scaling: Floats  # (3, properties): lowest value, span, and the components' mean
    condition_scaling: Floats  # (3, conditions), likewise
    shifts: Floats  # (primary features,): added so that each is above 0

    @classmethod
    def fit(cls, points: "Points", table: PropertyTable) -> "FeatureLibrary":
        """Fix the scales and shifts from the training candidates."""
        components = points.schema.components
        used = table.properties if components else ()
        scale_setters = table.rows([*components, *(set(table.components) - UNUSUAL)])
        property_means = table.rows(components).sum(axis=0) / max(1, len(components))
        property_scaling = np.array([*Scaling.unit_range(scale_setters), property_means])
        condition_names, conditions = points.encoded_conditions()
        names = [f"{name}_{operation}" for operation in OPERATIONS for name in used]
        unshifted = cls(
            primary_names=np.array(names + condition_names),
            property_scaling=property_scaling[:, : len(used)],
            condition_scaling=np.array([*Scaling.unit_range(conditions), column_means(conditions)]),
            shifts=np.zeros(1),
        )
        primary = unshifted.primary(points, table)
        smallest = primary.min(axis=1, where=primary > 0, initial=np.inf)
        return replace(unshifted, shifts=SHIFT * np.where(smallest < np.inf, smallest, 1))

    def __len__(self) -> int:
        return len(self.primary_names) * len(FUNCTIONS)

    @property
    def first_condition(self) -> int:
        """The number of the first feature that comes from a condition."""
        return self.property_scaling.shape[1] * len(OPERATIONS) * len(FUNCTIONS)

    def primary(self, points: "Points", table: PropertyTable) -> Floats:
        """Return the shifted primary features, shape (primary features, rows)."""
        values = _scaled(points.encoded_conditions()[1], self.condition_scaling).T
        if self.first_condition:
            properties = _scaled(table.rows(points.schema.components), self.property_scaling)
            centre = _scaled(self.property_scaling[2], self.property_scaling)
            values = np.vstack([primary_features(points.amounts, properties, centre), values])
        values += self.shifts[:, None]
        return values

    def name(self, feature: int) -> str:
        """Write a first-order feature as a formula, such as `ln(density_avg)`."""
        primary, function = divmod(feature, len(FUNCTIONS))
        return FUNCTIONS[function].format(self.primary_names[primary])


def _scaled(values: Floats, scaling: Floats) -> Floats:
    """Values below the training range count as its lowest, since roots and logarithms follow."""
    low, span, means = scaling
    return np.maximum(Scaling(low, span)(imputed(values, means)), 0)


def first_order(primary: Floats, features: Ints) -> Floats:
    """Compute the first-order features of these numbers, shape (features, rows).

    `primary` is from `FeatureLibrary.primary`. Overflows come back as infinities.
    """
    sources, functions = np.divmod(features, len(FUNCTIONS))
    result = np.empty((len(features), primary.shape[1]))
    with np.errstate(all="ignore"):
        for number, function in enumerate(_PLAIN_FUNCTIONS.values()):
            plain = functions == number
            reciprocal = functions == number + len(_PLAIN_FUNCTIONS)
            result[plain] = function(primary[sources[plain]])
            result[reciprocal] = 1 / function(primary[sources[reciprocal]])
    return result


def terms(primary: Floats, factors: Ints) -> Floats:
    """Compute terms, shape (terms, rows). A term is a first-order feature or the product of two.

    `factors` has the shape (terms, 2), and holds feature numbers. The second may be ALONE.
    """
    values = first_order(primary, factors[:, 0])
    paired = factors[:, 1] != ALONE
    with np.errstate(all="ignore"):
        values[paired] *= first_order(primary, factors[paired, 1])
    return values
