"""Place the rows of a sample sheet that has lost its IDs, but kept its positions and inputs."""

from collections import Counter, defaultdict

from catloop.campaign.ingest.recognition import Pair, Recogniser
from catloop.store.snapshot import Sample, Snapshot
from catloop.store.states import Status


def placed_by_position(snapshot: Snapshot, recogniser: Recogniser, cycle: int | None) -> list[Pair]:
    """Pair unplaced rows with the samples at their positions, if the file is evidently a sheet.

    An old spreadsheet has well numbers of its own. So most positions must hold just what their rows
    say, and one such row is enough only if `cycle` says which batch is meant.
    """
    entries = [entry for entry in recogniser.unplaced_entries() if entry.position]
    if not entries:
        return []
    at_position = _dispatched_samples(snapshot, cycle)
    known = [(entry, sample) for entry, sample in recogniser.pairs if entry.position]
    agreeing = [(entry, sample) for entry, sample in known if entry.position == sample.position]
    exact, others = [], []
    for entry in entries:
        candidate_id = entry.candidate().id
        there = [x for x in at_position[entry.position] if candidate_id == x.planned_id]
        free = [sample for sample in there if not recogniser.is_claimed(sample)]
        if len(free) == 1:
            exact.append((entry, free[0]))
        elif not there:
            others.append(entry)
    evidence = len(agreeing) + len(exact)
    if 2 * evidence <= len(known) + len(entries) or (evidence < 2 and cycle is None):
        return []
    cycles = {sample.cycle for _, sample in agreeing + exact}
    made_differently = [
        (entry, sample)
        for entry in others
        for sample in at_position[entry.position]
        if {sample.cycle} == cycles and not recogniser.is_claimed(sample)
    ]
    return _without_rivals(exact, made_differently)


def _dispatched_samples(snapshot: Snapshot, cycle: int | None) -> dict[str, list[Sample]]:
    found = defaultdict(list)
    for batch in snapshot.batches.values():
        if batch.dispatched_at and cycle in (None, batch.cycle):
            for sample in snapshot.by_cycle[batch.cycle]:
                if sample.status != Status.REJECTED:
                    found[sample.position].append(sample)
    return found


def _without_rivals(exact: list[Pair], made_differently: list[Pair]) -> list[Pair]:
    """A position says nothing where several rows claim it."""
    taken = {sample.id for _, sample in exact}
    pairs = exact + [pair for pair in made_differently if pair[1].id not in taken]
    claims = Counter(sample.id for _, sample in pairs)
    return [(entry, sample) for entry, sample in pairs if claims[sample.id] == 1]
