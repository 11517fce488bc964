"""Samples that people make and measure: files go to outbox/, and results come back as files."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from catloop.errors import SpecError
from catloop.instruments.capabilities import OUTBOX, HasPositions
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Shipment
from catloop.instruments.plate.layout import layout_of
from catloop.instruments.plate.options import PlateOptions
from catloop.instruments.plate.recipes import Cookbook
from catloop.instruments.plate.sheets import sample_rows, worklist_rows
from catloop.tables.writing import csv_bytes, write_once


class PlateInstrument(Instrument, HasPositions):
    needs_people = True
    Options = PlateOptions  # type: ignore[assignment]

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        self._layout = layout_of(options.layout, lab.spec.batch.size)
        if options.recipe and not lab.spec.space.basis:
            raise SpecError('a recipe needs [space] basis: "mole fraction" or "mmol/g".')
        if options.robot and not (
            options.recipe and (options.robot.labware or self._layout.labware)
        ):
            raise SpecError("a robot needs a recipe, and a well plate or the name of its labware.")

    @cached_property
    def _cookbook(self) -> Cookbook:
        return Cookbook.read(self.options.recipe, self.lab, self._layout)

    def positions(self) -> list[str]:
        return self._layout.positions

    def problems(self, orders: Sequence[Order]) -> list[str]:
        if moved := {order.position for order in orders}.difference(self._layout.positions):
            return [
                f"Position {min(moved) or '(none)'} is not in today's layout and batch size. "
                "Restore them, or reject the batch."
            ]
        if not self.options.recipe:
            return []
        recipes = [self._cookbook.recipe(order) for order in orders]
        problems = [f"{recipe.order.sample_id}: {x}" for recipe in recipes for x in recipe.problems]
        if self.options.robot and not problems:
            from catloop.instruments.plate.opentrons import Protocol

            return Protocol(self.options.robot, self._layout, recipes).problems()
        return problems

    def dispatch(self, shipment: Shipment) -> list[Path]:
        from catloop.instruments.plate.opentrons import Protocol
        from catloop.instruments.plate.picture import plate_map
        from catloop.instruments.plate.workbook import workbook

        shipment = shipment._replace(orders=self._layout.in_order(shipment.orders))
        recipes = [self._cookbook.recipe(x) for x in shipment.orders] if self.options.recipe else []
        files = {
            ".xlsx": workbook(shipment, self.lab, recipes),
            "-map.png": plate_map(shipment, self._layout),
        }
        if recipes:
            files["-worklist.csv"] = csv_bytes(worklist_rows(recipes))
        if self.options.robot:
            files["-opentrons.py"] = Protocol(self.options.robot, self._layout, recipes).script(
                shipment.name
            )
        files[".csv"] = csv_bytes(
            sample_rows(shipment.orders, self.lab, self.lab.space.schema.components)
        )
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
