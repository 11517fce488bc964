"""A campaign's views as rows of text."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from catloop.errors import counted

if TYPE_CHECKING:
    from catloop.campaign import (
        BacktestView,
        BatchView,
        ComparisonResult,
        LogEntry,
        SampleView,
        StatusView,
        ValidationView,
    )
    from catloop.campaign.views.quality import Noise, TrackRecord

LEFT_OUT_SHOWN = 10
_MARKUP = re.compile(r"[\\`*_\[\]<>|#!&~:@$]|(?<=www)\.")


class TextTable(NamedTuple):
    """A table of text, which the terminal, the report and Prefect each draw in their own way."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        """Return the table as Markdown in which every cell stays text."""
        lines = [[escaped(cell) for cell in row] for row in (self.header, *self.rows)]
        lines.insert(1, ["---"] * len(self.header))
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        heading = f"### {escaped(self.title)}\n\n" if self.title else ""
        return heading + (table if self.rows else "None.")


def escaped(text: str) -> str:
    """Keep text from being read as Markdown, HTML or a link."""
    return _MARKUP.sub(lambda found: "\\" + found[0], " ".join(text.split()))


def number(value: float | str | None) -> str:
    """Return a cell's text: four digits of a number, or a dash for nothing."""
    return f"{value:.4g}" if isinstance(value, float) else str("-" if value is None else value)


def _nearest(sample: SampleView | None) -> str:
    if not sample:
        return ""
    return f"{sample['candidate']} ({', '.join(map(number, sample['results'].values()))})"


def batch_table(view: BatchView) -> TextTable:
    """Lay out a batch with its predictions and reasons, without empty columns."""
    rows = view["rows"]
    predicted = list(dict.fromkeys(name for row in rows for name in row["predictions"]))
    columns: dict[str, list[str]] = {
        "Sample": [row["sample_id"] for row in rows],
        "Place": [row["position"] for row in rows],
        "Candidate": [row["candidate"] for row in rows],
    }
    for name in predicted:
        columns[f"{name} (90% interval)"] = [
            "{pred:.3g} ({low:.3g} to {high:.3g})".format(**row["predictions"][name])
            if name in row["predictions"]
            else "-"
            for row in rows
        ]
    columns["Nearest measured"] = [_nearest(row["nearest"]) for row in rows]
    columns["Why"] = [row["reason"] for row in rows]
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    code = f", code {view['seen']}" if view["state"] == "proposed" else ""
    title = f"Batch {view['cycle']} ({view['state']}{code})"
    return TextTable(title, list(shown), [list(row) for row in zip(*shown.values(), strict=True)])


def results_table(title: str, samples: Sequence[SampleView]) -> TextTable:
    """Lay out measured samples, with a column for each objective."""
    objectives = list(samples[0]["results"]) if samples else []
    rows = [
        [x["sample_id"], str(x["cycle"]), x["candidate"], *map(number, x["results"].values())]
        for x in samples
    ]
    return TextTable(title, ["Sample", "Cycle", "Candidate", *objectives], rows)


def status_lines(status: StatusView) -> list[str]:
    """Return the sentences that sum up a campaign."""
    about = "about " if status["candidates_estimated"] else ""
    lines = [
        f"Campaign {status['campaign']}: {status['measured']:,} measured, "
        f"{status['pending']:,} pending "
        f"and {status['failed']:,} failed, of {about}{status['candidates']:,} candidates. Cycle "
        f"{status['cycle']}."
    ]
    if status["banned"]:
        lines.append(f"Banned: {', '.join(status['banned'])}.")
    if jobs := status["jobs"]:
        counts = ", ".join(f"{count:,} {state}" for state, count in jobs["attempts"].items())
        lines.append(f"Jobs: {counts}. {jobs['core_hours']:,.3g} core-hours used.")
    for name in status["noise"]:
        lines += quality_lines(name, status["noise"][name], status["track_record"][name])
    if trend := [f"{x['agreement']:.2f}" for x in status["batches"] if x["agreement"] is not None]:
        lines.append(
            "Correlation of each model with the one before (near 1 when converged): "
            f"{', '.join(trend[-8:])}."
        )
    return lines + [x["note"] for x in status["batches"][-1:] if x["note"]]


def quality_lines(name: str, noise: Noise | None, record: TrackRecord | None) -> list[str]:
    """Return the sentences on an objective's noise, and on how its predictions have fared."""
    lines = []
    if noise:
        lines.append(
            f"{name}: noise {noise['sd']:.3g} (standard deviation, from "
            f"{counted(noise['replicates'], 'repeat')})."
        )
    if record:
        lines.append(
            f"{name}: {record['predictions']:,} predictions made before their results had "
            "an MAE of "
            f"{record['mae']:.3g}, and {record['coverage']:.0%} of their 90% intervals held."
        )
    return lines


def status_warnings(status: StatusView, with_refusals: bool = True) -> list[str]:
    """Return everything in a status that needs a person's attention."""
    warnings = list(status["refused_files"].values()) if with_refusals else []
    warnings += [*status["drift"], *status["surprises"]]
    warnings += [f"Left out of the space: {x}" for x in status["left_out"][:LEFT_OUT_SHOWN]]
    if (more := len(status["left_out"]) - LEFT_OUT_SHOWN) > 0:
        warnings.append(f"{more:,} more are left out; `catloop status --json` lists all.")
    if late := status["overdue"]:
        warnings.append(
            f"Overdue: {counted(len(late), 'sample')}, from {late[0]} on. "
            "`catloop fail DIR --overdue` lets the campaign go on without them."
        )
    return warnings


def validation_table(scores: Mapping[str, ValidationView], folds: int) -> TextTable:
    """Lay out each objective's held-out errors."""
    header = [
        "Objective",
        "Results",
        "Held-out MAE",
        "MAE of the median",
        "RMSE",
        "90% intervals held",
    ]
    rows = [
        [
            name,
            f"{x['results']:,}",
            f"{x['mae']:.3g}",
            f"{x['median_mae']:.3g}",
            f"{x['rmse']:.3g}",
            f"{x['coverage']:.0%}",
        ]
        for name, x in scores.items()
    ]
    return TextTable(f"{folds}-fold validation, all fitting repeated in each fold", header, rows)


def comparison_tables(objective: str, comparison: ComparisonResult) -> list[TextTable]:
    """Lay out the ranked models, the transfer methods and the inputs' importances."""

    def scores(row: Mapping[str, Any]) -> list[str]:
        return [f"{row['r2']:.3f}", f"{row['mae']:.4g}", f"{row['rmse']:.4g}"]

    names = ["R²", "MAE", "RMSE"]
    title = f"{objective}: double cross-validation by material (the best of many is a little lucky)"
    ranked = [[x["model"], " + ".join(x["descriptors"]), *scores(x)] for x in comparison["models"]]
    transfers = [
        [
            x["method"],
            *scores(x),
            f"{x['mae_change']:+.3g} ± {x['standard_error']:.2g}",
            x["verdict"],
        ]
        for x in comparison["transfer"]
    ]
    importances = [
        [name, f"{share:.1%}"] for name, share in list(comparison["importances"].items())[:12]
    ]
    found = [
        TextTable(title, ["Model", "Descriptors", *names], ranked),
        TextTable(
            f"{objective}: transfer, with the best model",
            ["Method", *names, "Change in MAE", "Verdict"],
            transfers,
        ),
        TextTable(f"{objective}: random-forest importances", ["Input", "Share"], importances),
    ]
    return [table for table in found if table.rows]


def log_table(entries: Sequence[LogEntry]) -> TextTable:
    """Lay out decisions and ingests, in local time."""
    rows = [
        [
            f"{entry['at'].astimezone():%Y-%m-%d %H:%M}",
            entry["action"],
            entry["by"],
            str(entry["cycle"] or ""),
            entry["what"],
            entry["reason"],
        ]
        for entry in entries
    ]
    return TextTable("", ["When", "Action", "By", "Cycle", "What", "Reason"], rows)


def backtest_table(result: BacktestView) -> TextTable:
    """Lay out each agent's hits, best value and experiments saved."""
    title = "{experiments} experiments in batches of {batch}, from {start} at random; {seeds} seeds"
    rows = [
        [
            name,
            f"{x['hits']:.1f} ± {x['hits_sd']:.1f}",
            f"{x['best']:.4g}",
            f"{x['best_rank']:g}",
            "-" if name == "random" else str(x["experiments_saved"]),
        ]
        for name, x in result["agents"].items()
    ]
    return TextTable(
        title.format(**result),
        ["Agent", "Hits", result["best_label"], "Its rank", "Experiments saved"],
        rows,
    )
