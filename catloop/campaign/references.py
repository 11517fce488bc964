"""The reference samples and shared conditions of [batch]."""

from collections.abc import Mapping

from catloop.canonical import Level
from catloop.errors import SpecError, suggestion
from catloop.results.compositions import Components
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
        known = Components(space.schema.components).known
        problems = [
            f'needs a value for "{x}".' for x in conditions if x not in (*given, *spec.batch.shared)
        ]
        for name, value in given.items():
            if name not in conditions and name not in known:
                problems.append(f'"{name}" is not an input.{suggestion(name, space.schema.names)}')
            elif isinstance(value, str) != bool(conditions.get(name)):
                problems.append(
                    f'"{name}" must be a {"name" if conditions.get(name) else "number"}.'
                )
            elif name not in conditions and float(value) < 0:
                problems.append(f'"{name}" cannot be negative.')
        if problems:
            raise SpecError(f"{FILE_NAME}: batch.references: {problems[0]}")


def references(spec: Spec, space: Space, shared: Mapping[str, Level]) -> list[Candidate]:
    conditions = space.schema.conditions
    return [
        Candidate.of(
            {name: float(value) for name, value in given.items() if name not in conditions},
            {name: value for name, value in given.items() if name in conditions} | dict(shared),
        )
        for given in spec.batch.references
    ]
