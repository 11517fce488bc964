"""Tables and pictures of a potential's attention."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from catloop.agents.potentials.attention import Attention, principal_components
from catloop.arrays import Floats
from catloop.atomistic.structure import METAL, SYMBOLS
from catloop.reports.plots import ACCENT, GREY, literal, panels

COLOURS = 10  # in Matplotlib's cycle; once they are used up, the marker changes
MARKERS = "os^"


def _metal(each: Attention) -> str:
    """Where no atom is marked as the metal, the heaviest stands for it."""
    structure = each.frame.structure
    marked = structure.numbers[structure.roles == METAL]
    return SYMBOLS[(marked if len(marked) else structure.numbers).max()]


def _row_start(each: Attention) -> list[object]:
    return [each.frame.run, each.frame.structure.charge, each.atom + 1]


def correlation_rows(found: Sequence[Attention]) -> Iterator[list[object]]:
    """Yield a header, then a row for each frame and head. Atoms and heads count from 1."""
    yield ["run", "charge", "atom", "head", "spearman", "p", "pc1", "pc2", "pc3"]
    coordinates: Floats = np.full((len(found), 3), np.nan)
    if len(found) > 3:
        coordinates, _ = principal_components(found)
    for each, components in zip(found, coordinates.round(4).tolist(), strict=True):
        for head, correlation in enumerate(each.correlations().round(4).tolist(), 1):
            yield [*_row_start(each), head, *correlation, *components]


def score_rows(found: Sequence[Attention]) -> Iterator[list[object]]:
    """Yield a header, then a row for each frame, neighbour and head."""
    yield ["run", "charge", "atom", "neighbour", "element", "head", "score"]
    for each in found:
        symbols = [*(SYMBOLS[number] for number in each.frame.structure.numbers), "proton"]
        for other, scores in zip(each.others.tolist(), each.scores.tolist(), strict=True):
            for head, score in enumerate(scores, 1):
                yield [*_row_start(each), other + 1, symbols[other], head, round(score, 6)]


def attention_figure(found: Sequence[Attention]) -> Figure:
    """Draw the frames' principal components, each head's correlations, and one example."""
    figure, (left, middle, right) = panels(3, (4.2, 3.6), across=3)
    coefficients = np.array([each.correlations()[:, 0] for each in found])  # (frames, heads)
    _draw_components(left, found)
    _draw_correlations(middle, coefficients)
    complete = np.flatnonzero(~np.isnan(coefficients).any(axis=1))
    if len(complete):
        strongest_head = int(np.abs(np.median(coefficients[complete], axis=0)).argmax())
        _draw_example(right, found[complete[0]], strongest_head)
    return figure


def _draw_components(axes: Axes, found: Sequence[Attention]) -> None:
    axes.set_title("All heads' scores", fontsize=10)
    if len(found) < 3:
        return
    coordinates, shares = principal_components(found)
    metals = np.array([_metal(each) for each in found])
    for number, metal in enumerate(np.unique(metals)):
        own = coordinates[metals == metal]
        marker = MARKERS[number // COLOURS % len(MARKERS)]
        axes.scatter(own[:, 0], own[:, 1], s=14, marker=marker, label=metal)
    axes.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
    axes.legend(fontsize=7, ncols=3)


def _draw_correlations(axes: Axes, coefficients: Floats) -> None:
    axes.axhline(0, color=GREY)
    axes.boxplot([of_head[~np.isnan(of_head)] for of_head in coefficients.T])
    axes.set(xlabel="Head", ylabel="Spearman's coefficient", ylim=(-1.05, 1.05))
    axes.set_title("Scores against |Mulliken charge|", fontsize=10)


def _draw_example(axes: Axes, attention: Attention, head: int) -> None:
    frame = attention.frame
    assert frame.mulliken is not None
    atoms = attention.others[attention.is_support]
    scores = attention.scores[attention.is_support, head]
    charges = np.abs(frame.mulliken[atoms])
    axes.scatter(charges, scores, color=ACCENT, s=16)
    for atom, charge, score in zip(atoms, charges, scores, strict=True):
        symbol = SYMBOLS[frame.structure.numbers[atom]]
        axes.annotate(symbol, (charge, score), (3, 3), textcoords="offset points", fontsize=7)
    axes.set(xlabel="|Mulliken charge|", ylabel="Attention")
    axes.set_title(literal(f"Head {head + 1}, {frame.structure.formula}"), fontsize=10)
