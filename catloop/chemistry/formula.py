"""Compositions written as names or formulas: Li-Mg-Zr, La0.8Sr0.2MnO3-δ or 5 wt% Ni/Al2O3."""

import math
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from catloop.chemistry.compounds import split_hydrate, without_abbreviations
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.grammar import NUMBER, NotAFormula, Term, parse_formula, tidied
from catloop.chemistry.loadings import (
    PERCENT,
    is_loading,
    parse_loadings,
    split_final_unit,
    without_slashes_in_units,
)
from catloop.chemistry.shorthand import refuse_shorthand, with_ratio_as_amounts
from catloop.chemistry.supports import may_be_left_out, without_support
from catloop.errors import suggestion
from catloop.tables.table import MISSING

__all__ = ["BLANK", "PERCENT", "Components", "Formula", "Term"]

BLANK = (MISSING | {"blank", "empty", "0"}) - {"na"}  # which is sodium
NAMES_REMEMBERED = 65_536
MOST_LETTERS = 16  # in a row, of a formula whose capitals are to be put right

_BETWEEN_PARTS = re.compile(r"[ \-+_;,]+")
_OFF_STOICHIOMETRY = re.compile(  # the end of O3-δ or O5+x
    rf"(?:(?<=\d) ?[-+±] ?{NUMBER}?(?:delta|[dxyzXδε])|(?<=O)[-+±]δ)(?![a-z])"
)
_UNCLEAR = {
    re.compile(r"O\d+(?:\.\d+)? ?[-+] ?Y$"): "ends in yttrium or in an unknown amount of oxygen. "
    "Write Y1 for yttrium, or a small y.",
    re.compile(r"\((?:I{1,3}|IV|VI{0,3})\)(?!\d)"): "seems to give an oxidation state. Drop it.",
    re.compile(r"\d\+(?:$|[-, ])"): "seems to give a charge. Drop it.",
    re.compile(r"O\.\d"): "may have the letter O in place of a zero. Write amounts as in Ni0.5.",
    re.compile(r"-\d[\d.]*[A-Z]"): "gives only some loadings. Give each one, as in 95Ni-5Co.",
    re.compile(r":"): "gives a ratio or a dopant. Write each amount after its element: Ni1Co3.",
}
_SPACED_AMOUNTS = re.compile(rf"(?:[A-Z][a-z]? {NUMBER}(?:,? |$)){{2,}}")  # Ni 0.5 Co 0.5
_TWO_CAPITALS = re.compile(r"(?=([A-Z]{2})(?![a-z]))")
_NEVER_IN_CATALYSTS = frozenset({"Po", "Np", "Pu"})  # so PO4 is a phosphate


class Formula(NamedTuple):
    """What a name says: its terms, and the basis of their amounts if the name itself states one.

    The basis is "wt%", "mol%", "mmol/g", "mole fraction", `PERCENT` for a bare % sign, or None.
    """

    terms: list[Term]
    basis: str | None = None


class Components:
    """The space's components, and the elements outside it that earlier results may hold."""

    def __init__(self, own: Collection[str], *, are_shares: bool = False) -> None:
        """`are_shares` says that only the ratios of amounts count, so that 70:30 gives them."""
        self._are_shares = are_shares
        elements = builtin_elements().components
        self.known = {*own, *elements}
        self._own = frozenset(own)
        self._by_case = {name.casefold(): name for name in (*elements, *own)}
        self._elements_by_case = {symbol.casefold(): symbol for symbol in elements}

    def named(self, text: str) -> str:
        """Return the one component that the text names, in any letter case."""
        name = text if text in self.known else self._by_case.get(text.casefold())
        if name is None:
            raise ValueError(f'"{text}" is not an element.{suggestion(text, self.known)}')
        return name

    def read(self, text: str, leave_out: Collection[str] = ()) -> Formula:
        """Read a name or formula, without the supports and elements that `leave_out` lists.

        A name that could be read in two ways raises ValueError, with advice.
        """
        terms, basis = self._read(text, tuple(leave_out))
        return Formula(list(terms), basis)  # a copy, since the answer is cached

    def terms(self, text: str, leave_out: Collection[str] = ()) -> list[Term]:
        """As `read`, for callers that cannot convert amounts. A name with a unit is refused."""
        terms, basis = self.read(text, leave_out)
        if basis is not None:
            raise ValueError(
                f'"{text}" gives amounts in {basis}, which cannot be converted here. Write bare '
                "amounts on the space's basis, as in Ni0.7Fe0.3."
            )
        return terms

    @lru_cache(maxsize=NAMES_REMEMBERED)  # noqa: B019  (what it keeps alive is small)
    def _read(self, text: str, leave_out: tuple[str, ...]) -> Formula:
        if text.strip().casefold() in BLANK:
            return Formula([])
        if text in self._own and text not in leave_out:
            return Formula([(text, None)])
        name, final_basis = split_final_unit(without_slashes_in_units(tidied(text)))
        if self._are_shares:
            name = with_ratio_as_amounts(name)
        name = without_support(name.replace("+/-", "±"), leave_out, self._own)
        name = _OFF_STOICHIOMETRY.sub("δ", name)
        if name.casefold() not in BLANK and is_loading(name):
            terms, basis = self._loadings(name)
        else:
            terms, basis = self._parts(name, leave_out), None
        if basis and final_basis and basis not in (final_basis, PERCENT):
            raise ValueError(f'"{text}" gives both {basis} and {final_basis}.')
        kept = [(component, amount) for component, amount in terms if component not in leave_out]
        for component, amount in kept:
            if amount is None and final_basis:
                raise ValueError(f'"{text}" gives no amount of {component} in {final_basis}.')
            if amount is not None and not math.isfinite(amount):
                advice = "Write the number"
                if component not in self._own:
                    advice += f', or list "{component}" under [results] leave_out if it is no input'
                raise ValueError(
                    f'the amount of {component} in "{text}" is not a number. {advice}.'
                )
        return Formula(kept, final_basis or basis)

    def _loadings(self, name: str) -> Formula:
        loadings, basis = parse_loadings(name)
        for component, _ in loadings:
            is_two_elements = (
                component[1:].isupper() and self._by_case.get(component.casefold()) not in self._own
            )
            if component.casefold() not in self._by_case or is_two_elements:
                raise ValueError(
                    f'"{component}" in "{name}" is not one element. Give each element a loading of '
                    'its own, as in "5 wt% Ni-2 wt% Fe".'
                )
        return Formula([(self.named(component), amount) for component, amount in loadings], basis)

    def _parts(self, name: str, leave_out: tuple[str, ...]) -> list[Term]:
        """Read a name such as Li-Mg or Cu0.2 Ce0.8, whose parts are components or formulas."""
        name, waters = split_hydrate(name) if name.endswith("H2O") else (name, 0)
        for pattern, advice in _UNCLEAR.items():
            if pattern.search(name):
                raise ValueError(f'"{name}" {advice}')
        if _SPACED_AMOUNTS.fullmatch(name):
            name = name.replace(" ", "")
        terms: list[Term] = []
        for part in _BETWEEN_PARTS.split(name):
            if part in self.known:
                terms.append((part, None))
            elif part.casefold() not in BLANK:
                terms += self._formula(part, self._own.union(leave_out))
        if waters:
            terms += [("H", 2 * waters), ("O", waters)]
        return terms

    def _formula(self, part: str, expected: frozenset[str]) -> list[Term]:
        """Read one formula. `expected` are the components that its capitals may be settled by."""
        has_ligands = "(" in part or "Ac" in part
        formula = without_abbreviations(part) if has_ligands and "Ac" not in self._own else part
        try:
            terms = parse_formula(formula)
        except NotAFormula as error:
            if part.casefold() in self._by_case:
                return [(self.named(part), None)]
            if recased := self._only_reading(part, expected):
                refuse_shorthand(part, recased)
                return recased
            if part.isalpha():
                raise ValueError(
                    f'"{part}" is not an element.{suggestion(part, self.known)}'
                ) from None
            advice = "Write a formula such as Cu0.2Ce0.8"
            symbols = re.findall(r"[A-Z][a-z]?", part)
            if may_be_left_out(part, self._own) and self._own.isdisjoint(symbols):
                advice += ", or list what is not an input under [results] leave_out"
            raise ValueError(f"{error} {advice}.") from None
        self._refuse_unclear_capitals(part, terms, expected)
        refuse_shorthand(part, terms)
        return terms

    def _refuse_unclear_capitals(
        self, part: str, terms: list[Term], expected: frozenset[str]
    ) -> None:
        """Refuse CO3O4, where two capitals could be one element, but not BaCO3 or H3PO4."""
        for pair in _TWO_CAPITALS.findall(part):
            element = self._by_case.get(pair.casefold())
            if element is None or element in _NEVER_IN_CATALYSTS - self._own:
                continue
            doubts = [
                part.isupper(),
                element in self._own,
                not all(name in expected for name, _ in terms if name in pair),
            ]
            if sum(doubts) >= 2:
                raise ValueError(
                    f'"{pair}" in "{part}" could be one element or two. Write it in its usual '
                    f"case, {element}, or as {pair[0]}1{pair[1]} for two."
                )

    def _only_reading(self, part: str, expected: frozenset[str]) -> list[Term] | None:
        """Read FE2O3 or nife, if exactly one choice of capitals spells expected elements alone."""
        pieces = re.split(r"([A-Za-z]+)", part)  # runs of letters are at the odd places
        if any(len(run) > MOST_LETTERS for run in pieces[1::2]):
            return None
        choices = [
            list(self._spellings(piece.casefold(), expected)) if place % 2 else [piece]
            for place, piece in enumerate(pieces)
        ]
        readings = list(islice(product(*choices), 2))
        if len(readings) != 1:
            return None
        try:
            return parse_formula("".join(readings[0]))
        except NotAFormula:
            return None

    def _spellings(self, letters: str, expected: frozenset[str]) -> Iterator[str]:
        """Yield each way to write the letters as symbols of expected elements."""
        if not letters:
            yield ""
        for length in range(1, min(2, len(letters)) + 1):
            symbol = self._elements_by_case.get(letters[:length])
            if symbol is not None and symbol in expected:
                for rest in self._spellings(letters[length:], expected):
                    yield symbol + rest
