"""Tables and pictures of a potential's attention."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from catloop.agents.potentials.attention import Attention, principal_components
from catloop.atomistic.structure import METAL, SYMBOLS
from catloop.reports.plots import ACCENT, GREY, literal, panels


def _metal(each: Attention) -> str:
    """Where no atom is marked as the metal, the heaviest stands for it."""
    structure = each.frame.structure
    marked = structure.numbers[structure.roles == METAL]
    return SYMBOLS[(marked if len(marked) else structure.numbers).max()]


def _names(each: Attention) -> list[object]:
    return [each.frame.run, each.frame.structure.charge, each.atom + 1]


def correlation_rows(found: Sequence[Attention]) -> Iterator[list[object]]:
    yield ["run", "charge", "atom", "head", "spearman", "p", "pc1", "pc2", "pc3"]
    places = principal_components(found)[0] if len(found) > 3 else np.full((len(found), 3), np.nan)
    for each, place in zip(found, places.round(4).tolist(), strict=True):
        for head, pair in enumerate(each.correlations().round(4).tolist(), 1):
            yield [*_names(each), head, *pair, *place]


def score_rows(found: Sequence[Attention]) -> Iterator[list[object]]:
    yield ["run", "charge", "atom", "neighbour", "element", "head", "score"]
    for each in found:
        symbols = [*(SYMBOLS[z] for z in each.frame.structure.numbers), "proton"]
        for other, scores in zip(each.others.tolist(), each.scores.tolist(), strict=True):
            for head, score in enumerate(scores, 1):
                yield [*_names(each), other + 1, symbols[other], head, round(score, 6)]


def attention_figure(found: Sequence[Attention]) -> Figure:
    figure, (left, middle, right) = panels(3, (4.2, 3.6), across=3)
    if len(found) > 2:
        places, shares = principal_components(found)
        metals = np.array(list(map(_metal, found)))
        for number, metal in enumerate(np.unique(metals)):
            own = places[metals == metal]
            left.scatter(own[:, 0], own[:, 1], s=14, marker="os^"[number // 10 % 3], label=metal)
        left.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
        left.legend(fontsize=7, ncols=3)
    left.set_title("All heads' scores", fontsize=10)
    coefficients = np.array([each.correlations()[:, 0] for each in found])
    middle.axhline(0, color=GREY)
    middle.boxplot([x[~np.isnan(x)] for x in coefficients.T])
    middle.set(xlabel="Head", ylabel="Spearman's coefficient", ylim=(-1.05, 1.05))
    middle.set_title("Scores against |Mulliken charge|", fontsize=10)
    if len(rows := np.flatnonzero(~np.isnan(coefficients).any(axis=1))):
        each, head = found[rows[0]], int(np.abs(np.median(coefficients[rows], axis=0)).argmax())
        assert each.frame.mulliken is not None
        atoms, scores = each.others[each.is_support], each.scores[each.is_support, head]
        charges = np.abs(each.frame.mulliken[atoms])
        right.scatter(charges, scores, color=ACCENT, s=16)
        for atom, x, y in zip(atoms, charges, scores, strict=True):
            symbol = SYMBOLS[each.frame.structure.numbers[atom]]
            right.annotate(symbol, (x, y), (3, 3), textcoords="offset points", fontsize=7)
        right.set(xlabel="|Mulliken charge|", ylabel="Attention")
        right.set_title(literal(f"Head {head + 1}, {each.frame.structure.formula}"), fontsize=10)
    return figure
