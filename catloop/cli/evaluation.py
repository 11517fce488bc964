"""Commands that show how well a campaign and its agent are doing."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from catloop.cli import console
from catloop.cli.arguments import AsJson, Folder, opened
from catloop.errors import CatloopError
from catloop.reports import tables
from catloop.tables.writing import write_whole

if TYPE_CHECKING:
    from catloop.campaign import ValidationView


def validate(
    folder: Folder,
    folds: Annotated[int, Option(min=2)] = 5,
    compare: Annotated[
        bool, Option("--compare", help="Rank models, descriptors and transfer methods.")
    ] = False,
    model: Annotated[list[str] | None, Option(help="Compare only these models.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the model's error on results that took no part in fitting or feature selection."""
    campaign = opened(folder)
    if not compare:
        with console.showing_progress():
            scores = campaign.validate(folds)
        if as_json:
            console.show_json(scores)
        else:
            _show_validation(scores, folds)
        return
    with console.showing_progress():
        comparisons = campaign.compare(folds, model or ())
    if as_json:
        console.show_json(comparisons)
        return
    for name, comparison in comparisons.items():
        for table in tables.comparison_tables(name, comparison):
            console.show_table(table)


def _show_validation(found: "Mapping[str, ValidationView]", folds: int) -> None:
    console.show_table(tables.validation_table(found, folds))
    for name, scores in found.items():
        if scores["mae"] >= scores["median_mae"]:
            console.say(f"{name}: the model does no better than predicting the median.")
        console.say(*tables.quality_lines(name, scores["noise"], scores["track_record"]))
        console.say(f"{name}: {scores['description']}")


def backtest(
    folder: Folder,
    table: Annotated[
        Path | None, Option(help="A measured table, in place of the campaign's results.")
    ] = None,
    agent: Annotated[
        list[str] | None, Option(metavar="MODEL[/RULE]", help="By default, the campaign's own.")
    ] = None,
    seeds: Annotated[int, Option(min=1, max=1000)] = 10,
    experiments: Annotated[
        int | None, Option(help="In each replay. By default half the table, up to 100.")
    ] = None,
    batch: Annotated[int | None, Option(min=1)] = None,
    plot: Annotated[
        Path | None, Option(help="A .png, .pdf or .svg file. By default DIR/backtest.png.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay measured results with an agent, beside random picks."""
    from catloop.reports import plots

    campaign = opened(folder)
    plot = plot or folder / "backtest.png"
    if plot.suffix not in (".png", ".pdf", ".svg"):
        raise CatloopError("--plot must name a .png, .pdf or .svg file.")
    with console.showing_progress():
        result = campaign.backtest(
            table, agents=agent or (), seeds=seeds, experiments=experiments, batch=batch
        )
    write_whole(plot, plots.rendered(plots.backtest_curves(result), plot.suffix[1:], dpi=150))
    if as_json:
        console.show_json(result)
        return
    console.show_table(tables.backtest_table(result))
    console.say(
        f"A hit is one of the best {result['hits_possible']} of {result['candidates']:,} "
        "candidates. "
        "Saved: how many more experiments random picks would need for as many hits.",
        f"The curves are in {plot}.",
    )


def report(
    folder: Folder,
    output: Annotated[Path | None, Option(help="By default DIR/report.html.")] = None,
    figures: Annotated[Path | None, Option(help="Also save each figure in this folder.")] = None,
    kind: Annotated[
        Literal["pdf", "svg", "png"], Option("--format", help="Of those figures.")
    ] = "pdf",
) -> None:
    """Write the campaign's report, as one HTML page."""
    from catloop.reports.page import build_report

    with console.showing_progress():
        made = build_report(opened(folder))
    page = output or folder / "report.html"
    write_whole(page, made.html().encode())
    saved = made.save_figures(figures, kind) if figures else []
    console.say(*(f"Wrote {path}" for path in [page, *saved]))


COMMANDS = [validate, backtest, report]
