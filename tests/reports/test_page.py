from playwright.sync_api import expect

from tests.support import catloop, earlier, start_batch, truth

HOSTILE = "<script>document.title='run'</script> $\\frac{$"


def test_the_report_is_one_page_that_shows_everything(make, page, tmp_path):
    campaign = make(
        agent={}, objectives={"y": {"goal": "max", "unit": HOSTILE}, "z": {"at_most": 3}}
    )
    campaign.ingest(earlier().assign(z=lambda x: 5 * x["Ni"]))
    for _ in range(3):
        batch = start_batch(campaign)
        campaign.ingest(batch[["sample_id"]].assign(y=truth(batch), z=5 * batch["Ni"]))
    campaign.retract("1", reason=HOSTILE)
    catloop("report", campaign.folder, "--figures", tmp_path / "figures")
    page.set_content((campaign.folder / "report.html").read_text(encoding="utf-8"))
    names = [
        "progress",
        "convergence",
        "predictions",
        "pareto-front",
        "map",
        "map-by-element",
        "importances",
    ]
    assert (
        page.locator("img").evaluate_all("all => all.map(x => x.naturalWidth > 300 && x.alt)")
        == names
    )
    assert {path.name: path.read_bytes()[:4] for path in (tmp_path / "figures").iterdir()} == {
        f"{name}.pdf": b"%PDF" for name in names
    }
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    expect(page.get_by_role("cell", name=campaign.status()["best"][0]["sample_id"])).to_be_visible()
    for text in ("selection score", "90% intervals held", "More batches are likely"):
        expect(page.locator("body")).to_contain_text(text)
    assert page.title() == "campaign: catloop report"
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def test_a_new_campaign_has_a_report_too(make):
    campaign = make()
    catloop("report", campaign.folder)
    assert "too few results" in (campaign.folder / "report.html").read_text(encoding="utf-8")
