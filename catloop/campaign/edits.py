"""Compare an edit of campaign.toml with the record, and refuse one that would change its meaning.

An edit that passes needs no more work: the store shows its record in the new names and units.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from catloop.canonical import Level, spelled
from catloop.chemistry.units import Conversion, UnitError, conversion
from catloop.errors import SpecError, shortened
from catloop.spaces.space import Space
from catloop.spec import FILE_NAME, Spec
from catloop.store.lineage import Lineage, Quantity
from catloop.store.queries import Queries, RecordedInputs, RecordedProperty
from catloop.store.terms import Declaration, Terms
from catloop.store.translation import Translation

START_ANOTHER = (
    "start a campaign in a new folder, and ingest there what `catloop export` gives here"
)


def terms_of(spec: Spec, space: Space) -> Terms:
    """Return the names and units that these settings give to results."""
    conditions = {}
    if not space.schema.has_structures:  # whose conditions only label a structure
        for name, condition in space.schema.conditions.items():
            given = spec.space.conditions.get(name)
            is_number = not isinstance(condition.decode(condition.codes[0]), str)
            conditions[name] = Declaration(
                unit=condition.unit,
                was=given.was if given else None,
                is_number=is_number,
                in_table=given is None,
                offered=sorted(condition.codes.tolist()) if is_number else (),
            )
    objectives = {name: Declaration(each.unit, each.was) for name, each in spec.objectives.items()}
    slot_amount = getattr(spec.space, "amount", None)
    return Terms(objectives, conditions, spec.space.kind, spec.space.basis or "", slot_amount)


@dataclass(frozen=True)
class Edit:
    """The change from the last settings on record to those that `record` is being read under.

    `uses_sheets` says that results come back from people, and not from the instrument itself.
    """

    record: Queries
    uses_sheets: bool

    def check(self) -> None:
        """Raise a SpecError that lists all that the edit would spoil, with the ways forward."""
        if not self._before.versions or self._old == self._new:
            return
        if problems := list(dict.fromkeys(self._problems())):
            heading = f"{FILE_NAME} no longer fits the recorded results. Nothing was changed."
            raise SpecError("\n".join([heading, *problems]))

    @property
    def renames_something(self) -> bool:
        """Whether a `was` takes effect that is not on record yet."""
        return bool(
            self._before.objectives.renames(self._new.objectives)
            or self._before.conditions.renames(self._new.conditions)
        )

    @cached_property
    def _before(self) -> Translation:
        return self.record.recorded_terms()

    @cached_property
    def _after(self) -> Translation:
        return self._before.then(self._new)

    @property
    def _old(self) -> Terms:
        return self._before.versions[max(self._before.versions)]

    @property
    def _new(self) -> Terms:
        return self.record.terms

    @cached_property
    def _measured(self) -> list[RecordedProperty]:
        return self.record.recorded_properties()

    @cached_property
    def _made(self) -> list[RecordedInputs]:
        return self.record.recorded_inputs()

    @cached_property
    def _cycles_out(self) -> list[int]:
        return self.record.running_cycles()

    def _problems(self) -> Iterator[str]:
        if not self._made:
            return
        if self._old.kind != self._new.kind:
            yield (
                f'[space] kind was "{self._old.kind}" and is now "{self._new.kind}". Put it back. '
                f"For the new kind, {START_ANOTHER}."
            )
            return
        yield from self._composition_problems()
        objectives = {(each.settings_id, each.name) for each in self._measured}
        if self._cycles_out:  # results are on their way for all of them
            objectives |= {(max(self._before.versions), name) for name in self._old.objectives}
        conditions = {
            (each.settings_id, name) for each in self._made for name in each.candidate.conditions
        }
        before, after = self._before, self._after
        yield from self._followed(
            "objective", before.objectives, after.objectives, self._new.objectives, objectives
        )
        yield from self._followed(
            "condition", before.conditions, after.conditions, self._new.conditions, conditions
        )
        yield from self._dropped_condition_problems()
        yield from self._answers_as_inputs()

    def _composition_problems(self) -> Iterator[str]:
        old, new = self._old, self._new
        if old.basis and old.basis != new.basis:
            yield (
                f'[space] basis: the recorded amounts are in {old.basis}. Put "{old.basis}" back. '
                f"For another basis, {START_ANOTHER}, with [results] basis set to the old one."
            )
        if old.slot_amount != new.slot_amount and self.uses_sheets and self._cycles_out:
            yield (
                f"[space] amount cannot change while batch {self._cycles_out[0]} is out, since a "
                f"name such as Ni-Fe would mean another sample. Put {old.slot_amount:g} back, "
                "ingest that batch's results, and then edit again."
            )

    def _followed(
        self,
        noun: str,
        before: Lineage,
        after: Lineage,
        declarations: Mapping[str, Declaration],
        recorded: set[tuple[int, str]],
    ) -> Iterator[str]:
        """Follow each objective, or condition, that results were `recorded` for."""
        fates: dict[Quantity, Quantity] = {}
        for key in sorted(recorded):
            old, new = before.quantity(*key), after.quantity(*key)
            if old and new:
                fates[old] = new
        renames = before.renames(declarations)
        if misuses := list(_misuses_of_was(noun, before, declarations, renames, fates)):
            yield from misuses
            return
        appeared = [x for x in declarations if x not in before.known and x not in renames]
        for old, new in fates.items():
            if after.declared.get(new.name) is new:
                yield from self._changes(noun, old, new)
            elif appeared and before.declared.get(old.name) is old:
                yield _rename_without_was(noun, old, appeared)

    def _changes(self, noun: str, old: Quantity, new: Quantity) -> Iterator[str]:
        subject = f'The {noun} "{new.name}"'
        old_unit, new_unit = old.latest.unit, new.latest.unit
        if old.latest.is_number != new.latest.is_number:
            held = "numbers" if old.latest.is_number else "names"
            yield (
                f"{subject} is recorded as {held}. Give it only {held} again, or {START_ANOTHER}."
            )
            return
        if old_unit and not new_unit:
            yield f'{subject} is recorded in {old_unit}. Give it unit = "{old_unit}" again.'
            return
        try:
            is_converted = bool(old_unit) and conversion(old_unit, new_unit) != Conversion()
        except UnitError as error:
            yield (
                f'{subject} is recorded in {old_unit}, and {error} Put "{old_unit}" back. Another '
                f"quantity needs another {noun}, added beside this one."
            )
            return
        if is_converted and self._instrument_gives_results:
            yield (
                f"{subject} is in {old_unit}, and the instrument would go on working in that unit. "
                f'Put "{old_unit}" back.'
            )
        elif (is_converted or old.name != new.name) and self.uses_sheets and self._cycles_out:
            printed = f'"{old.name}"' + (f" in {old_unit}" if old_unit else "")
            yield (
                f"{subject} cannot change while batch {self._cycles_out[0]} is out on sheets that "
                f"give {printed}. Undo the edit, ingest that batch's results (or fail or recall "
                "what is left of it), and then edit again."
            )

    @property
    def _instrument_gives_results(self) -> bool:
        return not self.uses_sheets and (
            bool(self._cycles_out) or any(each.by_instrument for each in self._measured)
        )

    def _answers_as_inputs(self) -> Iterator[str]:
        """A table space passes over its objectives' columns only while they have those names."""
        for name in self._old.objectives.keys() - self._new.objectives.keys():
            for column, declaration in self._new.conditions.items():
                is_new = declaration.in_table and column not in self._old.conditions
                if is_new and re.match(rf"{re.escape(name)}(?!\w)", column, re.IGNORECASE):
                    yield (
                        f'The table\'s column "{column}" holds results, and would now be an input. '
                        "Give it the objective's new name, or list it under [space] ignore."
                    )

    def _dropped_condition_problems(self) -> Iterator[str]:
        """A condition may go if the results never differed in it.

        So may a table's column, such as one of labels, if no two candidates become one without it.
        """
        last = max(self._before.versions)
        dropped = [x for x in self._old.conditions if self._after.condition(last, x).name is None]
        if not dropped:
            return
        values: dict[str, set[Level]] = defaultdict(set)
        old_candidates, new_candidates = set(), set()
        for settings_id, recorded in self._made:
            candidate = self._before.candidate(settings_id, recorded)
            old_candidates.add(candidate)
            new_candidates.add(self._after.candidate(settings_id, recorded))
            for name, level in candidate.conditions.items():
                values[name].add(level)
        for name in dropped:
            if len(values[name]) < 2:
                continue
            listed = shortened(sorted(map(spelled, values[name])), 4)
            if not self._old.conditions[name].in_table:
                yield (
                    f'The condition "{name}" is gone, but results were recorded at {listed}, and '
                    "would pass for replicates. Keep it. To stop varying it, give it one value."
                )
            elif len(new_candidates) < len(old_candidates):
                yield (
                    f'The table\'s column "{name}" is no longer an input, but some results differ '
                    f"only in it, and would pass for replicates. Keep it, or {START_ANOTHER}."
                )


def _misuses_of_was(
    noun: str,
    before: Lineage,
    declarations: Mapping[str, Declaration],
    renames: Mapping[str, Quantity],
    with_results: Mapping[Quantity, Quantity],
) -> Iterator[str]:
    for name, former in renames.items():
        subject = f'The {noun} "{name}" has was = "{declarations[name].was}"'
        own = before.known.get(name, former)
        has_own_results = own is not former and own.name == name and own in with_results
        is_still_declared = former.name != name and former.name in declarations
        if is_still_declared or list(renames.values()).count(former) > 1:
            yield (
                f"{subject}, but another {noun} claims those results too. Rename one {noun} at a "
                "time, and use a name again only after a step."
            )
        elif has_own_results and own.was_declared_beside(former):
            yield f'{subject}, but "{name}" has results of its own. Choose a name not used before.'


def _rename_without_was(noun: str, old: Quantity, appeared: list[str]) -> str:
    gone = f'The {noun} "{old.name}" has results and is gone, while "{appeared[0]}" is new.'
    if old.latest.in_table:
        return f"{gone} Give the table's column its old heading again, or {START_ANOTHER}."
    return (
        f'{gone} If it was renamed, give the new one was = "{old.name}". If they are different '
        f'things, add "{appeared[0]}" beside it, run `catloop step`, and only then remove it.'
    )
