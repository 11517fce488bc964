"""Samples that people make and measure: files go to outbox/, and results come back as files."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from catloop.arrays import Bools
from catloop.errors import DataError, SpecError
from catloop.instruments.capabilities import OUTBOX, HasPositions
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Shipment
from catloop.instruments.plate.layout import layout_of
from catloop.instruments.plate.opentrons import SMALLEST_UL, Protocol
from catloop.instruments.plate.options import PlateOptions
from catloop.instruments.plate.precursor_table import read_precursors
from catloop.instruments.plate.recipes import Cookbook, Recipe
from catloop.instruments.plate.sheets import in_ascii, sample_rows, units_in_words, worklist_rows
from catloop.instruments.plate.solutions import Bench
from catloop.instruments.plate.supports import Supports
from catloop.points import Points
from catloop.tables.writing import csv_bytes, write_once


class PlateInstrument(Instrument, HasPositions):
    """Writes each batch's sheets, its map and, if asked, its recipes and a robot's protocol."""

    needs_people = True
    Options = PlateOptions  # type: ignore[assignment]

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        labware = options.robot.labware if options.robot else None
        self._layout = layout_of(options.layout, lab.spec.batch.size, labware)
        if options.recipe and not lab.spec.space.basis:
            raise SpecError('a recipe needs [space] basis: "mole fraction" or "mmol/g".')
        if options.robot and not (options.recipe and self._layout.labware):
            raise SpecError("a robot needs a recipe, and a well plate or the name of its labware.")

    @cached_property
    def _cookbook(self) -> Cookbook:
        recipe = self.options.recipe
        schema = self.lab.space.schema
        supports = Supports.of(recipe, schema)
        bench = Bench(
            precursors=read_precursors(self.lab.folder / recipe.precursors, schema.components),
            smallest_mg=recipe.smallest_mg,
            smallest_ul=max(recipe.smallest_ul, SMALLEST_UL if self.options.robot else 0),
            most_impregnations=recipe.most_impregnations,
            slurry=recipe.slurry,
        )
        return Cookbook(bench, supports, recipe.capacity_ul or self._layout.capacity_ul)

    def _recipes(self, orders: Sequence[Order]) -> list[Recipe]:
        return [self._cookbook.recipe(order) for order in orders] if self.options.recipe else []

    def positions(self) -> list[str]:
        return self._layout.positions

    def can_make(self, points: Points) -> Bools:
        if not self.options.recipe:
            return super().can_make(points)
        try:
            cookbook = self._cookbook
        except (DataError, SpecError):
            # The fault is no candidate's. `problems` raises it, before anything is approved.
            return super().can_make(points)
        return cookbook.can_make(points)

    def problems(self, orders: Sequence[Order]) -> list[str]:
        if moved := {order.position for order in orders}.difference(self._layout.positions):
            return [
                f"Position {min(moved) or '(none)'} is not in today's layout and batch size. "
                "Restore them, or reject the batch."
            ]
        recipes = self._recipes(orders)
        problems = [
            f"{recipe.order.sample_id}: {problem}"
            for recipe in recipes
            for problem in recipe.problems
        ]
        if self.options.robot and not problems:
            return Protocol(self.options.robot.model, self._layout, recipes).problems()
        return problems

    def dispatch(self, shipment: Shipment) -> list[Path]:
        # These two import matplotlib and openpyxl, which quick commands must not wait for.
        from catloop.instruments.plate.picture import plate_map
        from catloop.instruments.plate.workbook import workbook

        shipment = shipment._replace(orders=self._layout.in_order(shipment.orders))
        recipes = self._recipes(shipment.orders)
        files = {
            ".xlsx": workbook(shipment, self.lab, recipes),
            "-map.png": plate_map(shipment, self._layout, self.lab),
        }
        if recipes:
            files["-worklist.csv"] = csv_bytes(worklist_rows(recipes))
        if self.options.robot:
            protocol = Protocol(self.options.robot.model, self._layout, recipes)
            files["-opentrons.py"] = protocol.script(shipment.name)
        units = units_in_words(self.lab, in_ascii)
        samples = sample_rows(shipment.orders, self.lab, self.lab.space.schema.components, units)
        files[".csv"] = csv_bytes(samples)
        paths = [self.lab.folder / OUTBOX / (shipment.name + ending) for ending in files]
        for path, content in zip(paths, files.values(), strict=True):
            write_once(path, content)
        return paths

    def collect(self, order: Order, jobs: Jobs) -> None:
        """Results come through inbox/ or `ingest`."""

    def recall(self, shipment: Shipment) -> None:
        """Move the batch's files out of reach, but keep them: they may hold results."""
        recalled = self.lab.folder / OUTBOX / "recalled"
        recalled.mkdir(parents=True, exist_ok=True)
        for path in recalled.parent.glob(f"{shipment.name}[-.]*"):
            path.replace(recalled / path.name)
