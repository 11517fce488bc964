"""Find the unit in a heading, among its name and the conditions that it may state."""

import re
from itertools import pairwise

from catloop.chemistry.units import converts, is_unit, looks_like_unit, with_slashes
from catloop.tables.text import folded, split_unit, splits

BRACKETED = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))+)[)\]]")
# Spellings that are units wherever they stand, unlike "at", "min" or the symbols V and K.
PLAINLY_UNIT = re.compile(
    r"[kmµμMG](V|Pa|A|J|eV)|[mµμun]?mol|m?barg?|psi[ga]?|atm|[Tt]orr|pp[mb]|eV|[Kk]elvin|\w*volts?"
    r"|[°º].*|℃|deg[CF]|[kmµμun]?(mol|g|L|l|A|J)\w*(/|[ ·]\w+\^?[-−⁻][12¹²]).*"
)
SCALE = re.compile(r"(?<![A-Za-z])[x×*·/]\s*1(0\^|0[-⁻²³⁴⁶]|00+\b|e-?\d)|\b10(\^|[⁻²³⁴⁶]|-\d\s)")
_C_RATE = re.compile(r"(?:\bat\s+|@\s*|(?<![^\s(\[,;]))C/\d+(?=$|[\s)\],;])")  # such as "C/10"
_CONDITION = re.compile(  # such as "at 10 mA/cm2"
    r"""(?P<at>(?:(?<![a-z])(?:at|after)[\s_]*|@\s*)(?:\w{1,3}\s*=\s*)?)?
    (?<![^\s_(\[,;@=t])-?\d+(?:[.,]\d+)?[\s_]*
    (?P<unit>[mµμ]?A(?:\s*[/_·\s]?\s*cm\s*\^?[-−⁻]?[2²])?|[°º]\s?C|℃|K|h|min|s|bar|atm|[kM]Pa|rpm
      |m?V(?:\s+vs\.?\s+\w+)?|m?A\s*/\s*g|C)
    (?=$|[)\],;_]|\s+(?:[(\[/@]|in\b|at\b))""",
    re.VERBOSE,
)


def without_conditions(heading: str, declared: str) -> str:
    """Drop "@ 10 mA/cm2" or "(300 °C)". A possible scale, as in "y (10 mV)" for V, stays."""

    def kept(found: re.Match[str]) -> str:
        may_be_scale = not found["at"] and (not declared or converts(found["unit"], declared))
        return found[0] if may_be_scale else ""

    text = _CONDITION.sub(kept, _C_RATE.sub("", heading))
    if text == heading:
        return heading
    text = re.sub(r"(?<=[(\[])[\s,;]+|[\s,;]+(?=[)\]])", "", text)
    return re.sub(r"\(\)|\[\]", "", text).strip(" _,")


def says_only_conditions(words: str, declared: str) -> bool:
    """Say whether the words after a name are such as "at 10 mA", with or without a "(V)"."""
    rest = without_conditions(words, declared)
    return rest != words and (not rest or BRACKETED.fullmatch(rest) is not None)


def unit_in_heading(heading: str, name: str, declared: str, *, is_mapped: bool) -> str:
    """Return what stands in the place of a unit in the heading of `name`. It need not be one.

    Other words beside the unit are passed over only if the user has vouched for the heading, as
    `is_mapped` says. A scale, as in "rate x 10^3 (mol/s)", is never passed over.
    """
    if heading == name or (folded(heading) == folded(name) and not split_unit(heading)[1]):
        return ""
    heading = without_conditions(heading, declared)
    if scale := SCALE.search(heading):
        return heading[scale.start() :]
    after_name = next(
        (
            rest
            for start, rest in splits(heading)
            if folded(start) == folded(name) and not rest.startswith(("(", "["))
        ),
        "",
    )
    at_end = split_unit(heading)[1]
    if (usual := after_name or at_end) and declared and converts(usual, declared):
        return usual
    if after_name and not is_mapped:
        return with_slashes(after_name)
    if looks_like_unit(at_end):
        return with_slashes(at_end)
    for text in _possible_units(heading):
        is_compound = "/" in text or "-1" in text
        is_plainly_unit = PLAINLY_UNIT.fullmatch(text) or (is_compound and is_unit(text))
        if is_plainly_unit or (declared and converts(text, declared)):
            return text
    return usual


def _possible_units(heading: str) -> list[str]:
    """List what is in brackets, each ending from the longest on, and then each word but the first.

    They are as in "eta (V) in KOH", "CO rate_mmol min-1 g-1" and "eta_V_corrected".
    """
    stem = split_unit(heading)[0]
    words = re.split(r"[\s_,;()\[\]]+", stem)
    inner_words = [
        word
        for before, word in pairwise(words)
        if not before.replace(".", "").isdigit()
        and (PLAINLY_UNIT.fullmatch(word) or word in ("V", "K"))
    ]
    texts = [*BRACKETED.findall(heading), *(rest for _, rest in splits(stem)), *inner_words]
    return [with_slashes(text.strip()) for text in texts]
