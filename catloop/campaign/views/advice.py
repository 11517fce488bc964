"""Whether more batches are likely to be worth their cost."""

from catloop.campaign.history import History
from catloop.campaign.training import Models

SETTLED = 0.95  # correlation between successive models
QUIET_CYCLES = 3


def advice(history: History, models: Models | None) -> list[str]:
    lead = history.setup.spec.lead
    lines = (
        [f"No further batch will be proposed: {history.stop_reason}."]
        if history.stop_reason
        else []
    )
    if not models:
        return [*lines, "There are too few results for a model, so batches fill the space."]
    cycles = sorted({sample.cycle for sample in history.measured if sample.cycle})
    best = history.best(1)
    quiet = sum(cycle > (best[0].cycle or 0) for cycle in cycles) if best else 0
    agreements = [x.agreement for x in history.snapshot.batches.values() if x.agreement is not None]
    is_settled = len(agreements) >= 2 and min(agreements[-2:]) >= SETTLED
    lines.append(
        "No sample meets the limits yet."
        if not best
        else f"The last {quiet} measured cycles did not improve on the best."
        if quiet
        else "The best result is among the latest."
    )
    if agreements:
        state = "has settled" if is_settled else "is still changing"
        lines.append(
            f"The model {state}: its correlation with the one before is {agreements[-1]:.2f}."
        )
    if not models.learners[lead].beats_the_median:
        verdict = (
            "The model does not yet beat the median. If that lasts, check the noise with "
            "replicates, and whether the inputs capture what matters."
        )
    elif is_settled and quiet >= QUIET_CYCLES:
        verdict = "Consider confirming the best and stopping, or widening the space."
    else:
        verdict = "More batches are likely to be worth it."
    return [*lines, verdict]
