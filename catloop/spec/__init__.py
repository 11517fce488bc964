"""campaign.toml as frozen, validated objects."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from catloop.errors import SpecError, suggestion
from catloop.spec.campaign import Spec
from catloop.spec.results import ResultsSpec

__all__ = ["FILE_NAME", "Spec", "explain", "load_spec", "read_toml", "with_mapping"]

FILE_NAME = "campaign.toml"
_SPACE_KINDS = ("combinations", "mixtures", "table", "structures", "substitutions", "adsorption")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise a SpecError that names it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SpecError(f"{path}: save this file as UTF-8.") from None
    except OSError as error:
        raise SpecError(f"{path}: cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SpecError(f"{path}: is not valid TOML: {error}") from None


def load_spec(folder: Path) -> Spec:
    """Read and check the campaign.toml in a folder."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise SpecError(f"There is no {FILE_NAME} in {folder}. `catloop init` writes one.")
    try:
        return Spec.model_validate(read_toml(path))
    except ValidationError as error:
        raise explain(error) from None


def with_mapping(spec: Spec, mapping: Mapping[str, Any]) -> Spec:
    """The settings with these keys of [results] replaced."""
    try:
        results = ResultsSpec.model_validate(
            spec.results.model_dump(exclude_unset=True) | dict(mapping)
        )
    except ValidationError as error:
        raise explain(error, source="the mapping") from None
    return spec.model_copy(update={"results": results})


def explain(error: ValidationError, within: str = "", source: str = FILE_NAME) -> SpecError:
    """Turn pydantic's error into one line for each wrong key. `within` is the keys' table."""
    lines = []
    for problem in error.errors():
        place = [str(part) for part in problem["loc"]]
        if place[:1] == ["space"] and place[1:2] and place[1] in _SPACE_KINDS:
            del place[1]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = "is required."
        elif problem["type"].startswith("union_tag"):
            hint = suggestion(problem["ctx"].get("tag", ""), _SPACE_KINDS)
            message = f"kind must be one of {', '.join(_SPACE_KINDS)}.{hint}"
        lines.append(
            ": ".join(filter(None, [source, ".".join(filter(None, [within, *place])), message]))
        )
    return SpecError("\n".join(lines))
