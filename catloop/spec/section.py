"""What every table of campaign.toml has in common."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from catloop.errors import suggestion


def refuse_unknown_keys(given: Iterable[str], known: Iterable[str]) -> None:
    """Raise a ValueError for the first unknown key, with a near miss or the known ones."""
    known = list(known)
    for key in given:
        if key not in known:
            hint = suggestion(key, known) or f" Known keys: {', '.join(known) or 'none'}."
            raise ValueError(f'unknown key "{key}".{hint}')


class Section(BaseModel):
    """A frozen table of settings that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def keys(cls) -> list[str]:
        """Return the keys as the user writes them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") != "allow":
            refuse_unknown_keys(data, cls.keys())
        return data


class OpenSection(Section):
    """Its other keys belong to a plug-in, which checks them."""

    model_config = ConfigDict(extra="allow")

    @property
    def others(self) -> dict[str, Any]:
        """The keys that this table does not declare."""
        return self.model_extra or {}
