"""Each sample's support, with its mass and the volume that impregnates it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from catloop.canonical import Level, spelled
from catloop.chemistry.formula import BLANK
from catloop.chemistry.grammar import tidied
from catloop.errors import SpecError, suggestion
from catloop.instruments.plate.options import UNNAMED, RecipeOptions, SupportOptions
from catloop.points import Schema

_WORD_FOR_SUPPORT = re.compile(r"(cat(alyst)?)?(support|carrier)s?(material|type|name)?")
_USUAL_SUPPORT = re.compile(
    r"Al2O3|(Si|Ti|Zr|Ce|Sn)O2|(Mg|Ca|Ba|Zn)O|(La|Y)2O3|Nb2O5|ZSM|SBA|MCM|SAPO|SSZ"
    r"|(?i:alumina|silica|titania|zirconia|ceria|magnesia|zeolite|\bcarbon\b)"
)


class Support(NamedTuple):
    """What one sample is made on. `grams` is None if none is weighed."""

    name: str
    grams: float | None
    volume_ul: float  # of each solution
    mmol_per_unit: float  # of the composition's amounts

    @property
    def is_named(self) -> bool:
        """False where the settings say nothing of a support."""
        return self.name != UNNAMED


@dataclass(frozen=True)
class Supports:
    """The supports of a campaign: one for all samples, or one for each level of `condition`."""

    options: RecipeOptions
    basis: str
    condition: str | None

    @classmethod
    def of(cls, options: RecipeOptions, schema: Schema) -> "Supports":
        """Find which condition is the support, and check that each level has what it needs."""
        supports = cls(options, schema.composition.unit, _support_condition(options, schema))
        levels = _levels(schema).get(supports.condition or "", ())
        for name in options.supports:
            if name not in levels:
                raise SpecError(
                    f'instrument.recipe.supports: "{name}" is not a level of a condition that is '
                    f"the support.{suggestion(name, levels)}"
                )
        try:
            for level in levels or [options.support]:
                supports.at(level)
        except ValueError as error:
            raise SpecError(f"instrument.recipe: {error}") from None
        return supports

    def at(self, level: Level | None) -> Support:
        """Return the support of a sample with this level of the condition, if there is one.

        Raises ValueError if the settings do not say enough about it.
        """
        if self.condition is None:
            name = self.options.support
        elif level is None:
            raise ValueError(f'"{self.condition}" is not given, so the support is not known.')
        else:
            name = spelled(level)
        own = self.options.supports.get(name, SupportOptions())
        grams = own.support_g or self.options.support_g
        volume_ul = own.volume_ul or self.options.volume_ul
        if volume_ul is None:
            raise ValueError(f"{name} needs a volume_ul.")
        is_loading = self.basis == "mmol/g"
        mmol_per_unit = grams if is_loading else self.options.total_mmol
        if mmol_per_unit is None:
            key = "support_g" if is_loading else "total_mmol"
            raise ValueError(f"amounts in {self.basis} need {key}.")
        if name.casefold() in BLANK:  # an unsupported sample
            grams = None
        return Support(name, grams, volume_ul, mmol_per_unit)


def _levels(schema: Schema) -> dict[str, tuple[str, ...]]:
    """The names that each condition can take. Numeric conditions are left out."""
    conditions = schema.conditions.values()
    return {each.name: each.named_values for each in conditions if each.named_values}


def _support_condition(options: RecipeOptions, schema: Schema) -> str | None:
    """Return the condition that is plainly the support. Refuse to guess if one only might be."""
    if options.support_condition is not None:
        name = options.support_condition
        if name and name not in schema.conditions:
            raise SpecError(
                f'instrument.recipe: support_condition "{name}" is not a condition.'
                f"{suggestion(name, schema.conditions)}"
            )
        return name or None
    levels = _levels(schema)
    named = {options.support, *options.supports}
    plain = [
        name
        for name in schema.conditions
        if name == options.support
        or _WORD_FOR_SUPPORT.fullmatch(re.sub(r"[\W_]", "", name.casefold()))
        or named.intersection(levels.get(name, ()))
    ]
    possible = [
        name
        for name, names in levels.items()
        if "support" in name.casefold() or _USUAL_SUPPORT.search(tidied(" ".join(names)))
    ]
    if len(plain) == 1:
        return plain[0]
    if plain or (possible and options.support_g):
        name = (plain or possible)[0]
        raise SpecError(
            f'instrument.recipe: the condition "{name}" may be the support. If so, set '
            f'support_condition = "{name}". If no condition is, set support_condition = "".'
        )
    return None
