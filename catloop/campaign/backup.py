"""Copy a campaign to a folder that opens as a campaign of its own."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from catloop.atomistic.files import structure_files
from catloop.campaign.setup import INBOX, Setup
from catloop.chemistry.materials_project import CACHE
from catloop.errors import StateError
from catloop.instruments.capabilities import OUTBOX
from catloop.spec import FILE_NAME


def backup(setup: Setup, target: Path) -> None:
    """The copy appears whole or not at all. It keeps its record in SQLite, whatever the source."""
    import tomlkit

    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise StateError(f"{target} exists already. A backup never overwrites anything.")
    if any(target.is_relative_to(setup.folder / name) for name in (INBOX, OUTBOX)):
        raise StateError(f"A backup cannot go inside {INBOX}/ or {OUTBOX}/.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        copy = Path(scratch, "campaign")
        copy.mkdir()
        setup.store.copy_to(copy)
        for name in (INBOX, OUTBOX):
            shutil.copytree(setup.folder / name, copy / name)
        settings = tomlkit.parse((setup.folder / FILE_NAME).read_text(encoding="utf-8-sig"))
        settings.pop("store", None)
        for cache in setup.folder.glob(CACHE):
            shutil.copy2(cache, copy)
        renamed = {}
        for number, (name, path) in enumerate(setup.files_named_in(*setup.options).items()):
            inside = not Path(name).is_absolute() and ".." not in Path(name).parts
            renamed[name] = name if inside else f"files/{number}-{path.name}"
            (copy / renamed[name]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy / renamed[name])
        named = getattr(setup.spec.space, "file", None)
        if named and (setup.folder / named).is_dir():
            renamed[named] = "structures"
            for path in structure_files(setup.folder / named):
                place = copy / "structures" / path.relative_to(setup.folder / named)
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, place)
        _rename(settings, renamed)
        (copy / FILE_NAME).write_text(tomlkit.dumps(settings), encoding="utf-8")
        if target.exists():
            target.rmdir()
        copy.rename(target)


def _rename(table: dict[str, Any], renamed: dict[str, str]) -> None:
    for key, value in list(table.items()):
        if isinstance(value, dict):
            _rename(value, renamed)
        elif isinstance(value, str) and renamed.get(value, value) != value:
            table[key] = renamed[value]
