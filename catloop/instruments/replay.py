"""Look results up in a measured table that the agent cannot see."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from catloop.errors import SpecError
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Outcome
from catloop.measurement import EXACT
from catloop.results.files import Source
from catloop.spaces.candidate import Candidate
from catloop.spec.space import TableSettings
from catloop.spec.structures import FromStructures


class ReplayInstrument(Instrument):
    """Answers at once from earlier measurements, to try a campaign out. Limits are not replayed."""

    @dataclass(frozen=True)
    class Options:
        """The keys of [instrument]."""

        file: str | None = None  # by default, the space's own file

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        name = options.file
        if not name and isinstance(lab.spec.space, TableSettings | FromStructures):
            name = lab.spec.space.file
        if not name:
            raise SpecError("the replay instrument needs a file of results to look up.")
        self._path = lab.folder / name

    @cached_property
    def _answers(self) -> dict[Candidate, dict[str, list[float]]]:
        """All exact values of each candidate, by objective."""
        answers: dict[Candidate, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for entry in Source.of(self._path).whole_results(self.lab.spec, self.lab.space):
            for _row, measurement in entry.measurements:
                if measurement.value is not None and measurement.qualifier == EXACT:
                    answers[entry.candidate()][measurement.property].append(measurement.value)
        return answers

    def collect(self, order: Order, jobs: Jobs) -> Outcome:
        if not (found := self._answers.get(order.candidate)):
            return Outcome(failure=f"{self._path.name} has no result for this candidate")
        objectives = self.lab.spec.objectives
        return Outcome({name: objectives[name].reduced(values) for name, values in found.items()})
