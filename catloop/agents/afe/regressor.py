"""Automatic feature engineering as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from catloop.agents.afe.committee import Committee
from catloop.agents.afe.options import AFEOptions
from catloop.arrays import Floats
from catloop.chemistry.elements import load_properties
from catloop.points import Points, Schema
from catloop.spaces.parameters.numeric import Numeric


class AFERegressor(TransformerMixin, RegressorMixin, BaseEstimator):
    """Huber regression on a few features, selected from thousands made from compositions.

    Parameters
    ----------
    features : how many features each member selects; at most one for three distinct rows.
    members : the size of the committee. 1 gives the paper's single model, searched at length.
    epsilon : Huber's threshold, as in `HuberRegressor`. 1 is least absolute deviations.
    order : 2 also offers the products of two features.
    effort : multiplies the length of each search.
    table : "builtin", "xenonpy", a file, or a DataFrame with one row a component.
    elements : the columns that are amounts; others are numeric conditions. By default all are.
        For an array without names, these name its first columns.
    random_state : the seed. Results do not depend on `n_jobs`.
    n_jobs : threads used for fitting; -1 is one a core.

    Attributes
    ----------
    selection_score_ : the best member's leave-one-out MAE. Its features were chosen to make this
        low, so it understates the error: cross-validate the whole estimator for that.
    """

    def __init__(
        self,
        features: int = AFEOptions.features,
        *,
        members: int = AFEOptions.members,
        epsilon: float = AFEOptions.epsilon,
        order: int = AFEOptions.order,
        effort: float = AFEOptions.effort,
        table: Any = AFEOptions.table,
        elements: Sequence[str] | None = None,
        random_state: Any = None,
        n_jobs: int = -1,
    ) -> None:
        self.features = features
        self.members = members
        self.epsilon = epsilon
        self.order = order
        self.effort = effort
        self.table = table
        self.elements = elements
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to `X` of shape (samples, columns) and `y` of shape (samples,).

        Rows that share a group, by default those with equal inputs, are left out together.
        """
        options = AFEOptions(self.features, self.members, self.epsilon, self.order, self.effort)
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=3)
        check_consistent_length(X, groups)
        points = self._points(X)
        groups = points.groups() if groups is None else np.unique(groups, return_inverse=True)[1]
        seed = int(check_random_state(self.random_state).randint(2**31))
        self.committee_ = Committee.fit(
            points, y.astype(float), groups, load_properties(self.table), options, seed, self.n_jobs
        )
        self.selection_score_ = float(self.committee_.scores[0])
        return self

    def predict(self, X: Any, return_spread: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return the members' median, shape (samples,), and with `return_spread` their spread.

        The spread shows disagreement. It is not an error bar.
        """
        points = self._checked_points(X)
        posterior = self.committee_.predict(points)
        return posterior if return_spread else posterior.mean

    def transform(self, X: Any) -> Floats:
        """Return the best member's selected features, shape (samples, features)."""
        points = self._checked_points(X)
        return self.committee_.best_terms(points)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the name of each column of `transform`."""
        check_is_fitted(self)
        return np.array(self.committee_.term_names(), dtype=object)

    def formulas(self) -> list[str]:
        """Return each member's formula, the best selection score first."""
        check_is_fitted(self)
        return [self.committee_.formula(i) for i in range(len(self.committee_.scores))]

    def _checked_points(self, X: Any) -> Points:
        check_is_fitted(self)
        return self._points(validate_data(self, X, dtype=float, reset=False))

    def _points(self, X: Floats) -> Points:
        if hasattr(self, "feature_names_in_"):
            names = list(self.feature_names_in_)
        elif self.elements is None:
            raise ValueError("Pass a DataFrame with element symbols as columns, or set `elements`.")
        else:
            names = [*self.elements, *(f"x{i}" for i in range(X.shape[1]))][: X.shape[1]]
        elements = names if self.elements is None else list(self.elements)
        if missing := [name for name in elements if name not in names]:
            raise ValueError(f"X has no column for the elements {missing}.")
        amounts = X[:, [names.index(name) for name in elements]]
        if (amounts < 0).any():
            row, column = np.argwhere(amounts < 0)[0]
            raise ValueError(f"Row {row} has a negative amount of {elements[column]}.")
        others = [name for name in names if name not in elements]
        schema = Schema.of(tuple(elements), *map(Numeric, others))
        return Points(schema, amounts, X[:, [names.index(name) for name in others]])
