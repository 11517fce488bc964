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


class ReplayInstrument(Instrument):
    @dataclass(frozen=True)
    class Options:
        file: str | None = None  # by default, the file of a table space

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        name = options.file or getattr(lab.spec.space, "file", None)
        if not name:
            raise SpecError("the replay instrument needs a file of results to look up.")
        self._path = lab.folder / name

    @cached_property
    def _answers(self) -> dict[Candidate, dict[str, list[float]]]:
        answers: dict[Candidate, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for entry in Source.of(self._path).whole_results(self.lab.spec, self.lab.space):
            for _, (name, value, qualifier, *_) in entry.measurements:
                if value is not None and qualifier == EXACT:
                    answers[entry.candidate()][name].append(value)
        return answers

    def collect(self, order: Order, jobs: Jobs) -> Outcome:
        if not (found := self._answers.get(order.candidate)):
            return Outcome(failure=f"{self._path.name} has no result for this candidate")
        objectives = self.lab.spec.objectives
        return Outcome({name: objectives[name].reduced(values) for name, values in found.items()})
