"""The reference samples and shared conditions of [batch]."""

from collections.abc import Mapping

from catloop.canonical import Level
from catloop.errors import SpecError, suggestion
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec import FILE_NAME, Spec


def check_batch_settings(spec: Spec, space: Space) -> None:
    conditions = space.schema.conditions
    for name in spec.batch.shared:
        if name not in conditions:
            hint = suggestion(name, conditions)
            raise SpecError(f'{FILE_NAME}: batch.shared: "{name}" is not a condition.{hint}')
    if spec.batch.references and space.schema.has_structures:
        raise SpecError(f"{FILE_NAME}: batch.references: only compositions can be references.")
    for given in spec.batch.references:
        try:
            for name, condition in conditions.items():
                if name in given:
                    condition.check(given[name])
                elif name not in spec.batch.shared:
                    raise ValueError(f'needs a value for "{name}".')
            space.schema.composition.check({x: given[x] for x in given if x not in conditions})
        except ValueError as error:
            raise SpecError(f"{FILE_NAME}: batch.references: {error}") from None


def references(spec: Spec, space: Space, shared: Mapping[str, Level]) -> list[Candidate]:
    conditions = space.schema.conditions
    return [
        Candidate.of(
            {name: float(value) for name, value in given.items() if name not in conditions},
            {name: value for name, value in given.items() if name in conditions} | dict(shared),
        )
        for given in spec.batch.references
    ]
