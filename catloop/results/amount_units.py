"""The unit of a table's amounts: that of their headings, of the user, or of the space."""

import re
from collections.abc import Collection

from catloop.chemistry.bases import (
    MOLE_FRACTION,
    PPM_BY_MASS,
    WEIGHT_PERCENT,
    amount_unit,
    bases_mentioned,
)
from catloop.chemistry.formula import PERCENT
from catloop.chemistry.units import looks_like_unit
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import is_nonzero, sampled_cells
from catloop.tables.table import Table
from catloop.tables.text import split_unit, splits

CHOOSE_BASIS = 'Set [results] basis to "wt%", "mol%", "mole fraction" or "mmol/g".'
_IN_UNIT = re.compile(r"(^|\b(in|as|are) )[a-z]+\.? ?%", re.IGNORECASE)  # and not "5 wt% coke"
_SAME_AS = {"-": "", "–": "", "fraction": MOLE_FRACTION}


def name_and_unit(column: Column, table: Table, components: Collection[str]) -> tuple[str, str]:
    """Split a heading such as "Ni", "Ni (wt%)", "Ni_mmol/g" or "wt% Ni"."""
    heading = column.heading
    name, unit = (heading, "") if heading in components else split_unit(heading)
    if not unit and heading not in components:
        for start, rest in splits(heading):
            if amount_unit(rest, None):
                return start, rest
            if amount_unit(start, None):
                return rest, start
    unit = table.unit_under(column.index) or unit
    return name, _SAME_AS.get(unit, unit)


def settle_basis(block: BlockPlan, table: Table, context: ReadingContext) -> dict[str, str]:
    """Give each column of amounts its unit. Returns those units, if the space declares none."""
    wanted, given = context.composition.basis, context.mapping.basis
    if block.having(ColumnRole.SAMPLE_ID) and block.having(ColumnRole.ELEMENT):
        given = None  # catloop's own sheets are always on the space's basis
    block.basis = given or wanted
    block.basis_is_given = given is not None
    columns = block.having(ColumnRole.ELEMENT, ColumnRole.SLOT_AMOUNT, ColumnRole.FORMULA)
    for column in columns:
        column.unit = _stated_unit(column, columns, table, context) or given or ""
        column.recorded_unit = wanted or column.unit
    has_bare_amounts = any(
        not column.unit and any(map(is_nonzero, sampled_cells(column, table))) for column in columns
    )
    is_settled = context.mapping.basis or block.having(ColumnRole.BASIS) or not wanted
    if has_bare_amounts and not is_settled:
        labels = [label for column in columns for label in table.labels_in(column.index)]
        notes = [] if block.is_own_sheet else block.having(ColumnRole.NOTE)
        remarks = [
            x for column in notes for x in sampled_cells(column, table) if _IN_UNIT.search(x)
        ]
        texts = (table.sheet.name, *table.remarks, *labels, *remarks)
        mentioned = {x for text in texts for x in bases_mentioned(text)}
        if others := mentioned - {wanted}:
            raise table.refusal(
                f"the amounts could be in {min(map(str, others))}, which the file mentions, or in "
                f"the space's {wanted}. {CHOOSE_BASIS}"
            )
    return {x.name: x.unit for x in block.having(ColumnRole.ELEMENT) if x.unit and not wanted}


def _are_by_weight(columns: list[Column], table: Table, context: ReadingContext) -> bool:
    """Say whether some headings give a basis, and all of those give one of weight."""
    stated = [name_and_unit(x, table, context.composition.components)[1] for x in columns]
    units = [amount_unit(text, None) for text in stated]
    return {unit.basis for unit in units if unit and unit.basis} == {WEIGHT_PERCENT}


def _stated_unit(
    column: Column, amounts: list[Column], table: Table, context: ReadingContext
) -> str:
    """Return the unit in or under a heading. Raises DataError if it is no unit of amounts."""
    given = context.mapping.basis
    unit = name_and_unit(column, table, context.composition.components)[1]
    if unit == "ppm" and _are_by_weight(amounts, table, context):
        return PPM_BY_MASS
    if unit == PERCENT and given in ("wt%", "mol%"):
        return given
    if amount_unit(unit, given or context.composition.basis):
        return unit
    is_mapped = column.role != ColumnRole.ELEMENT or column.name in context.mapping.columns
    if unit != PERCENT and not looks_like_unit(unit):  # a remark, as in "Ni (ICP)"
        if is_mapped or given:
            return ""
    elif is_mapped and given and unit != "ppm":
        return ""
    if unit == "ppm":
        raise table.refusal(
            f'column "{column.heading}" could be in ppm of weight or of moles. For weight, write '
            'ppmw, or set [results] basis = "wt%". If it holds no amounts, list it under ignore.'
        )
    if unit == PERCENT:
        raise table.refusal(
            f'column "{column.heading}" could be in % of weight or of moles. {CHOOSE_BASIS} If it '
            "holds no amounts, list it under ignore."
        )
    raise table.refusal(
        f'column "{column.heading}" is in "{unit}", which is not a basis. Convert it to wt%, mol%, '
        "mole fraction or mmol/g. If it is in one of these, name it under [results] columns and "
        "set basis; if it holds no amounts, list it under ignore."
    )
