"""A lab does what labs do, in any order, and the record must equal a plain list kept beside it."""

import copy
import shutil
import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from catloop import Campaign
from catloop.errors import DataError
from tests.support import edit, open_campaign, rows, start_batch

SPACE = {"kind": "mixtures", "elements": ["Ni", "Fe"], "step": 0.005}
VOLTS = {"V": 1, "mV": 1e-3}
any_one = st.integers(0, 1000)


@dataclass
class Reference:
    """Values are in volts. A file is a list of rows, each [sample ID, value], never changed."""

    nickel: dict = field(default_factory=dict)
    value: dict = field(default_factory=dict)  # None once it is retracted
    running: list = field(default_factory=list)
    files: list = field(default_factory=list)  # every version ever ingested: (by ID?, rows)
    objective: dict = field(default_factory=lambda: {"y": {"goal": "max", "unit": "V"}})


class Lab(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.root = Path(tempfile.mkdtemp())
        self.ours, self.numbers, self.backups, self.ever = Reference(), count(1), [], {}
        self.campaign = open_campaign(
            self.root / "first",
            space=SPACE,
            objectives=self.ours.objective,
            batch={"size": 3, "confirmations": 1},
            agent={"model": "trees", "select": "random", "trees": {"trees": 10}},
        )
        self.add_rows([], 3)

    def teardown(self):
        if hasattr(self, "root"):
            shutil.rmtree(self.root)

    def fresh_value(self):
        return round(next(self.numbers) * 7.31 % 97 + 1, 2)

    def save(self, by_id, table, unit="V", separator=","):
        """`table` holds pairs of a sample's ID or nickel fraction, and a value."""
        heading = f"{next(iter(self.ours.objective))} ({unit})"
        records = []
        for key, value in table:
            nickel = self.ours.nickel.get(key, key)
            inputs = {"sample_id": key} if by_id else {"Ni": nickel, "Fe": round(1 - nickel, 3)}
            records.append(inputs | {heading: round(value / VOLTS[unit], 6)})
        path = self.root / f"results-{next(self.numbers)}.csv"
        pd.DataFrame(records).to_csv(path, index=False, sep=separator)
        return path

    def pick(self, items, number):
        return items[number % len(items)]

    def add_rows(self, table, how_many):
        taken = set(self.campaign.samples()["Ni"])
        free = [x / 200 for x in range(1, 200) if x / 200 not in taken]
        new = [
            (free.pop(next(self.numbers) * 37 % len(free)), self.fresh_value())
            for _ in range(how_many)
        ]
        assert self.campaign.ingest(self.save(False, table + new)).earlier == how_many
        names = self.campaign.samples()["sample_id"][-how_many:]
        for name, (nickel, value) in zip(names, new, strict=True):
            self.ours.nickel[name], self.ours.value[name] = nickel, value
        self.ours.files.append((False, table + [(x, self.ours.value[x]) for x in names]))

    @rule(how_many=st.integers(2, 4))
    def ingest_a_new_file(self, how_many):
        self.add_rows([], how_many)

    @rule(which=any_one)
    def add_a_row_to_any_version_of_a_file(self, which):
        self.add_rows(self.pick([x for by_id, x in self.ours.files if not by_id], which), 1)

    @rule(
        which=any_one,
        random=st.randoms(use_true_random=False),
        unit=st.sampled_from(list(VOLTS)),
        separator=st.sampled_from(",;\t"),
        changed=st.sampled_from([None, "correction", "replicate"]),
    )
    def ingest_any_old_version_saved_again(self, which, random, unit, separator, changed):
        by_id, table = self.pick(self.ours.files, which)
        if changed == "correction" and all(self.ours.value[x] != value for x, value in table):
            return  # which is how withdrawn values are brought back on purpose
        shuffled = random.sample(table, len(table))
        report = self.campaign.ingest(self.save(by_id, shuffled, unit, separator), changed=changed)
        assert report.known == len(table)

    @rule(which=any_one, row=any_one)
    def correct_a_row_in_any_version_of_a_file(self, which, row):
        by_id, table = self.pick(self.ours.files, which)
        name, _ = self.pick(table, row)
        if self.ours.value[name] is None:
            return
        value = self.fresh_value()
        table = [(x, value if x == name else old) for x, old in table]
        with pytest.raises(DataError, match="--changed"):
            self.campaign.ingest(self.save(by_id, table))
        report = self.campaign.ingest(self.save(by_id, table), changed="correction")
        assert report.corrected == 1 and f"Corrected {name}" in " ".join(report.notes)
        self.ours.value[name] = value
        self.ours.files.append((by_id, table))

    @rule(which=any_one)
    def correct_or_restore_one_sample(self, which):
        name, value = self.pick(sorted(self.ours.value), which), self.fresh_value()
        self.campaign.ingest(self.save(True, [(name, value)]), changed="correction")
        self.ours.value[name] = value

    @rule(which=any_one)
    def retract(self, which):
        name = self.pick(sorted(self.ours.value), which)
        if self.ours.value[name] is not None:
            self.campaign.retract(name)
            self.ours.value[name] = None

    @precondition(lambda self: not self.ours.running)
    @rule()
    def dispatch_a_batch_that_retests_the_best(self):
        running = start_batch(self.campaign)
        self.ours.running = list(running["sample_id"])
        self.ours.nickel |= dict(zip(running["sample_id"], running["Ni"], strict=True))

    @precondition(lambda self: self.ours.running)
    @rule(by_id=st.booleans())
    def return_the_batch(self, by_id):
        measured_before = {self.ours.nickel[x] for x in self.ours.value}
        by_id |= all(self.ours.nickel[x] in measured_before for x in self.ours.running)
        table = [(name, self.fresh_value()) for name in self.ours.running]
        assert self.campaign.ingest(self.save(by_id, table)).updated == len(table)
        self.ours.value |= dict(table)
        self.ours.running = []
        self.ours.files.append((by_id, table))

    @precondition(lambda self: not self.ours.running)
    @rule(unit=st.sampled_from(list(VOLTS)), renamed=st.booleans())
    def edit_the_objective(self, unit, renamed):
        [old] = self.ours.objective
        name, was = (f"y{next(self.numbers)}", {"was": old}) if renamed else (old, {})
        self.ours.objective = {name: {"goal": "max", "unit": unit} | was}
        edit(self.campaign, objectives=self.ours.objective)

    @rule()
    def back_up(self):
        self.campaign.backup(folder := self.root / f"backup-{next(self.numbers)}")
        self.backups.append((folder, copy.deepcopy(self.ours)))

    @precondition(lambda self: self.backups)
    @rule(which=any_one)
    def restore(self, which):
        folder, then = self.pick(self.backups, which)
        self.campaign = Campaign.open(
            shutil.copytree(folder, self.root / f"copy-{next(self.numbers)}")
        )
        self.ours = copy.deepcopy(then)

    @rule(which=any_one)
    def return_a_result_for_a_sample_of_another_copy(self, which):
        if foreign := sorted(self.ever.keys() - self.ours.nickel.keys()):
            with pytest.raises(DataError, match="there is no sample"):
                self.campaign.ingest(self.save(True, [(self.pick(foreign, which), 1.5)]))

    @invariant()
    def nothing_is_lost_doubled_revived_or_given_to_another_sample(self):
        [(name, objective)] = self.ours.objective.items()
        samples = self.campaign.samples().set_index("sample_id")
        assert samples["Ni"].to_dict() == self.ours.nickel
        for sample, nickel in self.ours.nickel.items():
            assert self.ever.setdefault(sample, nickel) == nickel
        measured = samples[samples["status"] == "measured"][name] * VOLTS[objective["unit"]]
        expected = {x: value for x, value in self.ours.value.items() if value is not None}
        assert measured.to_dict() == pytest.approx(expected)
        assert list(rows(self.campaign, "running")["sample_id"]) == self.ours.running


TestLab = Lab.TestCase
TestLab.settings = settings(
    max_examples=15, stateful_step_count=25, phases=[Phase.generate]
)  # shrinking takes minutes
