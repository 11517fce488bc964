"""The whole of campaign.toml."""

import json
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from catloop.errors import suggestion
from catloop.spec.objectives import Objective
from catloop.spec.results import ResultsSpec
from catloop.spec.section import OpenSection, Section
from catloop.spec.space import SpaceSpec

MAX_BATCH = 2_000


class AgentSpec(OpenSection):
    """[agent]: the model and the selection rule. Other keys are their options."""

    model: str = "auto"
    select: str = "auto"
    threshold: float | None = None
    objectives: dict[str, dict[str, Any]] = {}  # an objective's own model and options
    scan_limit: int = Field(200_000, ge=1_000)


class BatchSpec(Section):
    """[batch]: what a batch holds, who approves it and when the next is proposed."""

    size: int = Field(20, ge=1, le=MAX_BATCH)
    retests: NonNegativeInt = 0
    confirmations: NonNegativeInt = 0
    replicates: NonNegativeInt = 0
    references: tuple[dict[str, float | str], ...] = ()
    shared: tuple[str, ...] = ()
    approval: Literal["manual", "auto"] = "manual"
    auto_limit: PositiveInt | None = None
    propose_at: NonNegativeInt = 0  # samples still running, at most
    overdue_days: PositiveFloat = 14

    @model_validator(mode="after")
    def _room_for_new_candidates(self) -> Self:
        if self.retests + self.confirmations + self.replicates + len(self.references) >= self.size:
            raise ValueError(
                "size includes the retests, confirmations, replicates and references, "
                "so it must be larger than their sum."
            )
        return self


class InstrumentSpec(OpenSection):
    """[instrument]: what makes and measures the samples. Other keys are its options."""

    kind: str = "plate"
    accept_ingested: bool = False  # whether ingested values may join those that it computes


class ScheduleSpec(Section):
    """[schedule]: when a served campaign takes a step."""

    cron: str = "*/10 * * * *"
    timezone: str | None = None  # by default, that of the machine


class NotifySpec(Section):
    """[notify]: where a served campaign sends its notices."""

    blocks: tuple[str, ...] = ()  # Prefect's notification blocks, each as type/name


class StopSpec(Section):
    """[stop]: the campaign ends when any one of these is reached."""

    cycles: PositiveInt | None = None
    experiments: PositiveInt | None = None
    target: float | None = None
    patience: PositiveInt | None = None


class StoreSpec(Section):
    """[store]: the database, if it is not the SQLite file in the campaign's folder."""

    url: str | None = Field(None, repr=False)  # may hold a password


class ComputeSpec(Section):
    """[compute]: other machines to retrain on."""

    dask: str | None = None  # a scheduler's address
    work_pool: str | None = None  # of Prefect, for retraining under `serve`


class Spec(Section):
    """A campaign's settings, one field for each table of campaign.toml."""

    seed: int = Field(0, ge=0, lt=2**32)
    objectives: dict[str, Objective] = Field(min_length=1, max_length=20)
    space: SpaceSpec
    agent: AgentSpec = Field(default_factory=AgentSpec)
    batch: BatchSpec = Field(default_factory=BatchSpec)
    instrument: InstrumentSpec = Field(default_factory=InstrumentSpec)
    results: ResultsSpec = Field(default_factory=ResultsSpec)
    schedule: ScheduleSpec = Field(default_factory=ScheduleSpec)
    notify: NotifySpec = Field(default_factory=NotifySpec)
    stop: StopSpec = Field(default_factory=StopSpec)
    compute: ComputeSpec = Field(default_factory=ComputeSpec)
    store: StoreSpec = Field(default_factory=StoreSpec)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if all(objective.goal is None for objective in self.objectives.values()):
            raise ValueError("at least one objective needs a goal; limits alone rank nothing.")
        if (grid := self.results.grid) and grid not in self.objectives:
            hint = suggestion(grid, self.objectives)
            raise ValueError(f'results.grid: "{grid}" is not an objective.{hint}')
        return self

    @property
    def lead(self) -> str:
        """The first objective with a goal: thresholds, targets and retests refer to it."""
        return next(name for name, each in self.objectives.items() if each.goal is not None)

    def recorded(self) -> dict[str, Any]:
        """The settings as the user gave them, without the store's address."""
        return dict(json.loads(self.model_dump_json(exclude={"store"}, exclude_unset=True)))
