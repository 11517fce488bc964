"""The little of a cell's appearance that bears on its meaning: labels, raised and struck text."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from catloop.tables.numbers import Labels, raised, typed_cell
from catloop.tables.sheet import text_cell

_LABELS_IN_FORMAT = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')
_PIECE = re.compile(
    r"""  "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^\]-]*)[^\]]*\]
        | \[(?P<comparison><>|[<>]=?|=)(?P<threshold>-?\d*\.?\d+)\] | \[[^\]]*\] | [_*]. | @
        | (?P<digits>(?i:general)|[#0?][#0?.,]*(?:[Ee][+-][#0]+)?%?) | (?P<plain>.)""",
    re.VERBOSE,
)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}


class Run(NamedTuple):
    """A stretch of a cell's text in one font."""

    text: str
    is_raised: bool = False
    is_struck: bool | None = None  # None where the run has the cell's own font


class _Section(NamedTuple):
    """One part of a format such as 0.0;-0.0, which serves the values that pass its comparison."""

    labels: Labels
    comparison: str
    threshold: float

    def serves(self, value: float) -> bool:
        return not self.comparison or _COMPARISONS[self.comparison](value, self.threshold)


class CellFormat(NamedTuple):
    """What a cell's number format and font say."""

    is_percent: bool = False  # whether 0.186 shows as 18.6%; a quoted or escaped % is a label
    after_text: str = ""  # such as " (°C)", which catloop's workbooks show after a heading
    sections: tuple[_Section, ...] = ()  # empty unless one of them has a label
    is_struck: bool = False

    @classmethod
    def of(cls, number_format: str, *, is_struck: bool = False) -> "CellFormat":
        """Read a format as Excel writes it."""
        bracketed = re.fullmatch(r"@( \(.+\))", re.sub(r'["\\]', "", number_format))
        is_percent = "%" in _LABELS_IN_FORMAT.sub("", number_format)
        sections = () if bracketed else _sections(number_format)
        return cls(is_percent, bracketed[1] if bracketed else "", sections, is_struck)

    def cell(self, value: object) -> str:
        """Make the cell for a value that is shown in this format."""
        if isinstance(value, (int, float)) and not isinstance(value, bool):
            for section in self.sections:
                if section.serves(value):
                    return typed_cell(value, is_percent=self.is_percent, labels=section.labels)
            # Most cells come this way, and the cache is quickest without keywords.
            return typed_cell(value, is_percent=True) if self.is_percent else typed_cell(value)
        text = text_cell(value)
        return text + self.after_text if text else ""


def joined(runs: Sequence[Run], *, is_struck: bool) -> tuple[str, bool]:
    """Return the text of a cell with several fonts, and whether all of it is struck through.

    `is_struck` is about the cell's own font. Raised digits become superscripts, so that a footnote
    never joins a number. Where only a part is struck through, the rest is what the cell says.
    """
    texts = [raised(run.text) if run.is_raised else run.text for run in runs]
    standing = "".join(
        text
        for text, run in zip(texts, runs, strict=True)
        if not (is_struck if run.is_struck is None else run.is_struck)
    )
    return (standing, False) if standing.strip() else ("".join(texts), True)


def _sections(number_format: str) -> tuple[_Section, ...]:
    texts = _SECTION.findall(number_format)[:3]  # a fourth is for text
    # Unless they say otherwise, sections are for positive numbers, negative ones, and zero.
    usual = {1: [""], 2: [">=", ""], 3: [">", "<", ""]}[len(texts)]
    sections = tuple(map(_section, texts, usual))
    return sections if any(any(section.labels) for section in sections) else ()


def _section(text: str, comparison: str) -> _Section:
    threshold = 0.0
    before = after = digits = ""
    for piece in _PIECE.finditer(text):
        literal = piece["quoted"] or piece["escaped"] or piece["currency"] or piece["plain"] or ""
        if piece["comparison"]:
            comparison = piece["comparison"]
            threshold = float(piece["threshold"])
        elif piece["digits"] and not after.strip():
            digits = piece["digits"]
        elif digits:
            after += literal or piece["digits"] or ""
        else:
            before += literal
    if digits.endswith(","):  # shows thousands, so its label is not about the stored number
        after = ""
    return _Section(Labels(before.strip(), after.strip()), comparison, threshold)
