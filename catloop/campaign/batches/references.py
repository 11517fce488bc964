"""The reference samples and shared conditions of [batch]."""

from collections.abc import Mapping

from catloop.canonical import Level
from catloop.errors import SpecError, suggestion
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec import FILE_NAME, Spec


def check_batch_settings(spec: Spec, space: Space) -> None:
    """Raise a SpecError if [batch] names an input that the space lacks, or gives a wrong value."""
    conditions = space.schema.conditions
    for name in spec.batch.shared:
        if name not in conditions:
            hint = suggestion(name, conditions)
            raise SpecError(f'{FILE_NAME}: batch.shared: "{name}" is not a condition.{hint}')
    if spec.batch.references and space.schema.has_structures:
        raise SpecError(f"{FILE_NAME}: batch.references: only compositions can be references.")
    try:
        references(spec, space, {})
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: batch.references: {error}") from None


def references(spec: Spec, space: Space, shared: Mapping[str, Level]) -> list[Candidate]:
    """Return the references as candidates, at this batch's values of the shared conditions."""
    schema = space.schema
    found = []
    for given in spec.batch.references:
        conditions = {}
        for name, condition in schema.conditions.items():
            if name in given:
                conditions[name] = condition.check(given[name])
            elif name not in spec.batch.shared:
                raise ValueError(f'needs a value for "{name}".')
        amounts = {name: value for name, value in given.items() if name not in conditions}
        found.append(Candidate.of(schema.composition.check(amounts), conditions | dict(shared)))
    return found
