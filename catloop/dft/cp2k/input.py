"""A CP2K input as nested dictionaries, and as text."""

from collections.abc import Iterator
from typing import Any

Section = dict[str, Any]  # "_" is the section's own parameter, and a list repeats a keyword


def merge(tree: Section, changes: Section) -> None:
    for name, value in changes.items():
        key = next((x for x in tree if x.upper() == name.upper()), name)
        if isinstance(value, dict) and isinstance(tree.get(key), dict):
            merge(tree[key], value)
        elif value is False and isinstance(tree.get(key), dict):
            del tree[key]
        else:
            tree[key] = value


def as_word(value: Any) -> str:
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
            for each in value if isinstance(value, list) else [value]:
                yield indent + f"{name} {as_word(each)}".strip()


def as_text(tree: Section) -> str:
    return "\n".join(_lines(tree, "")) + "\n"
