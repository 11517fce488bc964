"""Find the values that an older version of a file gave, and that the file in hand no longer does.

A value that has moved to another row is a correction. Any other stays on record, and is named.
"""

from collections import Counter, defaultdict

from catloop.campaign.history import History
from catloop.campaign.ingest.classification import Kind, Verdict
from catloop.campaign.ingest.comparison import compare
from catloop.campaign.ingest.origins import Changed, Origins, is_distinctive
from catloop.errors import shortened
from catloop.results.entries import Entry
from catloop.store.snapshot import Sample, StoredMeasurement

OldRow = tuple[Sample, list[StoredMeasurement]]  # what one row of an older version gave
MOST_NAMED = 0.2  # of an older version; a file that lacks more is an extract, and not a mended copy


class Omissions:
    """The rows of older versions that `verdicts` neither repeat nor correct."""

    def __init__(self, history: History, origins: Origins, verdicts: list[Verdict]) -> None:
        self._history = history
        self._verdicts = verdicts
        self._rows, self._share = self._omitted_rows(origins) if origins.related else ([], 0.0)

    def settle_moves(self, changed: Changed | None) -> None:
        """Take each moved result from its old sample, or refuse it unless this is a correction."""
        if changed == Changed.REPLICATE or self._share > 0.5:
            return
        by_value: dict[float, list[OldRow]] = defaultdict(list)
        for row in self._rows:
            if first := next(filter(is_distinctive, row[1]), None):
                by_value[_key(first.measurement.value)].append(row)
        for verdict in list(self._verdicts) if by_value else []:
            rows = (row for _, each in verdict.added for row in by_value.get(_key(each.value), []))
            moved = next((row for row in rows if self._has_moved(row, verdict)), None)
            if moved and changed == Changed.CORRECTION:
                self._withdraw(moved, verdict.entry)
            elif moved:
                verdict.refuse(
                    f"an older version of this file gave this result to {self._describe(moved)}, "
                    "and this one does not. If it has moved, pass --changed correction. If both "
                    "samples gave it, pass --changed replicate."
                )

    def notes(self) -> list[str]:
        """Name what stays on record, since deleting a row withdraws nothing."""
        if not self._rows or self._share > MOST_NAMED:
            return []
        listed = shortened([self._describe(row) for row in self._rows], 3)
        return [f"Still on record, though this file no longer gives it: {listed}. See `retract`."]

    def _omitted_rows(self, origins: Origins) -> tuple[list[OldRow], float]:
        """Return the rows, and their share of all that the older versions gave."""
        covered: set[int] = set()
        for verdict in self._verdicts:
            covered.update(stored.id for stored in verdict.repeated + verdict.superseded)
        total: Counter[int | None] = Counter()
        missed: Counter[int | None] = Counter()
        rows: dict[tuple[int, int | None, int | None], OldRow] = {}
        for sample in self._history.measured:
            for stored in sample.history:
                if stored.active and stored.ingest_id in origins.related:
                    total[stored.ingest_id] += 1
                    if stored.id not in covered:
                        missed[stored.ingest_id] += 1
                        place = sample.id, stored.ingest_id, stored.source_row
                        rows.setdefault(place, (sample, []))[1].append(stored)
        # Unrelated files often share a name, so one counts only if most of it is here.
        versions = {x for x in total if x in origins.versions or 2 * missed[x] <= total[x]}
        omitted = [row for (_, ingest_id, _), row in rows.items() if ingest_id in versions]
        return omitted, sum(missed[x] for x in versions) / max(1, sum(total[x] for x in versions))

    def _has_moved(self, row: OldRow, verdict: Verdict) -> bool:
        sample, values = row
        is_elsewhere = verdict.sample is not sample and verdict.kind != Kind.CONFLICT
        return is_elsewhere and row in self._rows and not compare(verdict.added, values).left_out

    def _withdraw(self, row: OldRow, new_place: Entry) -> None:
        sample, values = row
        verdict = next((each for each in self._verdicts if each.sample is sample), None)
        if verdict is None:
            verdict = Verdict(Kind.CORRECTION, Entry(new_place.row, sheet=new_place.sheet), sample)
            self._verdicts.append(verdict)
        if verdict.kind != Kind.CONFLICT:
            verdict.kind = Kind.CORRECTION
            verdict.superseded += values
        self._rows.remove(row)

    def _describe(self, row: OldRow) -> str:
        sample, values = row
        given = [f"{each.measurement.property} = {each.measurement}" for each in values]
        return f"{self._history.snapshot.name(sample)} ({shortened(given, 2)})"


def _key(value: float | None) -> float:
    """Round a value as far as a spreadsheet may have."""
    return float(f"{value or 0:.6g}")
