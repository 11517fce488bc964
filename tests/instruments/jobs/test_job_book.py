"""Both kinds of job in the one book. Exported jobs are run here in-process, by hand."""

import json

import pytest

from catloop.campaign import calculations
from catloop.canonical import digest
from catloop.dft import ase_job
from catloop.instruments.in_step import InStepJobs
from catloop.store.job_book import Job, JobBook, NewJob
from tests.structures import alloy_campaign, alloys, saved, states
from tests.support import edit, start_batch


def bring_back(campaign, row):
    folder = campaign.folder / "jobs" / row["folder"]
    steps = ase_job.run(json.loads((folder / "job.json").read_bytes()))
    (folder / "steps.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    (folder / "finished").write_text("0 1\n")


def test_run_once_computes_once_for_all_samples_and_again_after_an_error(make_on_each_store):
    campaign = make_on_each_store()
    first, second, *_ = start_batch(campaign)["sample_id"]
    book = JobBook(campaign.setup.store)

    with pytest.raises(ZeroDivisionError):
        InStepJobs(book, first).run_once({"x": 1}, lambda: 1 / 0)
    assert InStepJobs(book, first).run_once({"x": 1}, dict) == {}
    assert InStepJobs(book, second).run_once({"x": 1}, lambda: 1 / 0) == {}

    job = book.find(digest({"x": 1}))
    assert job.endings == ["crashed", "done"] and job.samples == {first, second}
    assert job.attempts[0].detail == "division by zero"
    assert campaign.jobs() == []
    book.add([NewJob(Job("queued", "a label"), {"task": "gap"})], [])
    assert list(book.queued_jobs()) == ["queued"] and book.described("task") == {"queued": "gap"}


def test_a_poll_finds_finished_samples_and_submits_nothing(tmp_path):
    campaign = alloy_campaign(tmp_path, 3, runner="export", relax=False, max_jobs=2)
    campaign.step()
    bring_back(campaign, finished := campaign.jobs()[0])
    history = campaign.history()
    assert calculations.poll_only(history).events == ["Finished 1 job."]
    assert states(campaign) == ["done", "submitted", "not submitted"]
    collected = [
        order.sample_id
        for order in history.orders(history.running)
        if calculations.outcome_of(history.setup, order)
    ]
    assert collected == finished["samples"]

    edit(campaign, instrument={"kind": "ase", "runner": "export", "property": "energy", "fmax": 1})
    assert calculations.poll_only(campaign.history()).events == []


def test_a_structures_name_does_not_decide_whether_its_frames_train_models(tmp_path):
    campaign = alloy_campaign(tmp_path, 1, runner="export", relax=False)
    saved(tmp_path / "named.extxyz", [alloys(1)[0].changed(name="to do: check")])
    edit(campaign, space={"kind": "structures", "file": "named.extxyz"})
    campaign.step()
    [row] = campaign.jobs()
    bring_back(campaign, row)
    campaign.step()
    [files] = calculations.frame_files(campaign.history()).values()
    assert row["job"] == "to do: check" and len(files) == 1
