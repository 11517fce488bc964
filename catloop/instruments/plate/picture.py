"""A picture of what stands where."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

from catloop.instruments.instrument import Lab, Order, Shipment
from catloop.instruments.plate.layout import Layout
from catloop.instruments.plate.sheets import units_in_words
from catloop.points import Schema

COLOURS = {
    "new": "#cfe3f5",
    "retest": "#fbd9b5",
    "confirmation": "#c9e8c4",
    "replicate": "#e2d5ee",
    "reference": "#f8ec9e",
    "added": "#f6cdd3",
}
MOST_LINES = 4  # in a well, under the sample's number
LONGEST_LINE = 11  # characters
LEAST_WIDTH = 6  # inches; a place takes one
MOST_PIXELS = 4000


def plate_map(shipment: Shipment, layout: Layout, lab: Lab) -> bytes:
    """Return a PNG file with one circle for each place, coloured by its sample's role."""
    width = max(layout.columns, LEAST_WIDTH)
    height = layout.rows + 1.2  # with the title and the key
    figure = Figure(figsize=(width, height), dpi=min(130, MOST_PIXELS // max(width, int(height))))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - 0.6, -0.6))
    axes.set_axis_off()
    axes.text(0.1, -0.33, shipment.name, fontsize=13, weight="bold")
    axes.text(0.1, -0.13, caption(lab), fontsize=8, parse_math=False)
    orders = {order.position: order for order in shipment.orders}
    for index, position in enumerate(layout.positions):
        row, column = divmod(index, layout.columns)
        axes.text(column + 0.03, row + 0.03, position, fontsize=7, weight="bold", va="top")
        _draw_well(axes, (column + 0.5, row + 0.52), orders.get(position), lab.space.schema)
    roles = {order.role for order in shipment.orders}
    key = [
        Patch(facecolor=colour, edgecolor="#888", label=role)
        for role, colour in COLOURS.items()
        if role in roles
    ]
    axes.legend(handles=key, loc="lower left", ncols=len(key), frameon=False, fontsize=8)
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def caption(lab: Lab) -> str:
    """Give the units of the amounts, the conditions and the objectives."""
    composition = lab.space.schema.composition
    parts = [units_in_words(lab)]
    if composition.components and composition.unit:
        parts.insert(0, f"amounts in {composition.unit}")
    return " | ".join(filter(None, parts))


def label(order: Order, schema: Schema) -> str:
    """Write the sample's number, its amounts and its conditions, as far as they fit in a well."""
    candidate = order.candidate
    lines = [f"{name} {amount:.3g}" for name, amount in candidate.composition.items()]
    for name, condition in schema.conditions.items():
        if name in candidate.conditions:
            lines.append(condition.show(candidate.conditions[name]))
    if len(lines) > MOST_LINES:
        lines = [*lines[:MOST_LINES], "..."]
    # A line that is cut must show it, or 0.125 would pass for 0.12.
    lines = [
        line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…" for line in lines
    ]
    number = order.sample_id.rpartition("-")[2]
    return "\n".join([f"#{number}", *(lines or ["blank"])])


def _draw_well(
    axes: Axes, centre: tuple[float, float], order: Order | None, schema: Schema
) -> None:
    colour = COLOURS[order.role] if order else "white"
    axes.add_artist(Circle(centre, 0.43, facecolor=colour, edgecolor="#888"))
    if order:
        text = label(order, schema)
        axes.text(*centre, text, fontsize=6.8, ha="center", va="center", parse_math=False)
