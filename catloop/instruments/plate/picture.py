"""A picture of what stands where."""

import io

from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

from catloop.instruments.instrument import Order, Shipment
from catloop.instruments.plate.layout import Layout

COLOURS = {
    "new": "#cfe3f5",
    "retest": "#fbd9b5",
    "confirmation": "#c9e8c4",
    "replicate": "#e2d5ee",
    "reference": "#f8ec9e",
    "added": "#f6cdd3",
}
MOST_LINES = 4


def _label(order: Order) -> str:
    lines = [f"{name} {amount:.3g}"[:11] for name, amount in order.candidate.composition.items()]
    lines = lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "..."]
    return "\n".join(
        [
            f"#{order.sample_id.rpartition('-')[2]}",
            *(lines or ["blank"] * (not order.candidate.conditions)),
        ]
    )


def plate_map(shipment: Shipment, layout: Layout) -> bytes:
    width, height = max(layout.columns, 6), layout.rows + 1.2
    figure = Figure(figsize=(width, height), dpi=min(130, 4000 // max(width, int(height))))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - 0.6, -0.6))
    axes.set_axis_off()
    axes.text(0.1, -0.25, shipment.name, fontsize=13, weight="bold")
    orders = {order.position: order for order in shipment.orders}
    for index, position in enumerate(layout.positions):
        (row, column), order = divmod(index, layout.columns), orders.get(position)
        colour = COLOURS[order.role] if order else "white"
        axes.add_artist(
            Circle((column + 0.5, row + 0.52), 0.43, facecolor=colour, edgecolor="#888")
        )
        axes.text(column + 0.03, row + 0.03, position, fontsize=7, weight="bold", va="top")
        if order:
            axes.text(
                column + 0.5,
                row + 0.53,
                _label(order),
                fontsize=6.8,
                ha="center",
                va="center",
                parse_math=False,
            )
    roles = {order.role for order in shipment.orders}
    key = [
        Patch(facecolor=c, edgecolor="#888", label=role)
        for role, c in COLOURS.items()
        if role in roles
    ]
    axes.legend(handles=key, loc="lower left", ncols=len(key), frameon=False, fontsize=8)
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()
