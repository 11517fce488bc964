"""Take the support, and whatever else is not an input, out of a catalyst's name."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache

from catloop.chemistry.grammar import NUMBER, parse_formula, tidied

_BEFORE_SUPPORT = re.compile(r"@|(?<!\d)/|/(?!\d)| (?:supported )?on ")  # 1/3 is a fraction
_POLYMORPH = r"(?:(?:[α-ω]|alpha|beta|gamma|delta|theta)[- ]?)?"
_BETWEEN = r"[ \-+_,;/@]"
_AMOUNT = re.compile(rf"(?:^|[ (/:=]){NUMBER}(?:$|[ )/:])|%")  # but not the 5 of ZSM-5


@lru_cache(maxsize=64)
def _any_of(leave_out: tuple[str, ...]) -> str:
    """A pattern for any one of the names, with or without a prefix such as γ-."""
    names = sorted({tidied(name) for name in leave_out} - {""}, key=len, reverse=True)
    spelt = "|".join(map(re.escape, names)) or "(?!)"
    return f"{_POLYMORPH}(?:{spelt})"


@lru_cache(maxsize=64)
def _listed_support(leave_out: tuple[str, ...]) -> re.Pattern[str]:
    name = _any_of(leave_out)
    return re.compile(
        rf" ?(?:[/@]| (?:supported )?on ) ?{name}(?:{_BETWEEN}+{name})*$", re.IGNORECASE
    )


@lru_cache(maxsize=64)
def _listed_part(leave_out: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?:^|{_BETWEEN}){_any_of(leave_out)}(?=$|{_BETWEEN})")


def without_stated_support(name: str, supports: Iterable[str]) -> str:
    """Drop the support from a name if it is one of these, which its row gives in other cells."""
    if start := _BEFORE_SUPPORT.search(name):
        support = tidied(name[start.end() :]).casefold()
        if support and any(tidied(other).casefold() == support for other in supports):
            return name[: start.start()].rstrip()
    return name


def may_be_left_out(text: str, components: Collection[str]) -> bool:
    """Say whether a part of a name holds neither one of the components nor an amount."""
    if _AMOUNT.search(text):
        return False
    for word in re.split(rf"{_BETWEEN}|:", text):
        with suppress(ValueError):
            if word in components or any(x in components for x, _ in parse_formula(word)):
                return False
    return True


def without_support(text: str, leave_out: tuple[str, ...], components: Collection[str]) -> str:
    """Drop the support of a tidied name, and its other parts that `leave_out` lists.

    A support that is not listed is refused, since Pt/Ni may as well be an alloy.
    """
    active = _listed_support(leave_out).sub("", text)
    core, is_coated, shell = active.partition("@")
    if is_coated and re.fullmatch(_any_of(leave_out), core.strip()):  # SiO2@Ni
        active = shell
    if start := _BEFORE_SUPPORT.search(active):
        support = active[start.end() :].strip()
        if not may_be_left_out(support, components):
            raise ValueError(
                f'"{text}" names a support, or more of the composition: "{support}" holds amounts '
                "or elements of the space. Join the elements with a hyphen or give their amounts, "
                'as in Cu0.6Zn0.3Zr0.1. What is only a support goes in a "support" column too.'
            )
        raise ValueError(
            f'"{text}" names a support. List "{support}" under [results] leave_out. If it is part '
            "of the composition, join it with a hyphen."
        )
    return _listed_part(leave_out).sub("", active).strip(" -")
