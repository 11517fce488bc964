"""The report: one HTML page that needs no other file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from catloop.agents.agent import Agent
from catloop.agents.models.trees import TreesModel
from catloop.campaign import Campaign
from catloop.campaign.history import History
from catloop.campaign.training import fit_agent
from catloop.campaign.views.advice import advice
from catloop.campaign.views.samples import sample_view
from catloop.campaign.views.status import status_view
from catloop.progress import track
from catloop.reports import plots, tables
from catloop.reports.maps import map_space
from catloop.tables.writing import write_whole

BEST_SHOWN, LOG_SHOWN = 15, 300


@dataclass(frozen=True)
class Section:
    """One part of the report. A figure is None if there is nothing to draw yet."""

    title: str
    lines: list[str] = field(default_factory=list)
    figures: dict[str, Figure | None] = field(default_factory=dict)
    table: tables.TextTable | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to show."""
        return not (self.lines or any(self.figures.values()) or (self.table and self.table.rows))

    def pictures(self) -> dict[str, str]:
        """Return each figure as a data: address, by name."""
        return {name: plots.data_address(figure) for name, figure in self.figures.items() if figure}


@dataclass(frozen=True)
class Report:
    """A campaign's report, which `build_report` makes."""

    title: str
    sections: list[Section]

    def html(self) -> str:
        """Render the page. Users' text is escaped."""
        environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        written = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        return environment.get_template("report.html").render(report=self, written=written)

    def markdown(self) -> str:
        """Render the text and the tables, without the figures."""
        parts = []
        for section in self.sections:
            parts += [f"## {section.title}", *map(tables.escaped, section.lines)]
            parts += [section.table.markdown()] if section.table else []
        return "\n\n".join(parts)

    def save_figures(self, folder: Path, kind: str) -> list[Path]:
        """Write each figure as a file of this kind, such as "pdf", and return the paths."""
        figures = {
            folder / f"{name}.{kind}": x
            for each in self.sections
            for name, x in each.figures.items()
            if x
        }
        for path, figure in figures.items():
            write_whole(path, plots.rendered(figure, kind, dpi=300))
        return list(figures)


def build_report(campaign: Campaign) -> Report:
    """Make the report. This fits the agent first if its fit is out of date."""
    history = campaign.history()
    agent = fit_agent(history).agent
    status = status_view(history)
    overview = [*tables.status_lines(status), *tables.status_warnings(status), status["message"]]
    best = [sample_view(history, sample) for sample in history.best(BEST_SHOWN)]
    log = campaign.log()
    log_note = f"The last {LOG_SHOWN} entries; `catloop log` has all."
    sections = [
        Section("Progress", overview, {"progress": plots.progress(history)}),
        Section(
            "Advice on stopping",
            advice(history, agent),
            {"convergence": plots.convergence(history)},
        ),
        Section("Best samples", table=tables.results_table("", best)),
        Section("Predictions against results", figures=predictions_figure(campaign)),
        Section("Pareto front", figures={"pareto-front": plots.pareto_front(history)}),
        *_map_sections(history, agent),
        _reliance_section(agent),
        Section(
            "Decision log",
            [log_note] if len(log) > LOG_SHOWN else [],
            table=tables.log_table(log[-LOG_SHOWN:]),
        ),
    ]
    return Report(campaign.folder.name, [section for section in sections if not section.is_empty])


def predictions_figure(campaign: Campaign) -> dict[str, Figure | None]:
    """Return, under its name, the figure of frozen predictions against results.

    It needs no model.
    """
    return {"predictions": plots.predicted_against_measured(campaign.history())}


def _map_sections(history: History, agent: Agent) -> Iterator[Section]:
    if not agent.surrogates:
        return
    for _ in track(range(1), 1, "Mapping the space"):
        space_map = map_space(history, agent)
        yield Section(
            "Map of the space",
            [
                "A t-SNE map of the model's features. Neighbours are alike; long distances "
                "mean little."
            ],
            {"map": space_map.by_prediction_and_cycle(), "map-by-element": space_map.by_element()},
        )


def _reliance_section(agent: Agent) -> Section:
    """A model that gives no importances is stood in for by extra trees on the same data."""
    lines = []
    importances = {}
    for name, data in agent.training_sets(agent.observations).items():
        model = agent.surrogates[name].model
        lines += [f"{name}: {line}" for line in model.describe().splitlines()]
        shares = model.importances()
        if shares is None:
            trees = TreesModel(TreesModel.Options())
            trees.fit(data.points, data.y)
            shares = trees.importances()
        importances[name] = shares
    return Section(
        "What the model relies on", lines, {"importances": plots.importances(importances)}
    )
