"""Who did what, when and why."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from catloop.campaign.setup import Setup


def log(setup: Setup) -> list[dict[str, Any]]:
    """Decisions, ingests, proposals and edits of the settings, the oldest first."""
    with setup.store.read() as transaction:
        snapshot = transaction.snapshot
        rows: list[tuple[Any, ...]] = [
            (x.at, "ingest", x.by, None, x.name, "") for x in transaction.ingests()
        ]
        for batch in snapshot.batches.values():
            fit = transaction.fit(batch.fit_id) if batch.fit_id else None
            counts = (
                ", ".join(f"{x['results']} results for {name}" for name, x in fit.summary.items())
                if fit
                else ""
            )
            basis = f"{fit.model} fit {fit.id} on {counts}" if fit else "no model"
            rows.append(
                (
                    batch.proposed_at,
                    "propose",
                    "catloop",
                    batch.cycle,
                    f"{basis}; settings {batch.settings_id}",
                    "",
                )
            )
    for decision in snapshot.decisions:
        detail = decision.detail
        samples = [snapshot.name(snapshot.samples[number]) for number in detail.get("samples", [])]
        whole = decision.kind in ("approve", "reject", "recall", "ban", "cancel")
        what = [
            detail.get("element"),
            *detail.get("candidates", []),
            *([f"{len(samples)} samples"] if whole else samples),
        ]
        rows.append(
            (
                decision.at,
                decision.kind,
                decision.by,
                decision.cycle,
                "; ".join(filter(None, what)),
                decision.reason,
            )
        )
    for old, new in zip(snapshot.settings, snapshot.settings[1:], strict=False):
        edits = "; ".join(_edits(old.content, new.content))
        rows.append((new.at, "edit", "", None, f"settings {new.id}: {edits}", ""))
    names = ("at", "action", "by", "cycle", "what", "reason")
    rows.sort(key=lambda row: row[0])
    return [dict(zip(names, (at.replace(tzinfo=UTC), *rest), strict=True)) for at, *rest in rows]


def _edits(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new):
        for name in {**(old or {}), **(new or {})}:
            yield from _edits(
                (old or {}).get(name), (new or {}).get(name), f"{key}.{name}".lstrip(".")
            )
    elif old != new:
        before, after = ("the default" if value is None else value for value in (old, new))
        yield f"{key} from {before} to {after}"
