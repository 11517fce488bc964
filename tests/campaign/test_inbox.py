import threading
import time

import openpyxl
import pandas as pd

from tests.support import aged, rows, start_batch, text_file


def test_the_filled_in_sheet_and_workbook_come_back(make):
    campaign = make(
        space={
            "kind": "mixtures",
            "elements": ["Ni", "Fe"],
            "conditions": {"gas": ["=air", "-argon"]},
        }
    )
    start_batch(campaign)
    [sheet], [book] = (list(campaign.folder.glob(f"outbox/*.{kind}")) for kind in ("csv", "xlsx"))
    pd.read_csv(sheet).assign(y=[1, 2, None, None]).to_csv(
        campaign.folder / "inbox/a.csv", index=False
    )
    workbook = openpyxl.load_workbook(book)
    column = [cell.value for cell in workbook["Samples"][1]].index("y") + 1
    for row in (3, 4, 5):
        workbook["Samples"].cell(row, column, row - 1)
    for cell in (cell for row in workbook["Samples"].rows for cell in row):
        assert cell.data_type != "f"
    workbook.save(campaign.folder / "inbox/b.xlsx")
    report = campaign.step()
    assert report.warnings == [] and report.proposed
    assert list(rows(campaign, "measured").sort_values("position")["y"]) == [1, 2, 3, 4]
    assert not campaign.step().advanced


def test_a_half_written_file_is_left_for_later(make):
    campaign = make()
    name, inbox = start_batch(campaign)["sample_id"][0], campaign.folder / "inbox"
    text_file(inbox, f"sample_id,y\n{name},1")
    text_file(inbox, "owner", "~$open.xlsx")
    assert "still being written" in campaign.step().warnings[0]
    assert campaign.status()["measured"] == 0
    aged(text_file(inbox, f"sample_id,y\n{name},18.6"))
    assert campaign.step().warnings == []
    assert list(rows(campaign, "measured")["y"]) == [18.6]


def test_a_file_that_is_still_growing_is_not_read(make):
    campaign, stop = make(), threading.Event()
    path = text_file(campaign.folder / "inbox", "Ni,y\n1,1\n")

    def grow():
        while not stop.is_set():
            with path.open("a") as file:
                file.write("1,1\n")
            time.sleep(0.1)

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        assert "still being written" in campaign.step().warnings[0]
    finally:
        stop.set()
        writer.join()
    assert campaign.status()["measured"] == 0


def test_a_refused_file_stays_shows_in_status_and_blocks_no_other(make):
    campaign = make()
    bad = aged(text_file(campaign.folder / "inbox", "Ni,y\n1,high\n", "bad.csv"))
    aged(text_file(campaign.folder / "inbox", "Fe,y\n1,2\n", "good.csv"))
    campaign.step()
    status = campaign.status()
    assert status["measured"] == 1 and 'row 2, column "y"' in next(
        iter(status["refused_files"].values())
    )
    aged(text_file(bad.parent, "Ni,y\n1,3\n", bad.name))
    campaign.step()
    assert (campaign.status()["measured"], campaign.status()["refused_files"]) == (2, {})
