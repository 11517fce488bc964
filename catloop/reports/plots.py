"""Plots of a campaign's results. Each gives a Figure, or None if there is nothing to show yet."""

import base64
import io
import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from catloop.agents.selection.fronts import on_front
from catloop.arrays import Floats, Ints
from catloop.campaign.history import History

GREY, ACCENT = "#c4c4c4", "#c2410c"
CYCLE_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.75, 64)))  # yellow is faint
MOST_PANELS = 6
MOST_VECTOR_POINTS = 2_000


def literal(text: str) -> str:
    """Keep users' text from being typeset as mathematics."""
    return text.replace("$", r"\$")


def panels(
    count: int, size: tuple[float, float] = (5.2, 3.9), across: int = 2
) -> tuple[Figure, list[Any]]:
    """Return a figure with `count` axes in rows of `across`. `size` is one panel's, in inches."""
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid[:count]


def rendered(figure: Figure, kind: str = "png", dpi: int = 110) -> bytes:
    """Return a figure as the bytes of a PNG, PDF or SVG file."""
    content = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):  # journals want editable text
        figure.savefig(content, format=kind, dpi=dpi)
    return content.getvalue()


def data_address(figure: Figure) -> str:
    """Return a figure as a `data:` address, so that a report stays one file."""
    return "data:image/png;base64," + base64.b64encode(rendered(figure)).decode()


def label(history: History, name: str) -> str:
    """Return an objective's name and unit, for an axis."""
    unit = history.setup.spec.objectives[name].unit
    return literal(f"{name} ({unit})" if unit else name)


def by_cycle(figure: Figure, axes: Any, x: Floats | Ints, y: Floats, cycles: Any) -> None:
    """Draw points coloured by their cycle, with a colour bar."""
    dots = axes.scatter(
        x,
        y,
        c=cycles,
        cmap=CYCLE_COLOURS,
        s=18,
        zorder=2,
        vmin=0,
        vmax=max(1, max(cycles)),
        rasterized=len(x) > MOST_VECTOR_POINTS,
    )
    figure.colorbar(dots, label="Cycle", ticks=MaxNLocator(integer=True))


def _cycles(history: History) -> Any:
    return np.array([sample.cycle or 0 for sample in history.measured])


def progress(history: History) -> Figure | None:
    """Draw each objective's results in the order of their cycles, with the best so far."""
    names = [name for name, values in history.values.items() if not np.isnan(values).all()]
    if not names:
        return None
    figure, grid = panels(len(names), (7.5, 3.6) if len(names) == 1 else (5.2, 3.6))
    order = np.argsort(_cycles(history), kind="stable")
    numbers = np.arange(1, len(order) + 1)
    for axes, name in zip(grid, names, strict=True):
        values, merits = history.values[name][order], history.merits(name)[order]
        by_cycle(figure, axes, numbers, values, _cycles(history)[order])
        records = np.flatnonzero(merits > np.maximum.accumulate(np.r_[-np.inf, merits[:-1]]))
        if history.setup.goals[name].is_optimised and len(records):
            axes.step(
                [*numbers[records], numbers[-1]],
                values[[*records, records[-1]]],
                where="post",
                color=ACCENT,
                label="Best so far",
            )
            axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
        axes.set(xlabel="Measured sample", ylabel=label(history, name))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def predicted_against_measured(history: History) -> Figure | None:
    """Draw each result against the prediction that was frozen before it came."""
    series = {}
    for name, values in history.values.items():
        pairs = zip(history.measured, values, strict=True)
        if rows := [
            (y, x.cycle, *x.predictions[name])
            for x, y in pairs
            if name in x.predictions and not math.isnan(y)
        ]:
            series[name] = np.array(rows).T
    if not series:
        return None
    figure, grid = panels(len(series), (5.4, 4.4))
    for axes, (name, (value, cycle, mean, _, low, high)) in zip(grid, series.items(), strict=True):
        held = (low <= value) & (value <= high)
        axes.vlines(value, low, high, color=np.where(held, GREY, ACCENT), linewidth=0.8, zorder=1)
        axes.axline((value[0], value[0]), slope=1, color="black", linewidth=0.8)
        by_cycle(figure, axes, value, mean, cycle)
        axes.set(
            xlabel=f"Measured {label(history, name)}",
            ylabel="Predicted beforehand, with 90% interval",
        )
        axes.set_title(f"{held.mean():.0%} of {len(held)} intervals held", loc="left", fontsize=10)
    return figure


def pareto_front(history: History) -> Figure | None:
    """Draw each pair of objectives, with the samples that no other beats circled."""
    goals, values = history.setup.goals, history.values
    complete = ~np.isnan(list(values.values())).any(axis=0)
    if len(goals) < 2 or not complete.any():
        return None
    merits = [goal.trade_off_merit(values[name]) for name, goal in goals.items()]
    front = np.flatnonzero(complete)[on_front(np.array(merits)[:, complete])]
    pairs = list(combinations(goals, 2))[:MOST_PANELS]
    figure, grid = panels(len(pairs), (5.4, 4.4))
    for axes, (first, second) in zip(grid, pairs, strict=True):
        by_cycle(figure, axes, values[first], values[second], _cycles(history))
        axes.scatter(
            values[first][front],
            values[second][front],
            s=90,
            facecolors="none",
            edgecolors=ACCENT,
            label="On the front",
        )
        for draw, name in ((axes.axvline, first), (axes.axhline, second)):
            for limit in filter(np.isfinite, goals[name].limits):
                draw(limit, color="black", linestyle=":", linewidth=0.8)
        axes.set(xlabel=label(history, first), ylabel=label(history, second))
        axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return figure


def importances(shares_by_objective: Mapping[str, Mapping[str, float]]) -> Figure | None:
    """Draw the twelve inputs that the trees split on most, for each objective."""
    if not shares_by_objective:
        return None
    figure, grid = panels(len(shares_by_objective), (5.4, 3.4))
    for axes, (name, shares) in zip(grid, shares_by_objective.items(), strict=True):
        leading = list(shares.items())[:12][::-1]
        axes.barh(
            [literal(x) for x, _ in leading], [100 * share for _, share in leading], color="#3b6ea5"
        )
        axes.set_xlabel(literal(f"Share of the trees' splits for {name} (%)"))
    return figure


def convergence(history: History) -> Figure | None:
    """Draw how well each cycle's model agrees with the one before."""
    series = [
        (x.cycle, x.agreement) for x in history.snapshot.batches.values() if x.agreement is not None
    ]
    if len(series) < 2:
        return None
    figure, [axes] = panels(1, (5.4, 3))
    axes.plot(*zip(*series, strict=True), marker="o")
    axes.set(
        xlabel="Cycle",
        ylabel="Correlation with the model before",
        ylim=(min(0, *(r for _, r in series)), 1.02),
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def backtest_curves(result: Mapping[str, Any]) -> Figure:
    """Draw each agent's hits and best value against the number of experiments."""
    figure, grid = panels(2)
    titles = {"hits_curve": "Hits (picks among the best 5%)", "best_curve": result["best_label"]}
    numbers = np.arange(1, result["experiments"] + 1)
    for axes, (key, title) in zip(grid, titles.items(), strict=True):
        for name, agent in result["agents"].items():
            shown = slice(result["start"] - 1, None)
            middle, (low, high) = (
                np.array(agent[key]["middle"])[shown],
                np.array(agent[key]["band"])[:, shown],
            )
            [line] = axes.plot(
                numbers[shown],
                middle,
                label=literal(name),
                color="grey" if name == "random" else None,
            )
            axes.fill_between(
                numbers[shown], low, high, color=line.get_color(), alpha=0.15, linewidth=0
            )
        axes.set(xlabel="Experiments", ylabel=literal(title))
    grid[0].legend(frameon=False, title="Bands hold 80% of the seeds", alignment="left")
    return figure
