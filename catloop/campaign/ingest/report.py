"""Tell the user what an ingest did, or would do."""

from collections import Counter
from dataclasses import dataclass, field

from catloop.campaign.history import History
from catloop.campaign.ingest.verdicts import Kind, Verdict
from catloop.campaign.views import quality
from catloop.errors import Problem, counted, shortened
from catloop.measurement import INVALID
from catloop.results.entries import Findings


@dataclass
class IngestReport:
    """Counts are of samples. `plan` is the reading plan, in lines for people."""

    earlier: int = 0  # new ones, from rows that belong to no batch
    updated: int = 0  # they gained a result, or failed
    corrected: int = 0
    known: int = 0  # all that the file says of them was on record
    skipped: list[Problem] = field(default_factory=list)  # why rows were left, if that was allowed
    notes: list[str] = field(default_factory=list)
    plan: list[str] = field(default_factory=list)

    @property
    def changed_anything(self) -> bool:
        """Whether the file held anything that was not on record."""
        return bool(self.earlier or self.updated or self.corrected)

    def lines(self) -> list[str]:
        """Write a summary, and then the notes and each row that was left."""
        rows_left = len({(problem.sheet, problem.row) for problem in self.skipped})
        counts = {
            f"{counted(self.earlier, 'earlier result')} added": self.earlier,
            f"{counted(self.updated, 'sample')} updated": self.updated,
            f"{self.corrected:,} corrected": self.corrected,
            f"{self.known:,} already recorded": self.known,
            f"{counted(rows_left, 'row')} left out": rows_left,
        }
        summary = ", ".join(text for text, count in counts.items() if count)
        left = [f"Left out: {problem}" for problem in self.skipped]
        return [f"{summary or 'no results'}.", *self.notes, *left]


def changes_of(history: History, verdict: Verdict) -> list[str]:
    """Describe what a correction changes, as in "y from 85 to 8.5"."""
    assert verdict.sample
    changes = []
    for name in dict.fromkeys(each.measurement.property for each in verdict.superseded):
        old = [str(x.measurement) for x in verdict.superseded if x.measurement.property == name]
        new = [str(x) for _, x in verdict.added if x.property == name]
        instead = shortened(new, 3) or ("failed" if verdict.fails else "nothing")
        changes.append(f"{name} from {shortened(old, 3)} to {instead}")
    if verdict.added and not verdict.superseded:
        changes += [f"{x.property} to {x}" for _, x in verdict.added[:3]]
    if verdict.made:
        before = history.show(history.made(verdict.sample))
        changes.append(f"from {before} to {history.show(verdict.made)}")
    return changes


def report_on(history: History, findings: Findings, verdicts: list[Verdict]) -> IngestReport:
    """Sum up verdicts. `history` is the one from before they are recorded."""
    of_samples = [verdict for verdict in verdicts if verdict.sample]
    counts = Counter(verdict.kind for verdict in of_samples)
    return IngestReport(
        earlier=len(verdicts) - len(of_samples),
        updated=counts[Kind.NEW] + counts[Kind.REPLICATE],
        corrected=counts[Kind.CORRECTION],
        known=counts[Kind.KNOWN],
        skipped=findings.problems,
        notes=findings.notes + _notes(history, verdicts),
        plan=findings.plan.lines(),
    )


def _notes(history: History, verdicts: list[Verdict]) -> list[str]:
    invalid_rows, made_differently, withdrawn, corrections, surprises = [], [], [], [], []
    for verdict in verdicts:
        invalid_rows += [str(row) for row, each in verdict.added if each.qualifier == INVALID]
        if not (sample := verdict.sample):
            continue
        name = history.snapshot.name(sample)
        if verdict.kind == Kind.CORRECTION:
            corrections.append(f"Corrected {name}: {'; '.join(changes_of(history, verdict))}.")
        elif verdict.made:
            made_differently.append(name)
        if verdict.repeats_withdrawn:
            withdrawn.append(name)
        for _, each in verdict.added:
            if each.value is not None and quality.is_plain_value(each):
                surprises.append(quality.surprise(history, sample, each.property, each.value))
    listed = {
        "Rows with an invalid value, which will not train": list(dict.fromkeys(invalid_rows)),
        "Trained with the inputs that the file gives": made_differently,
        "Left as they are, since the file gives what was corrected or retracted": withdrawn,
    }
    notes = [f"{label}: {shortened(names)}." for label, names in listed.items() if names]
    if withdrawn:
        notes.append("To bring such a value back, ingest its row alone with --changed correction.")
    if kept := sum(verdict.keeps_amounts for verdict in verdicts):
        notes.append(
            f"Kept with the amounts from before [space] amount changed: {counted(kept, 'sample')}. "
            "If those were wrong, ingest the file with --changed correction."
        )
    return corrections + notes + [str(each) for each in surprises if each]
