"""Commented campaigns to start from, one a folder."""

import shutil
from pathlib import Path

from catloop.errors import SpecError, StateError, suggestion

_HOME = Path(__file__).parent


def names() -> list[str]:
    """Return the templates' names, sorted."""
    return sorted(path.parent.name for path in _HOME.glob("*/campaign.toml"))


def files_of(name: str) -> list[Path]:
    """Return a template's files, or raise a SpecError that lists the known ones."""
    if name not in names():
        raise SpecError(
            f'There is no template "{name}".{suggestion(name, names())} Known: '
            f"{', '.join(names())}."
        )
    return sorted((_HOME / name).iterdir())


def write(name: str, folder: Path) -> list[Path]:
    """Copy a template into a folder, overwriting nothing, and return the new files."""
    sources = files_of(name)
    for source in sources:
        if (folder / source.name).exists():
            raise StateError(f"{folder / source.name} exists already, and is left as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copyfile(source, folder / source.name)) for source in sources]
