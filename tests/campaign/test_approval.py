import pandas as pd
import pytest

from catloop import Campaign
from catloop.errors import CatloopError, StateError
from tests.support import ELEMENTS, earlier, edit, finish_batch, rows, start_batch


@pytest.fixture
def make(make_on_each_store):
    return make_on_each_store


def sheets(campaign):
    return sorted(path.name[8:] for path in (campaign.folder / "outbox").glob("*.csv"))


def test_a_batch_waits_unchanged_until_it_is_approved(make):
    campaign = make()
    campaign.ingest(earlier())
    campaign.step()
    friday = campaign.batch()
    monday = Campaign.open(campaign.folder)
    monday.step()
    assert monday.batch() == friday and sheets(monday) == []
    assert all(
        row["predictions"]["y"] and row["nearest"] and row["reason"] for row in friday["rows"]
    )
    monday.approve("Lab A", reason="fine", seen=friday["seen"])
    monday.step()
    monday.step()
    assert sheets(monday) == ["batch-001.csv"]
    assert [(x["by"], x["reason"]) for x in monday.log() if x["action"] == "approve"] == [
        ("Lab A", "fine")
    ]


def test_three_struck_rows_get_three_replacements_and_never_return(make):
    campaign = make(batch={"size": 20})
    campaign.ingest(earlier())
    campaign.step()
    struck = rows(campaign, "proposed")[:3]
    campaign.amend(strike=list(struck["sample_id"]), reason="no precursor")
    assert sorted(rows(campaign, "proposed")["position"].astype(int)) == list(range(1, 21))
    for _ in range(2):
        assert finish_batch(campaign).merge(struck[ELEMENTS]).empty


@pytest.mark.parametrize(
    "decide", [Campaign.approve, Campaign.reject, lambda x, seen: x.amend(strike=["2"], seen=seen)]
)
def test_a_decision_on_a_batch_that_has_changed_is_refused(make, decide):
    campaign = make()
    campaign.step()
    seen = campaign.batch()["seen"]
    campaign.amend(strike=["1"])
    with pytest.raises(StateError, match="changed since it was shown"):
        decide(campaign, seen=seen)
    assert len(rows(campaign, "proposed")) == 4


def test_changing_an_approved_batch_takes_the_approval_back(make):
    campaign = make()
    campaign.step()
    campaign.approve()
    campaign.amend(strike=["1"])
    campaign.step()
    assert sheets(campaign) == [] and len(rows(campaign, "proposed")) == 4


def test_a_ban_clears_the_batch_while_earlier_results_still_train(make):
    campaign = make(batch={"size": 6, "retests": 1, "confirmations": 1})
    campaign.ingest(earlier())
    campaign.step()
    campaign.amend(ban=["Ni"], reason="toxic")
    for _ in range(2):
        running = finish_batch(campaign)
        assert len(running) == 6 and not running["Ni"].any()
    assert campaign.validate()["y"]["results"] == 32
    campaign.lift_ban("Ni")
    assert finish_batch(campaign)["Ni"].any()


def test_added_rows_are_predicted_and_keep_the_batch_its_size(make):
    campaign = make()
    campaign.ingest(earlier())
    campaign.step()
    campaign.amend(add=pd.DataFrame({"Ni": [0.55], "Fe": [0.45]}), by="Lab A")
    campaign.amend(add=["Ni0.5Cd0.5"])
    batch = start_batch(campaign)
    assert list(batch["role"]) == ["new", "new", "added", "added"]
    assert batch["reason"][2] == "added by Lab A" and batch["y_pred"][2] > 0
    assert sorted(batch["position"]) == list("1234")


def test_a_refused_change_changes_nothing(make):
    campaign = make()
    campaign.step()
    before = campaign.batch()
    with pytest.raises(StateError, match="which is banned"):
        campaign.amend(strike=["1"], ban=["Mn"], add=["Mn0.5Ni0.5"])
    assert campaign.batch() == before and campaign.status()["banned"] == []


def test_a_rejected_batch_is_followed_by_another_and_is_not_lost_for_good(make):
    campaign = make(
        space={"kind": "mixtures", "elements": ELEMENTS, "components": 1}, batch={"size": 2}
    )
    campaign.step()
    first = rows(campaign, "proposed")[ELEMENTS]
    campaign.reject(reason="furnace down")
    assert finish_batch(campaign).merge(first).empty
    assert len(finish_batch(campaign).merge(first)) == 2


def test_automatic_approval_stops_at_its_budget(make):
    campaign = make(batch={"size": 4, "approval": "auto", "auto_limit": 9})
    for _ in range(3):
        campaign.step(another=True)
    assert (len(rows(campaign, "running")), len(rows(campaign, "proposed"))) == (8, 4)
    assert "limit of 9" in campaign.status()["message"]


def test_a_recall_withdraws_the_files_and_keeps_every_result(make):
    campaign = make()
    names = start_batch(campaign)[["sample_id"]]
    campaign.ingest(names[:1].assign(y=1.0))
    campaign.recall(reason="wrong support")
    assert sheets(campaign) == [] and len(list(campaign.folder.glob("outbox/recalled/*"))) == 3
    campaign.ingest(names[1:2].assign(y=2.0))
    assert list(campaign.samples()["status"]) == ["measured", "measured", "rejected", "rejected"]
    assert campaign.step().proposed


def test_the_campaign_goes_on_without_an_overdue_result(make):
    campaign = make()
    names = start_batch(campaign)[["sample_id"]]
    campaign.ingest(names[:3].assign(y=1.0))
    assert campaign.status()["overdue"] == [] and not campaign.step().proposed
    edit(campaign, batch={"size": 4, "overdue_days": 1e-9})
    [late] = campaign.status()["overdue"]
    campaign.fail(late, reason="overdue")
    assert campaign.step().proposed
    assert campaign.ingest(names.assign(y=1.0)).updated == 1


def test_results_of_an_unapproved_batch_are_refused(make):
    campaign = make()
    campaign.step()
    with pytest.raises(CatloopError, match="proposed"):
        campaign.ingest(rows(campaign, "proposed")[["sample_id"]].assign(y=1.0))
    assert campaign.status()["measured"] == 0
