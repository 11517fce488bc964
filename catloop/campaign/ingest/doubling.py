"""Catch the ways in which one result could come to be recorded for two samples.

Each check looks at the verdicts of a whole file, and changes those that it doubts.
`--changed replicate` is the user's word that the values are separate results.
"""

from collections import defaultdict

import numpy as np

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import slot_of
from catloop.campaign.ingest.inputs import far_from_plan
from catloop.campaign.ingest.origins import Changed
from catloop.campaign.ingest.value_index import agrees
from catloop.campaign.ingest.verdicts import Kind, Verdict
from catloop.errors import Problem
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample
from catloop.store.states import Role, Status

WEIGHED_WITHIN = 0.05  # of the plan: inputs so near are those of the planned sample
ROUNDED_WITHIN = 0.005  # of a condition, or of a composition's total
ROWS_CHECKED = 40  # for a rounded copy, which shows in the first rows
MOST_TWINS = 40  # samples with one value that a row is compared with, so that time stays linear
MOST_DIFFERENT = 1  # input, in a row that is a waiting sample with a slip of the pen


def refuse_doubles(
    history: History, verdicts: list[Verdict], changed: Changed | None
) -> list[Problem]:
    """Apply every check to the verdicts, and return what is wrong with the file as a whole."""
    if changed == Changed.REPLICATE:
        return []
    if changed == Changed.CORRECTION:
        _refuse_appended_corrections(history, verdicts)
    _refuse_lookalikes(history, verdicts)
    _refuse_second_copies(history, verdicts)
    _refuse_other_digits(history, verdicts)
    problem = _rounded_copy(history, verdicts)
    return [problem] if problem else []


def _refuse_lookalikes(history: History, verdicts: list[Verdict]) -> None:
    """Refuse rows that would be samples of their own, but look like a sample that is left waiting.

    That sample's result would come again later, with its ID.
    """
    earlier_results = [verdict for verdict in verdicts if verdict.sample is None]
    answered = {x.sample.id for x in verdicts if x.sample and x.sample.status == Status.RUNNING}
    is_batch_result = len(answered) >= len(earlier_results)
    if not (is_batch_result or len(verdicts) == 1):
        return
    waiting = [sample for sample in history.running if sample.id not in answered]
    for verdict in earlier_results:
        given = verdict.entry.candidate()
        for sample in waiting:
            planned = history.made(sample)
            if _is_as_weighed(given, planned) or (is_batch_result and _has_a_slip(given, planned)):
                verdict.refuse(
                    f"{history.show(given)} is no running sample, but is much like "
                    f"{history.snapshot.name(sample)}, {history.show(planned)}, which still waits. "
                    "Give the row its sample_id, or pass --changed replicate if it is a sample of "
                    "its own."
                )
                break


def _refuse_second_copies(history: History, verdicts: list[Verdict]) -> None:
    """Refuse a sample's first result if it came without its ID before, as an earlier result."""
    first_results = [
        (verdict, sample)
        for verdict in verdicts
        if (sample := verdict.sample) and sample.role == Role.NEW and not sample.history
    ]
    if not first_results:
        return
    earlier: dict[str, list[Sample]] = defaultdict(list)
    for sample in history.snapshot.by_cycle[None]:
        if sample.status == Status.MEASURED:
            earlier[sample.actual_id].append(sample)
    for verdict, sample in first_results:
        for twin in earlier[verdict.made.id if verdict.made else sample.actual_id]:
            if any(each.value for _, each in verdict.added) and agrees(verdict.entry, twin):
                name = history.snapshot.name(twin)
                verdict.refuse(
                    f"the same candidate and result were recorded as {name}, from a row with no "
                    f"sample_id. If that was this sample, retract {name} first. Otherwise pass "
                    "--changed replicate."
                )
                break


def _refuse_other_digits(history: History, verdicts: list[Verdict]) -> None:
    """Refuse a new row with a recorded sample's values, and its amounts to other digits."""
    earlier_results = [verdict for verdict in verdicts if verdict.sample is None and verdict.added]
    if not earlier_results:
        return
    claimed = {verdict.sample.id for verdict in verdicts if verdict.sample}
    by_value: dict[float | None, list[Sample]] = defaultdict(list)
    for sample in history.snapshot.samples.values():
        for stored in sample.history:
            if stored.measurement.value and sample.id not in claimed:  # zeros recur by chance
                by_value[stored.measurement.value].append(sample)
    for verdict in earlier_results:
        _, first = verdict.added[0]
        for twin in by_value.get(first.value, [])[:MOST_TWINS]:
            is_alike = _differs_only_in_digits(verdict.entry.candidate(), history.made(twin))
            if is_alike and agrees(verdict.entry, twin):
                verdict.refuse(
                    f"{history.snapshot.name(twin)} has the same result, and the same inputs to "
                    "other digits. Give the row that sample_id, or pass --changed replicate."
                )
                break


def _refuse_appended_corrections(history: History, verdicts: list[Verdict]) -> None:
    """Refuse further values of a known sample, in a correction that would correct nothing."""
    if any(verdict.kind in (Kind.CORRECTION, Kind.CONFLICT) for verdict in verdicts):
        return
    known = {x.sample.actual_id: x.sample for x in verdicts if x.sample and x.repeated}
    for verdict in verdicts:
        sample = verdict.sample or known.get(verdict.entry.candidate().id)
        given = {slot_of(measurement) for _, measurement in verdict.added}
        if sample and given.intersection(map(slot_of, sample.measurements)):
            verdict.refuse(
                f"the file gives {history.snapshot.name(sample)} a new value beside the old one, "
                "so it corrects nothing. Overwrite the old value, or pass --changed replicate."
            )


def _differs_only_in_digits(given: Candidate, made: Candidate) -> bool:
    if given == made or made.structure or given.conditions != made.conditions:
        return False
    most = ROUNDED_WITHIN * sum(made.composition.values()) * (1 + 1e-6)
    return given.composition.keys() == made.composition.keys() and all(
        abs(amount - made.composition[name]) <= most for name, amount in given.composition.items()
    )


def _rounded_copy(history: History, verdicts: list[Verdict]) -> Problem | None:
    """Object to a file whose new rows are recorded ones with fewer digits.

    A spreadsheet saves a CSV file as it shows its cells, so the inputs no longer match exactly.
    """
    lead = history.setup.spec.lead
    rows = [
        (verdict.entry, each.value)
        for verdict in verdicts[:ROWS_CHECKED]
        for _, each in verdict.added[:1]
        if verdict.sample is None and each.value and each.property == lead
    ]
    if len(rows) < 2 or not history.measured:
        return None
    decimals = max(len(f"{value:.10f}".rstrip("0").partition(".")[2]) for _, value in rows)
    copies = []
    for entry, value in rows:
        near = np.flatnonzero(np.abs(history.values[lead] - value) <= 0.5001 * 10.0**-decimals)
        samples = (history.measured[row] for row in near)
        twins = (x for x in samples if _is_rounded(entry.candidate(), history.made(x)))
        if twin := next(twins, None):
            copies.append((entry.row, history.snapshot.name(twin)))
    if len(copies) < max(2, len(rows) / 2):
        return None
    row, name = copies[0]
    return Problem(
        f"seems to give recorded results again with fewer digits: row {row} is much like {name}. "
        "Ingest the workbook itself, or pass --changed replicate if these are other samples."
    )


def _is_rounded(given: Candidate, made: Candidate) -> bool:
    same_inputs = given.composition.keys() == made.composition.keys()
    is_other = given != made and not made.structure
    return same_inputs and is_other and far_from_plan(given, made, ROUNDED_WITHIN) is None


def _is_as_weighed(given: Candidate, planned: Candidate) -> bool:
    if planned.structure or given.composition.keys() != planned.composition.keys():
        return False
    is_set_alike = given.conditions == planned.conditions
    return is_set_alike and far_from_plan(given, planned, WEIGHED_WITHIN) is None


def _has_a_slip(given: Candidate, planned: Candidate) -> bool:
    """Say whether the two differ in one input, and have some other input in common."""
    if planned.structure:
        return False
    ours = given.composition | given.conditions
    theirs = planned.composition | planned.conditions
    names = ours.keys() | theirs.keys()
    different = [name for name in names if ours.get(name) != theirs.get(name)]
    return len(different) <= MOST_DIFFERENT < len(names)
