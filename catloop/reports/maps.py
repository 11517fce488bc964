"""The space as the model sees it, flattened by t-SNE."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from catloop.agents.selection.distances import model_coordinates
from catloop.arrays import Floats, Ints
from catloop.campaign.history import History
from catloop.campaign.training import Models, Training, overview_of
from catloop.points import Points
from catloop.reports.plots import ACCENT, GREY, by_cycle, label, literal, panels

MOST_CANDIDATES, MOST_TESTED, MOST_ELEMENTS = 2_000, 1_000, 30


@dataclass(frozen=True)
class SpaceMap:
    history: History
    points: Points  # distinct candidates, tested or not
    places: Floats
    predicted: Floats
    tested: Ints  # the row of each shown sample
    cycles: Ints

    @classmethod
    def of(cls, history: History, models: Models) -> "SpaceMap":
        from sklearn.decomposition import PCA
        from sklearn.manifold import TSNE

        rng, overview = np.random.default_rng(0), overview_of(history.setup).under(models.schema)
        samples = np.sort(rng.permutation(len(history.measured))[:MOST_TESTED])
        points = Points.joined(
            [
                Training(history).points[samples],
                overview[rng.permutation(len(overview))[:MOST_CANDIDATES]],
            ]
        )
        groups = points.groups()
        points, learner = (
            points[np.unique(groups, return_index=True)[1]],
            models.learners[history.setup.spec.lead],
        )
        coordinates = model_coordinates([learner.model], points, overview)
        # Rows that the model cannot tell apart, or a single input, would leave t-SNE no start.
        coordinates = np.pad(coordinates, ((0, 0), (0, 2))) + rng.normal(
            0, 1e-4, (len(points), coordinates.shape[1] + 2)
        )
        reduced = PCA(min(30, *coordinates.shape), random_state=0).fit_transform(coordinates)
        places = TSNE(
            perplexity=min(30, len(points) / 4), max_iter=500, random_state=0
        ).fit_transform(reduced)
        cycles = np.array([history.measured[i].cycle or 0 for i in samples])
        return cls(
            history, points, places, learner.predict(points).mean, groups[: len(samples)], cycles
        )

    def by_prediction_and_cycle(self) -> Figure:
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
