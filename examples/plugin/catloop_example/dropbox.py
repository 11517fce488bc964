"""An instrument: a rig that takes one JSON request for each sample, and writes an answer to it."""

import json
from dataclasses import dataclass
from pathlib import Path

from catloop.instruments.instrument import Instrument, Jobs, Order, Outcome, Shipment
from catloop.tables.writing import write_once


class Dropbox(Instrument):
    """Shares a folder with the rig. An answer holds each objective's value, or an "error"."""

    @dataclass(frozen=True)
    class Options:
        """The keys that users may set under [instrument]."""

        folder: str = "rig"  # inside the campaign's

    def _file(self, order: Order, kind: str) -> Path:
        return self.lab.folder / self.options.folder / f"{order.sample_id}.{kind}.json"

    def dispatch(self, shipment: Shipment) -> list[Path]:
        for order in shipment.orders:
            write_once(self._file(order, "request"), json.dumps(order.candidate.content).encode())
        return [self._file(order, "request") for order in shipment.orders]

    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        try:
            answer = json.loads(self._file(order, "answer").read_bytes())
        except (FileNotFoundError, json.JSONDecodeError):  # not there yet, or half written
            return None
        if "error" in answer:
            return Outcome(failure=answer["error"], may_retry=True)
        return Outcome({name: float(answer[name]) for name in self.lab.spec.objectives})

    def recall(self, shipment: Shipment) -> None:
        for order in shipment.orders:
            self._file(order, "request").unlink(missing_ok=True)
