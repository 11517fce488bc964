"""Find the words with which people mark a result as bad: in a note, a comment or a caption."""

import re

from catloop.tables.table import Table

_DO_NOT_USE = (
    r"(do not|don['\u2019]?t|not to be|never|(should|must|can) ?not be) "
    r"(used?|trust(ed)?|included?)"
    r"|nicht verwenden"
)
_FORBIDDEN = re.compile(rf"\b({_DO_NOT_USE})\b", re.IGNORECASE)
_WARNING = re.compile(
    rf"\b({_DO_NOT_USE}|ignored?|disregard(ed)?|excluded?|discard(ed)?|reject(ed)?|omit(ted)?"
    r"|retracted|invalid|not (valid|usable|reliable)|unusable|unreliable|outlier|shorted"
    r"|short[- ]circuit(ed)?|(?P<absent>not (yet )?(measured|tested|run))|placeholder|dummy value"
    r"|(bad|failed|wrong) (run|cell|data|value|result|measurement|mass|sample|contact|catalyst)"
    r"|redo|aborted|superseded|no good|scrap(ped)?"
    r"|meaningless|no (data|result)|(?P<broken>failed|void)(?! [^\W\d])|verworfen|ungültig)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"(\b(not|no|never|non|none|nothing|without|nicht|kein)|n['\u2019]t)"
    r"[ -]((be|been|an?|to|need|reason|was|were|is|any|yet|cells?|data|points?|runs?|values?) )*$",
    re.IGNORECASE,
)
_LEAVES_OUT = re.compile(r"ignor|disregard|exclud|discard|omit", re.IGNORECASE)
# What is left out in "to exclude O2", "ignore first cycle" or "iR drop excluded" is not the result.
_PART = r"O2|N2|air|oxygen|moisture|light|background|baseline|blank|iR( drop)?|first( \d+)? \w+"
_PART_AFTER = re.compile(rf" (the )?({_PART})\b", re.IGNORECASE)
_PART_BEFORE = re.compile(rf"\b({_PART}) (is |was )?$", re.IGNORECASE)
_OTHER_RUN = re.compile(
    r"\b((repeat|rerun|redo|retest) of|replac\w+|after) (the |an? )?$", re.IGNORECASE
)
_OTHER_METHOD = re.compile(r"\b(BET|XRD|XPS|ICP|[ST]EM|EIS|ECSA|TP[RDO]|Raman)( \w+)? $")
_ROWS = r"(runs?|rows?|samples?|results?|data|values?|cells?|points?|measurements?|experiments?)"
_BAD_CAPTION = re.compile(
    rf"\W*((these |the following )?({_ROWS} )?(to |are )?({_DO_NOT_USE}|ignore|exclude|discard)"
    r"|excluded|ignored|discarded|rejected|omitted|invalid|failed|bad|unusable|outliers?"
    r"|planned|expected|predicted|forecast|to do"
    r"|not (used|valid|measured)|verworfen|ungültig)"
    rf"( the| these)?( {_ROWS})?( below)?( ?\(.*\)| [-–—] .*|, .*)?\W*",
    re.IGNORECASE,
)
_GOOD_CAPTION = re.compile(rf"\W*(good|valid|accepted|included|kept)( {_ROWS})?\W*", re.IGNORECASE)


def forbids_use(text: str) -> bool:
    """Say whether a text has "do not use" or the like, which is plain in any column."""
    return " " in text and _FORBIDDEN.search(text) is not None


def warns(remark: str) -> bool:
    """Say whether a remark speaks against its result. "Not shorted" does not."""
    if forbids_use(remark):
        return True
    for found in _WARNING.finditer(remark):
        before = remark[: found.start()]
        is_about_other = _OTHER_RUN.search(before) or (
            (found["absent"] or found["broken"]) and _OTHER_METHOD.search(before)
        )
        is_about_part = _LEAVES_OUT.match(found[0]) and (
            _PART_AFTER.match(remark, found.end()) or _PART_BEFORE.search(before)
        )
        if not (_NEGATION.search(before) or is_about_other or is_about_part):
            return True
    return False


def rows_under_bad_captions(table: Table) -> dict[int, str]:
    """Return the rows under a line such as "Excluded runs", each with that line's text.

    The section ends at a line of text that follows an empty row, ends in a colon or says "valid".
    """
    if len(table.set_aside) < 2:
        return {}
    found: dict[int, str] = {}
    last_row = max((row for row, _ in table.rows), default=0)
    caption = ""
    previous_row = 0
    for row, cells in table.sheet.rows:
        if row > last_row:
            break
        if row in table.set_aside and len(cells) - cells.count("") == 1:
            text = "".join(cells)
            if _BAD_CAPTION.fullmatch(text):
                caption = text
            elif row > previous_row + 1 or text.endswith(":") or _GOOD_CAPTION.fullmatch(text):
                caption = ""
        elif caption:
            found[row] = caption
        previous_row = row
    return found
