"""Find the values that an older version of a file gave, and that the file in hand no longer does.

A value that has moved is a correction, and so may be one that was deleted. Any other stays on
record, and is named.
"""

from collections import Counter, defaultdict
from functools import cached_property

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import compare
from catloop.campaign.ingest.origins import Changed, Origins, is_distinctive
from catloop.campaign.ingest.verdicts import Kind, Verdict
from catloop.errors import shortened
from catloop.results.entries import Entry
from catloop.store.snapshot import Sample, StoredMeasurement

OldRow = tuple[Sample, list[StoredMeasurement]]  # what one row of an older version gave
MOST_MISSING = 0.2  # of an older version, in a file that is not just an extract of it


class Omissions:
    """The rows of older versions that `verdicts` neither repeat nor correct."""

    def __init__(self, history: History, origins: Origins, verdicts: list[Verdict]) -> None:
        self._history = history
        self._verdicts = verdicts
        self._namesakes = origins.namesakes
        self._rows, self._share = self._omitted_rows(origins) if origins.related else ([], 0.0)

    def settle_moves(self, changed: Changed | None) -> None:
        """Take each moved result from its old sample, or refuse it unless this is a correction."""
        if changed == Changed.REPLICATE or self._share > 0.5:
            return
        by_value: dict[float, list[OldRow]] = defaultdict(list)
        for row in self._rows:
            if first := next(filter(is_distinctive, row[1]), None):
                by_value[_key(first.measurement.value)].append(row)
        if not by_value:
            return
        for verdict in list(self._verdicts):  # a copy, since a withdrawal may add one
            rows = (row for _, each in verdict.added for row in by_value.get(_key(each.value), []))
            moved = next((row for row in rows if self._has_moved(row, verdict)), None)
            if moved and changed == Changed.CORRECTION:
                self._withdraw(moved, verdict.entry)
            elif moved:
                verdict.refuse(
                    f"an older version of this file gave this result to {self._describe(moved)}, "
                    "and this one does not. If it has moved, pass --changed correction. If both "
                    "are real, pass --changed replicate."
                )

    def settle_deletions(self, changed: Changed | None) -> None:
        """Withdraw values that were deleted from samples which the file still gives.

        Only a correction that changes nothing else can mean that. Any other may be an older copy.
        """
        if changed == Changed.CORRECTION and all(x.kind == Kind.KNOWN for x in self._verdicts):
            for row in self._deleted_values():
                self._withdraw(row, self._verdicts[0].entry)

    def notes(self) -> list[str]:
        """Name what stays on record, with the way to withdraw it."""
        values = self._deleted_values()
        samples = [row for row in self._deleted_rows() if row[0].id not in self._verdict_of]
        advice = {
            "To withdraw it, ingest this file again with --changed correction.": values,
            "To withdraw it, use `catloop retract`.": samples if self._is_whole else [],
        }
        return [
            "Still on record, though this file no longer gives it: "
            f"{shortened(list(map(self._describe, rows[:4])), 3)}. {way}"
            for way, rows in advice.items()
            if rows
        ]

    @property
    def _is_whole(self) -> bool:
        """Whether the file is a mended copy, and not an extract."""
        return self._share <= MOST_MISSING or (len(self._rows) == 1 and self._share <= 0.5)

    @cached_property
    def _verdict_of(self) -> dict[int, Verdict]:
        return {verdict.sample.id: verdict for verdict in self._verdicts if verdict.sample}

    def _deleted_rows(self) -> list[OldRow]:
        """Rows that came under another name may be of a file that grew out of this one."""
        return [row for row in self._rows if row[1][0].ingest_id in self._namesakes]

    def _deleted_values(self) -> list[OldRow]:
        """Return the omitted rows of samples that the file gives. A whole column does not count."""
        if not self._rows or self._share > 0.5:
            return []
        given = {x.property for verdict in self._verdicts for _, x in verdict.entry.measurements}
        return [
            (sample, values)
            for sample, values in self._deleted_rows()
            if sample.id in self._verdict_of
            and not self._verdict_of[sample.id].repeats_withdrawn  # the file is the older one
            and all(stored.measurement.property in given for stored in values)
        ]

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
        if verdict.kind == Kind.CONFLICT or row not in self._rows:
            return False
        if verdict.sample is not sample:
            return not compare(verdict.added, values).left_out
        # Within one sample, it has moved to other conditions, such as a mended time on stream.
        given = {(each.property, _key(each.value)) for _, each in verdict.added}
        return all((x.measurement.property, _key(x.measurement.value)) in given for x in values)

    def _withdraw(self, row: OldRow, new_place: Entry) -> None:
        sample, values = row
        verdict = self._verdict_of.get(sample.id)
        if verdict is None:
            verdict = Verdict(Kind.CORRECTION, Entry(new_place.row, sheet=new_place.sheet), sample)
            self._verdicts.append(verdict)
            self._verdict_of[sample.id] = verdict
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
