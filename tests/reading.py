"""Read results without a campaign around them, which takes a thousandth of the time."""

import io
from pathlib import Path

import openpyxl

from catloop.results.files import Source
from catloop.spaces.kinds import build_space
from catloop.spec import Spec

METALS = ["Ni", "Fe", "Co", "Cu", "Mn"]
SLOTS = {"kind": "combinations", "elements": METALS, "slots": 2}
MIXTURES = {"kind": "mixtures", "elements": METALS}


def settings(space=SLOTS, unit="", objectives=None, conditions=None, folder=Path(), **mapping):
    """Return a spec and its space. The one objective is y, in `unit`."""
    spec = Spec.model_validate(
        {
            "objectives": objectives or {"y": {"goal": "max", "unit": unit}},
            "space": space | {"conditions": conditions or {}},
            "results": mapping,
        }
    )
    return spec, build_space(spec, folder)


def source(given, name="results.csv"):
    if isinstance(given, str):
        given = given.encode()
    return Source(name, given) if isinstance(given, bytes) else Source.of(given)


def findings(given, name="results.csv", **options):
    """Read text, bytes, a path or a DataFrame."""
    return source(given, name).results(*settings(**options))


def read(given, **options):
    """Write each entry as "Ni1 Fe1: 12". There must be no problem."""
    found = findings(given, **options)
    assert found.problems == []
    return [
        f"{entry.sample_id or entry.position or entry.candidate()}: "
        + (entry.failure or " ".join(str(value) for _, value in entry.measurements))
        for entry in found.entries
    ]


def problems(given, **options):
    return "\n".join(map(str, findings(given, **options).problems))


def workbook(change=lambda book: None, **rows_by_sheet):
    """Return an .xlsx file's bytes, after `change` has had its way with the workbook."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in rows_by_sheet.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
