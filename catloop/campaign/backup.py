"""Copy a campaign to a folder that opens as a campaign of its own."""

import shutil
from collections.abc import Mapping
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
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise StateError(f"{target} exists already. A backup never overwrites anything.")
    if any(target.is_relative_to(setup.folder / name) for name in (INBOX, OUTBOX)):
        raise StateError(f"A backup cannot go inside {INBOX}/ or {OUTBOX}/.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        copy = Path(scratch, "campaign")
        copy.mkdir()
        new_paths = _copy_named_files(setup, copy)
        setup.store.copy_to(copy)
        for name in (INBOX, OUTBOX):
            shutil.copytree(setup.folder / name, copy / name, dirs_exist_ok=True)
        for cache in setup.folder.glob(CACHE):
            shutil.copy2(cache, copy)
        _copy_settings(setup, copy, new_paths)
        if target.exists():
            target.rmdir()
        copy.rename(target)


def _copy_named_files(setup: Setup, copy: Path) -> dict[str, str]:
    """Copy what the settings name. Return the new path of each that lay outside the folder."""
    named = setup.files_named_in(*setup.options)
    structures = getattr(setup.spec.space, "file", None)
    if structures and (setup.folder / structures).is_dir():
        named = {structures: setup.folder / structures} | named
    new_paths = {}
    for number, (name, source) in enumerate(named.items()):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            new_paths[name] = f"files/{number}-{source.resolve().name}"
        destination = copy / new_paths.get(name, name)
        for path in structure_files(source) if source.is_dir() else [source]:
            place = destination / path.relative_to(source)
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, place)
    return new_paths


def _copy_settings(setup: Setup, copy: Path, new_paths: Mapping[str, str]) -> None:
    import tomlkit

    settings = tomlkit.parse((setup.folder / FILE_NAME).read_text(encoding="utf-8-sig"))
    settings.pop("store", None)
    _replace_paths(settings, new_paths)
    (copy / FILE_NAME).write_text(tomlkit.dumps(settings), encoding="utf-8")


def _replace_paths(container: Any, new_paths: Mapping[str, str]) -> None:
    """`container` is a table or an array of the settings."""
    items = container.items() if isinstance(container, dict) else enumerate(container)
    for key, value in list(items):
        if isinstance(value, dict | list):
            _replace_paths(value, new_paths)
        elif isinstance(value, str) and value in new_paths:
            container[key] = new_paths[value]
