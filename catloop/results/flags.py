"""Find the columns that qualify a result: a verdict such as QC = FAIL, or the sign of a limit."""

import re

from catloop.measurement import ABOVE, BELOW
from catloop.results.bad_marks import forbids_use, warns
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import holds_amounts, spare_columns
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING

LIMIT_SIGNS = dict.fromkeys(("<", "<=", "≤"), BELOW) | dict.fromkeys((">", ">=", "≥"), ABOVE)

_ASKS_IF_GOOD = re.compile(
    r"valid(ity|ated|e|o)?|ok(ay)?|use|usable|include[d]?|keep|accept(ed)?|approved|pass(ed)?|good"
    r"|reliable|success(ful)?|q[ac]|quality|check|gültig|verwenden"
)
_ASKS_IF_BAD = re.compile(
    r"excl(uded?|usion|u)?|reject(ed)?|discard(ed)?|outliers?|ignored?|omit(ted)?|skip(ped)?"
    r"|invalid|bad|fail(ed)?|flag(ged)?|suspect|ausrei(ss|ß)er|ungültig|verworfen|ausschluss"
)
_REMARKS = re.compile(r"note|remark|comment|observ|bemerk|kommentar|notiz|remarque|issue", re.I)
_TICKS = frozenset({"x", "✓", "✔", "☑"})
_YES = frozenset({"yes", "y", "true", "1", "1.0", "ja", "j", "oui", "si", "sí", "wahr", "vrai"})
_NO = frozenset({"no", "n", "false", "0", "0.0", "nein", "non", "falsch", "faux", "☐"})
_GOOD = frozenset({"ok", "okay", "pass", "passed", "good", "valid", "keep", "include", "use", "="})
_BAD = frozenset({"bad", "poor", "nok", "not ok", "ng", "n.i.o.", "suspect", "✗", "✘", "❌"})
_FAULTY = frozenset({"fail", "failed", "outlier", "ausreisser"})
_STRUCK_OUT = re.compile(
    r"(rejected|reject|retracted|invalid|not valid|discard(ed)?|excluded?|do not use|don't use"
    r"|verworfen|ungültig)\s*($|[!.:,;(-])"
)


def assign_verdicts(block: BlockPlan, table: Table) -> None:
    """Give their role to the spare columns in which any cell speaks against its row."""
    for column in spare_columns(block):
        if objections_in(column, table):
            column.role = ColumnRole.VERDICT


def objections_in(column: Column, table: Table) -> set[str]:
    """Return the column's cells that may mean that their rows should not count."""
    cells = set(table.cells(column.index))
    if column.role == ColumnRole.NOTE:
        return {cell for cell in cells if _STRUCK_OUT.match(cell.casefold()) or warns(cell)}
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", column.heading)
    words = re.findall(r"[^\W\d_]+", spaced.casefold())
    asks_if_good = any(map(_ASKS_IF_GOOD.fullmatch, words))
    asks_if_bad = any(map(_ASKS_IF_BAD.fullmatch, words))
    if asks_if_good and {"not", "don"}.intersection(words):  # "do not use"
        asks_if_bad = True
    if not (asks_if_good or asks_if_bad):
        texts = {cell: cell.casefold() for cell in cells if cell >= "A"}  # no numbers
        speaks_against = warns if _REMARKS.search(column.heading) else forbids_use
        return {
            cell
            for cell, text in texts.items()
            if text in _FAULTY or _STRUCK_OUT.match(text) or speaks_against(cell)
        }
    texts = {cell: cell.casefold() for cell in cells}
    given = set(texts.values()) - MISSING
    if given and all(map(starts_as_number, given)) and not given <= _YES | _NO:
        return set()  # a score, and no verdict
    if asks_if_bad:
        against = given - _NO - _GOOD
    elif given and given <= _TICKS:
        against = set(MISSING)  # the rows that are not ticked
    else:
        against = {*_NO, *_BAD, *_FAULTY, "x", *filter(_STRUCK_OUT.match, given)}
        against |= {text for text in given if text.startswith("fail") or warns(text)}
    return {cell for cell, text in texts.items() if text in against}


def assign_limit_signs(block: BlockPlan, table: Table) -> None:
    """Give a column of < and > to the objective beside it. Raises DataError if that is unclear."""
    by_index = {column.index: column for column in block.columns}
    for column in block.having(ColumnRole.UNUSED):
        if LIMIT_SIGNS.keys().isdisjoint(table.cells(column.index)):
            continue
        left, right = by_index.get(column.index - 1), by_index.get(column.index + 1)
        results = [x for x in (left, right) if x and x.role == ColumnRole.OBJECTIVE]
        precedes_other_numbers = bool(
            right and right.role == ColumnRole.UNUSED and holds_amounts(right, table)
        )
        if precedes_other_numbers and not results:
            continue
        is_clear = len(results) == 1 and not precedes_other_numbers
        if is_clear and not block.column(ColumnRole.QUALIFIER, results[0].name):
            column.role = ColumnRole.QUALIFIER
            column.name = results[0].name
        elif objectives := results or block.having(ColumnRole.OBJECTIVE):
            raise table.refusal(
                f'column "{column.heading or column.index + 1}" holds < or >, and it is not clear '
                f'of which value. Head it "{objectives[-1].name}_qualifier" or the like, or list '
                "it under [results] ignore if it is about no objective."
            )
