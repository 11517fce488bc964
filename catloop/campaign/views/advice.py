"""Whether more batches are likely to be worth their cost."""

from catloop.agents.agent import Agent
from catloop.campaign.batches.stopping import stop_reason
from catloop.campaign.history import History

SETTLED = 0.95  # correlation between successive models
QUIET_CYCLES = 3  # without a better result


def advice(history: History, agent: Agent) -> list[str]:
    """Give advice on stopping, in a few sentences. The agent must be fitted."""
    lines = []
    if reason := stop_reason(history):
        lines.append(f"No further batch will be proposed: {reason}.")
    if not agent.surrogates:
        return [*lines, "There are too few results for a model, so batches fill the space."]

    quiet_cycles = 0
    if best := history.best(1):
        cycles = {sample.cycle or 0 for sample in history.measured}
        quiet_cycles = sum(cycle > (best[0].cycle or 0) for cycle in cycles)
    if not best:
        lines.append("No sample meets the limits yet.")
    elif quiet_cycles:
        lines.append(f"The last {quiet_cycles} measured cycles did not improve on the best.")
    else:
        lines.append("The best result is among the latest.")

    batches = history.snapshot.batches.values()
    agreements = [batch.agreement for batch in batches if batch.agreement is not None]
    is_settled = len(agreements) >= 2 and min(agreements[-2:]) >= SETTLED
    if agreements:
        state = "has settled" if is_settled else "is still changing"
        lines.append(
            f"The model {state}: its correlation with the one before is {agreements[-1]:.2f}."
        )

    if not agent.surrogates[agent.lead].beats_the_median:
        lines.append(
            "The model does not yet beat the median. If that lasts, check the noise with "
            "replicates, and whether the inputs capture what matters."
        )
    elif is_settled and quiet_cycles >= QUIET_CYCLES:
        lines.append("Consider confirming the best and stopping, or widening the space.")
    else:
        lines.append("More batches are likely to be worth it.")
    return lines
