"""The space as the model sees it, flattened by t-SNE."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from catloop.agents.agent import Agent
from catloop.agents.selection.distances import model_coordinates
from catloop.arrays import Floats, Ints
from catloop.campaign.history import History
from catloop.points import Points
from catloop.reports.plots import ACCENT, GREY, by_cycle, label, literal, panels

MOST_CANDIDATES, MOST_TESTED, MOST_ELEMENTS = 2_000, 1_000, 30


@dataclass(frozen=True)
class SpaceMap:
    """Candidates placed in a plane. `places` has the shape (candidates, 2)."""

    history: History
    points: Points  # distinct candidates, tested or not
    places: Floats
    predicted: Floats
    tested: Ints  # the row of each shown sample
    cycles: Ints

    def by_prediction_and_cycle(self) -> Figure:
        """Draw the map coloured by prediction, and again by when each sample was tested."""
        figure, (left, right) = panels(2, (5.4, 4.4))
        dots = left.scatter(*self.places.T, c=self.predicted, s=7, cmap="plasma", linewidths=0)
        left.scatter(
            *self.places[self.tested].T, s=20, facecolors="none", edgecolors="black", linewidths=0.5
        )
        figure.colorbar(
            dots, label=f"Predicted {label(self.history, self.history.setup.spec.lead)}"
        )
        right.scatter(*self.places.T, color=GREY, s=5, linewidths=0)
        by_cycle(
            figure, right, self.places[self.tested, 0], self.places[self.tested, 1], self.cycles
        )
        for axes, title in (
            (left, "Predictions; tested ones are circled"),
            (right, "When each was tested"),
        ):
            axes.set_axis_off()
            axes.set_title(title, fontsize=10)
        return figure

    def by_element(self) -> Figure | None:
        """Draw a small map for each of the commonest elements, shaded by its amount."""
        amounts = self.points.amounts
        shown = np.sort(
            np.argsort(-np.count_nonzero(amounts, axis=0), kind="stable")[:MOST_ELEMENTS]
        )
        if not len(shown):
            return None
        figure, grid = panels(len(shown), (1.75, 1.7), across=6)
        for axes, column in zip(grid, shown, strict=True):
            held = np.flatnonzero(amounts[:, column])
            axes.scatter(*self.places.T, color="#e4e4e4", s=2, linewidths=0, rasterized=True)
            if len(held):
                shares = amounts[held, column] / amounts[held, column].max()
                axes.scatter(
                    *self.places[held].T,
                    color=ACCENT,
                    alpha=0.1 + 0.9 * shares,
                    s=4,
                    linewidths=0,
                    rasterized=True,
                )
            axes.set_axis_off()
            axes.set_title(literal(self.points.schema.components[column]), fontsize=10)
        return figure


def map_space(history: History, agent: Agent) -> SpaceMap:
    """Run t-SNE on the lead model's coordinates of tested and untested candidates."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    rng = np.random.default_rng(0)
    overview = history.setup.space.overview().under(agent.schema)
    samples = np.sort(rng.permutation(len(history.measured))[:MOST_TESTED])
    untested = overview[rng.permutation(len(overview))[:MOST_CANDIDATES]]
    points = Points.joined([agent.observations.points[samples], untested])
    groups = points.groups()
    points = points[np.unique(groups, return_index=True)[1]]
    surrogate = agent.surrogates[agent.lead]
    coordinates = np.pad(model_coordinates([surrogate.model], points, overview), ((0, 0), (0, 2)))
    # Rows that the model cannot tell apart, or a single input, would leave t-SNE no start.
    coordinates = coordinates + rng.normal(0, 1e-4, coordinates.shape)
    reduced = PCA(min(30, *coordinates.shape), random_state=0).fit_transform(coordinates)
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=0)
    cycles = np.array([history.measured[row].cycle or 0 for row in samples])
    predicted = surrogate.predict(points).mean
    tested = groups[: len(samples)]
    return SpaceMap(history, points, tsne.fit_transform(reduced), predicted, tested, cycles)
