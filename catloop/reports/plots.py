"""Plots of a campaign."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from catloop.campaign.history import History


def predicted_against_measured(history: History) -> bytes | None:
    """A PNG of the predictions as they were frozen, or None if none has a result yet."""
    series = {
        name: rows
        for name, values in history.values.items()
        if (
            rows := [
                (value, sample.cycle, *sample.predictions[name])
                for sample, value in zip(history.measured, values, strict=True)
                if name in sample.predictions and not np.isnan(value)
            ]
        )
    }
    if not series:
        return None
    figure = Figure(figsize=(5.4 * len(series), 4.4), layout="constrained")
    for axes, (name, rows) in zip(
        figure.subplots(1, len(series), squeeze=False)[0], series.items(), strict=True
    ):
        value, cycle, mean, _, low, high = np.array(rows).T
        unit = history.setup.spec.objectives[name].unit
        label = f"{name} ({unit})" if unit else name
        axes.vlines(value, low, high, color="#c8c8c8", linewidth=0.8, zorder=1)
        axes.axline((value[0], value[0]), slope=1, color="black", linewidth=0.8)
        dots = axes.scatter(value, mean, c=cycle, s=20, zorder=2, vmin=0, vmax=cycle.max())
        axes.set_xlabel(f"Measured {label}", parse_math=False)
        axes.set_ylabel("Predicted beforehand, with 90% interval")
        figure.colorbar(dots, label="Cycle", ticks=MaxNLocator(integer=True))
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
