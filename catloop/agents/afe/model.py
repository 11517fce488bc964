"""Automatic feature engineering as a campaign's model."""

from functools import cached_property

from catloop.agents.afe.committee import Committee
from catloop.agents.afe.options import AFEOptions
from catloop.agents.model import Arrays, Model, Posterior
from catloop.arrays import Floats
from catloop.chemistry.elements import PropertyTable, load_properties
from catloop.errors import SpecError
from catloop.points import Points, Schema


class AFEModel(Model):
    """The median of a committee of robust linear models, each on a few engineered features."""

    knows_chemistry = True
    Options = AFEOptions  # type: ignore[assignment]

    @cached_property
    def _table(self) -> PropertyTable:
        name = self.options.table
        return load_properties(name if name in ("builtin", "xenonpy") else self.folder / name)

    def check(self, schema: Schema) -> None:
        if self.options.table not in ("builtin", "xenonpy") and not schema.components:
            raise SpecError(
                f"agent.afe.table: {self.options.table} would not be used, since it describes the "
                "components of a composition, and this space has none. For a column of names, put "
                "their descriptors into the space's table as columns of numbers."
            )
        if self.options.table != "xenonpy":  # too slow to import for every command
            self._table.rows(schema.components)

    def fit(self, points: Points, y: Floats) -> None:
        groups = points.groups()
        self._committee = Committee.fit(points, y, groups, self._table, self.options, self.seed)

    def predict(self, points: Points) -> Posterior:
        return self._committee.predict(points)

    def embed(self, points: Points) -> Floats:
        return self._committee.embed(points)

    def held_out(self) -> Posterior | None:
        found = self._committee.out_of_bag
        return Posterior(*found) if found.size else None

    def describe(self) -> str:
        committee = self._committee
        count = self.options.members
        which = "One model" if count == 1 else f"The median of {count} models, of which the best is"
        return (
            f"{which}: {committee.formula()}\n"
            f"Its selection score is {committee.scores[0]:.3g}. The features were chosen to make "
            "that score low, so it is not an estimate of the error."
        )

    def save(self) -> Arrays:
        return self._committee.arrays()

    def load(self, arrays: Arrays) -> None:
        self._committee = Committee.from_arrays(arrays, self._table)
