"""The real server, runner and UI. CATLOOP_SCREENSHOTS=docs/images renews the manual's pictures."""

import json
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect

from tests.support import aged, catloop, earlier, edit, eventually, open_campaign, rows, truth


@pytest.fixture
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["subject"]
            )
            self.send_response(200)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/", received
    server.shutdown()


def screenshot(page, name):
    if folder := os.environ.get("CATLOOP_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder, f"{name}.png"))


def sign_in(page, served):
    page.goto(served.address)
    page.locator("input[type=password]").fill(served.password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/dashboard*")


def open_form(page, served, form):
    page.goto(f"{served.address}/v2/runs/flow-run/{form['id']}")
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Resume").click()
    dialog = page.get_by_role("dialog").first
    dialog.get_by_label("Your name").fill("Lab A")
    return dialog


def submit(page, dialog):
    with page.expect_response("**/resume") as response:
        dialog.get_by_role("button", name="Resume").click()
    assert response.value.ok and response.value.json()["status"] == "ACCEPT", response.value.text()


def choose(page, dialog, field, option):
    """A list that opens while the last one is still closing is closed with it, so wait for that."""
    expect(page.get_by_role("listbox")).to_have_count(0)
    wanted = page.get_by_role("option", name=option)
    for last_try in (False, False, True):
        if not wanted.count():
            dialog.get_by_role("button", name=field).click()
        try:
            return wanted.click(timeout=10_000)
        except BrowserTimeout:
            if last_try:
                raise
    return None


def test_approval_in_the_browser_after_everything_was_killed(served, page, tmp_path):
    hostile = "<img src=//example.invalid/x> ![a](//example.invalid/y) | **b**"
    space = {"kind": "mixtures", "elements": ["Ni", "Fe", "Co", "Mn"]}
    campaign = open_campaign(tmp_path / "oxides", space=space, batch={"size": 3})
    other = open_campaign(tmp_path / "other", space=space | {"conditions": {"gas": [hostile]}})
    campaign.ingest(earlier())
    served.start(campaign.folder, other.folder)
    eventually(lambda: len(served.forms()) == 2)
    before = campaign.batch()
    served.kill()
    served.start(campaign.folder, other.folder)
    assert campaign.batch() == before

    sign_in(page, served)
    expect(
        open_form(page, served, served.form_for(other)).get_by_role("cell").nth(2)
    ).to_contain_text(hostile)

    struck = before["rows"][0]["sample_id"]
    dialog = open_form(page, served, served.form_for(campaign))
    expect(
        dialog.get_by_role("cell", name=before["rows"][1]["candidate"], exact=True)
    ).to_be_visible()
    dialog.get_by_role("heading", name="Batch 1 (").scroll_into_view_if_needed()
    screenshot(page, "approval-batch")
    choose(page, dialog, "Decision", "change")
    choose(page, dialog, "Rows to strike", struck)
    page.keyboard.press("Escape")
    screenshot(page, "approval-form")
    submit(page, dialog)
    eventually(lambda: len(campaign.samples()) == 24)

    dialog = open_form(page, served, served.form_for(campaign))
    choose(page, dialog, "Decision", "approve")
    submit(page, dialog)
    [sheet] = eventually(lambda: list(campaign.folder.glob("outbox/*.csv")))
    assert struck not in sheet.read_text() and len(sheet.read_text().splitlines()) == 4
    assert [(x["action"], x["by"]) for x in campaign.log()][-2:] == [
        ("strike", "Lab A"),
        ("approve", "Lab A"),
    ]
    assert not list(other.folder.glob("outbox/*"))


def test_schedules_artifacts_notices_and_stale_forms(served, webhook, tmp_path, page):
    url, received = webhook
    campaign = open_campaign(
        tmp_path / "oxides",
        schedule={"cron": "* * * * *"},
        stop={"cycles": 1},
        agent={},
        batch={"size": 12},
    )
    campaign.ingest(earlier())
    served.start(campaign.folder)
    assert httpx.post(f"{served.address}/api/flow_runs/filter", trust_env=False).status_code == 401
    assert served.password not in served.log.read_text()
    assert Path(os.environ["CATLOOP_HOME"], "password").stat().st_mode & 0o077 == 0
    kind = served.api("block_types/slug/custom-webhook")["id"]
    schema = served.api(
        "block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind]}}}
    )[0]["id"]
    data = {
        "name": "lab",
        "url": url,
        "json_data": {"subject": "{{subject}}"},
        "allow_private_urls": True,
    }
    served.api(
        "block_documents/",
        {"name": "lab", "data": data, "block_type_id": kind, "block_schema_id": schema},
    )
    edit(
        campaign,
        notify={"blocks": ["custom-webhook/lab"]},
        batch={"size": 12, "overdue_days": 1e-9},
    )

    eventually(served.forms)
    stale = served.form_for(campaign)
    campaign.amend(strike=["21"])
    with suppress(httpx.HTTPStatusError):  # a scheduled step may have withdrawn it already
        served.answer(stale, decision="approve")
    refused = served.form_for(campaign)
    assert campaign.batch()["state"] == "proposed"
    served.answer(refused, decision="change", add="Xx")
    again = eventually(
        lambda: [
            x for x in served.forms() if "not an element" in x["parameters"].get("problem", "")
        ]
    )
    served.answer(again[0], decision="approve")
    eventually(lambda: any("overdue" in subject for subject in received))

    running = rows(campaign, "running")
    results = running[["sample_id"]].assign(y=truth(running), status=["failed"] + [""] * 11)
    results.to_csv(tmp_path / "results.csv", index=False)
    aged(tmp_path / "results.csv").rename(campaign.folder / "inbox/results.csv")
    eventually(
        lambda: len(received) >= 4 and any("failed" in subject for subject in received)
    )  # by the schedule
    kinds = [subject.removeprefix("catloop oxides: ") for subject in received]
    assert [x for x in kinds if x != "approval wanted"] == ["overdue", "finished", "failed"]
    assert 1 <= kinds.count("approval wanted") <= 2 and served.forms() == []
    latest = {x["key"][8:]: x for x in served.api("artifacts/latest/filter", {})}
    assert set(latest) >= {"batch", "best", "map", "overdue", "predictions", "report", "status"}
    assert (campaign.folder / "report.html").exists()
    assert campaign.status()["best"][0]["sample_id"] in latest["best"]["data"]

    sign_in(page, served)
    page.goto(f"{served.address}/v2/artifacts/artifact/{latest['predictions']['latest_id']}")
    expect(page.locator("img[src^='data:image/png']")).to_be_visible()
    screenshot(page, "predictions")


def test_a_labs_own_server_can_be_used(served, tmp_path):
    first, second = (open_campaign(tmp_path / name) for name in ("first", "second"))
    served.start(first.folder)
    served.log = tmp_path / "second.log"
    served.start(
        second.folder,
        "--api-url",
        f"{served.address}/api",
        PREFECT_API_AUTH_STRING=served.password,
        PREFECT_HOME=str(tmp_path / "client"),
    )
    eventually(lambda: len(served.forms()) == 2)
    assert "Starting the Prefect server" not in served.log.read_text()
    elsewhere = os.environ | {"CATLOOP_HOME": str(tmp_path / "someone-else")}
    assert (
        "is using port"
        in catloop("serve", second.folder, "--port", served.port, env=elsewhere, expect=1).stderr
    )
