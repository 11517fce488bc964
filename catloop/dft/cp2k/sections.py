"""A CP2K input as nested dictionaries, and as text."""

from collections.abc import Iterator
from typing import Any

Section = dict[str, Any]  # "_" is the section's own parameter, and a list repeats a keyword


def merge(tree: Section, changes: Section) -> None:
    """Apply a user's changes to `tree`, in any letter case. False removes a whole section."""
    for name, value in changes.items():
        key = next((known for known in tree if known.upper() == name.upper()), name)
        is_section = isinstance(tree.get(key), dict)
        if is_section and isinstance(value, dict):
            merge(tree[key], value)
        elif is_section and value is False:
            del tree[key]
        else:
            tree[key] = value


def as_word(value: Any) -> str:
    """Write one value as CP2K reads it."""
    if isinstance(value, bool):
        return "T" if value else "F"
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def _lines(tree: Section, indent: str) -> Iterator[str]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield f"{indent}&{name} {as_word(value.get('_', ''))}".rstrip()
            yield from _lines(value, indent + "  ")
            yield f"{indent}&END {name.split()[0]}"
        elif name != "_":
            repeats = value if isinstance(value, list) else [value]
            for each in repeats:
                yield indent + f"{name} {as_word(each)}".strip()


def as_text(tree: Section) -> str:
    """Write sections and keywords as an input file."""
    return "\n".join(_lines(tree, "")) + "\n"
