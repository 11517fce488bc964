"""Read candidates that a person types, such as "Li-Mg-Zr; temperature = 700"."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catloop.chemistry.bases import MOLE_FRACTION, amount_unit
from catloop.chemistry.supports import without_stated_support
from catloop.errors import DataError
from catloop.results.block_planner import BlockPlanner
from catloop.results.findings import read
from catloop.results.inference import plan_of_table
from catloop.results.names import ReadingContext
from catloop.results.plan import ColumnRole
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.composition import SUM_TOLERANCE, GeneratedComposition, summed
from catloop.spec.results import ResultsSpec
from catloop.tables.table import Table

_UNIT_AFTER = re.compile(r"(.*\d)\s+(?:in )?([^\s(\[]+(?: fraction| %)?)")
_BARE_NUMBER = re.compile(r"-?\d+\.?\d*")


def typed_candidates(texts: Sequence[str], context: ReadingContext) -> list[Candidate]:
    """Return one candidate for each text. Raises DataError for any that is wrong or unclear."""
    mapping = ResultsSpec(
        formula="composition",
        leave_out=context.mapping.leave_out,
        # Typing an element is the user's word for it, while a level is easily misspelled.
        allow=(*context.mapping.allow, *context.composition.names.known),
    )
    context = replace(context, spec=context.spec.model_copy(update={"results": mapping}))
    return [_candidate(text, context) for text in texts]


def _candidate(text: str, context: ReadingContext) -> Candidate:
    source = f'"{text}"'
    pairs = [("structure", text)] if context.space.schema.has_structures else _pairs(text)
    table = Table(source, [name for name, _ in pairs], [(1, [value for _, value in pairs])])
    plan = plan_of_table(table, context, BlockPlanner.plan_rows)
    if unknown := plan.read_blocks[0].having(ColumnRole.UNUSED, ColumnRole.IGNORED):
        raise DataError(source, f'"{unknown[0].heading}" is not an input of the space.')
    findings = read(plan, context)
    if findings.problems or not findings.entries:
        problems = [problem._replace(row=None) for problem in findings.problems]
        raise DataError(source, problems or "names no candidate.")
    candidate = findings.entries[0].candidate()
    if _lacks_unit(dict(pairs), candidate, context):
        raise DataError(
            source,
            "the space does not offer these amounts, so they need their unit. Write it after "
            f'them, as in "Mo8Ba4 (wt%)"; the space\'s own is {context.composition.basis}.',
        )
    if name := _far_outside(dict(pairs), candidate, context):
        unit = context.space.schema.conditions[name].unit
        proof = f'write its unit after it, "{unit}"' if unit else "widen the space first"
        raise DataError(
            source, f"{name} is far outside the values of the space. If it is meant, {proof}."
        )
    return candidate


def _far_outside(given: dict[str, str], candidate: Candidate, context: ReadingContext) -> str:
    """Name a condition whose bare number looks like a slip of the pen, such as 2200 for 220."""
    bare = {float(value) for value in given.values() if _BARE_NUMBER.fullmatch(value)}
    for name, value in candidate.conditions.items():
        if isinstance(value, float) and value in bare and not candidate.structure:
            offered = context.space.schema.conditions[name].codes
            reach = max(np.ptp(offered), 0.5 * np.abs(offered).max())
            if not offered.min() - reach <= value <= offered.max() + reach:
                return name
    return ""


def _pairs(text: str) -> list[tuple[str, str]]:
    """Split the text into names and values. A part with no name is the composition."""
    pairs = []
    for part in filter(str.strip, text.split(";")):
        name, _, value = (each.strip() for each in part.rpartition("="))
        with_unit = _UNIT_AFTER.fullmatch(value)
        if not name and with_unit and amount_unit(with_unit[2], None):
            pairs.append(("composition", f"{with_unit[1]} ({with_unit[2]})"))
        else:
            pairs.append((name or "composition", value))
    return pairs


def _lacks_unit(given: dict[str, str], candidate: Candidate, context: ReadingContext) -> bool:
    """Say whether bare numbers were typed that may be meant in another unit than the space's."""
    composition = context.composition
    if (
        "basis" in given
        or not composition.basis
        or not candidate.composition
        or candidate.structure
    ):
        return False
    if "composition" in given:
        name = without_stated_support(given["composition"], given.values())
        terms, basis = composition.names.read(name, context.mapping.leave_out)
        if basis or all(amount is None for _, amount in terms):
            return False
        total = sum(summed(terms).values())
    elif any(re.search(r"%|mol", name + value) for name, value in given.items()):
        return False
    else:
        total = sum(candidate.composition.values())
    if composition.basis == MOLE_FRACTION and math.isclose(total, 1, abs_tol=SUM_TOLERANCE):
        return False
    own = context.space.materials.schema.conditions
    material = replace(candidate, conditions={x: candidate.conditions[x] for x in own})
    is_generated = isinstance(composition, GeneratedComposition)
    return not (
        composition.offers(material) if is_generated else material in context.space.materials
    )
