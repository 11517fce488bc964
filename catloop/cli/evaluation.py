"""Commands that show how well a campaign and its agent are doing."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from catloop.cli import console
from catloop.cli.arguments import AsJson, Folder, opened
from catloop.errors import CatloopError
from catloop.reports import tables
from catloop.tables.writing import write_whole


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
    with console.showing_progress():
        found = campaign.compare(folds, model or ()) if compare else campaign.validate(folds)
    if as_json:
        console.show_json(found)
        return
    if compare:
        for name, comparison in found.items():
            for table in tables.comparison_tables(name, comparison):
                console.show_table(table)
        return
    header = [
        "Objective",
        "Results",
        "Held-out MAE",
        "MAE of the median",
        "RMSE",
        "90% intervals held",
    ]
    rows = [
        [
            name,
            f"{x['results']:,}",
            *(f"{x[key]:.3g}" for key in ("mae", "median_mae", "rmse")),
            f"{x['coverage']:.0%}",
        ]
        for name, x in found.items()
    ]
    console.show_table(
        tables.TextTable(
            f"{folds}-fold validation, all fitting repeated in each fold", header, rows
        )
    )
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

    campaign, plot = opened(folder), plot or folder / "backtest.png"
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
    from catloop.reports.page import Report

    with console.showing_progress():
        made = Report.of(opened(folder))
    write_whole(output := output or folder / "report.html", made.html().encode())
    console.say(
        *(
            f"Wrote {path}"
            for path in [output, *(made.save_figures(figures, kind) if figures else [])]
        )
    )


COMMANDS = [validate, backtest, report]
