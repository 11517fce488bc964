"""Compare the text of headings and cells as a person would."""

import re
import unicodedata
from functools import lru_cache

MISSING = frozenset({"", "-", "–", "—", "na", "n/a", "n.a.", "nan", "none", "null"})

_GUARDED = re.compile(r"'(?=[=+\-@])")  # how `writing` keeps text from becoming a formula
_UNIT_AT_END = re.compile(
    r"""[\s_,/]*(?:
        \((?P<round>(?:[^()]|\([^()]*\))*)\)
      | \[(?P<square>[^\[\]]*)\]
      | (?P<bare>(?:(?<![a-z])(?:wt|mass|mol|at|vol)[\s.\-]*)?%|[°º]\s?[cf]|℃)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
LONGEST_HEADING = 200  # characters; anything longer is prose


@lru_cache(maxsize=65536)
def folded(name: str) -> str:
    """Return what is left of a name without letter case, spacing and the like."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def unguarded(cell: str) -> str:
    """Remove the apostrophe that catloop writes before text such as -20C."""
    return cell[1:] if _GUARDED.match(cell) else cell


def split_unit(heading: str) -> tuple[str, str]:
    """Split "rate (mmol/h)" or "Ni wt%" into the name and what may be its unit."""
    found = _UNIT_AT_END.search(heading) if len(heading) <= LONGEST_HEADING else None
    if not found or not found.start():
        return heading, ""
    unit = found["round"] or found["square"] or found["bare"] or ""
    return heading[: found.start()], unit.strip()


def splits(heading: str) -> list[tuple[str, str]]:
    """List each way to cut a heading in two at a space, slash, comma or underscore."""
    if len(heading) > LONGEST_HEADING:
        return []
    gaps = re.finditer(r"[\s_,/]+(in\s+)?", heading)
    return [(heading[: gap.start()], heading[gap.end() :]) for gap in gaps if gap.start()]
