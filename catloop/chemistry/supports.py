"""Take the support, and whatever else is not an input, out of a catalyst's name."""

import re
from functools import lru_cache

from catloop.chemistry.grammar import tidied

_BEFORE_SUPPORT = re.compile(r"@|(?<!\d)/|/(?!\d)| (?:supported )?on ")  # 1/3 is a fraction
_POLYMORPH = r"(?:(?:[α-ω]|alpha|beta|gamma|delta|theta)[- ]?)?"
_BETWEEN = r"[ \-+_,;/@]"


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


def without_support(text: str, leave_out: tuple[str, ...]) -> str:
    """Drop the support of a tidied name, and its other parts that `leave_out` lists.

    A support that is not listed is refused, since Pt/Ni may as well be an alloy.
    """
    active = _listed_support(leave_out).sub("", text)
    core, is_coated, shell = active.partition("@")
    if is_coated and re.fullmatch(_any_of(leave_out), core.strip()):  # SiO2@Ni
        active = shell
    if start := _BEFORE_SUPPORT.search(active):
        support = active[start.end() :].strip()
        raise ValueError(
            f'"{text}" names a support. List "{support}" under [results] leave_out. If it is part '
            "of the composition, join it with a hyphen."
        )
    return _listed_part(leave_out).sub("", active).strip(" -")
