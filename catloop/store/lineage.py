"""Follow each objective or condition through its renames and its changes of unit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from catloop.chemistry.units import Conversion, UnitError, conversion
from catloop.store.terms import Declaration


@dataclass(eq=False)
class Quantity:
    """One objective or condition, whatever it was called. `name` is the last that it had."""

    name: str
    declarations: dict[int, Declaration] = field(default_factory=dict)  # by settings ID

    @property
    def latest(self) -> Declaration:
        """How it was last declared."""
        return self.declarations[max(self.declarations)]

    def conversion_from(self, settings_id: int) -> Conversion:
        """Return what turns a value recorded under those settings into the latest unit.

        A value without a unit takes the next that was declared. So does one whose unit cannot be
        converted, since release 0.1.0 let any unit replace another.
        """
        wanted = self.latest.unit
        for declared_in, declaration in sorted(self.declarations.items()):
            if declared_in >= settings_id and declaration.unit and wanted:
                with suppress(UnitError):
                    return conversion(declaration.unit, wanted)
        return Conversion()

    def was_declared_beside(self, other: "Quantity") -> bool:
        """Say whether some settings held both, which shows that they are different things."""
        return bool(self.declarations.keys() & other.declarations.keys())


class Lineage:
    """Which quantity each name stood for, in each version of the settings.

    `versions` holds the objectives, or the conditions, by settings ID and the oldest first.
    `declared` holds the quantities of the last version, by name.
    """

    def __init__(self, versions: Mapping[int, Mapping[str, Declaration]]) -> None:
        self.declared: dict[str, Quantity] = {}
        self.known: dict[str, Quantity] = {}  # by every name that was ever used
        self._known_in: dict[int, dict[str, Quantity]] = {}
        for settings_id, declarations in versions.items():
            self._follow(settings_id, declarations)

    def quantity(self, settings_id: int, name: str) -> Quantity | None:
        """Return what a name recorded under those settings stands for; None if never declared."""
        for known_in, known in self._known_in.items():
            if known_in >= settings_id and name in known:
                return known[name]
        return None

    def renames(self, declarations: Mapping[str, Declaration]) -> dict[str, Quantity]:
        """Return, by its new name, each quantity that a `was` of the next version would rename."""
        found = {}
        for name, declaration in declarations.items():
            former, own = self.known.get(declaration.was or ""), self.declared.get(name)
            has_been_applied = own is not None and own.latest.was == declaration.was
            if former is not None and former is not own and not has_been_applied:
                found[name] = former
        return found

    def _follow(self, settings_id: int, declarations: Mapping[str, Declaration]) -> None:
        found = self.renames(declarations)
        for name, former in found.items():
            self._join(self.known.get(name), former)
        # A quantity stays with its last name. Failing that, it goes back to an earlier one.
        for name in sorted(declarations, key=lambda name: not self._is_last_name(name)):
            if name not in found:
                own = self.known.get(name)
                found[name] = Quantity(name) if own is None or own in found.values() else own
        for name, quantity in found.items():
            quantity.name = name
            quantity.declarations[settings_id] = declarations[name]
        self.declared = found
        self.known = self.known | found
        self._known_in[settings_id] = self.known

    def _is_last_name(self, name: str) -> bool:
        return name in self.known and self.known[name].name == name

    def _join(self, own: Quantity | None, former: Quantity) -> None:
        """Where `was` comes only after the rename, the results under both names are one set."""
        if own is None or own.was_declared_beside(former):
            return
        former.declarations |= own.declarations
        for known in self._known_in.values():
            known.update({name: former for name, each in known.items() if each is own})
