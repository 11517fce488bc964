"""The report: one HTML page that needs no other file."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from catloop.agents.model import Weighs
from catloop.agents.models.trees import TreesModel
from catloop.campaign import Campaign
from catloop.campaign.training import Training
from catloop.campaign.views import status as views
from catloop.campaign.views.advice import advice
from catloop.progress import track
from catloop.reports import plots, tables
from catloop.reports.maps import SpaceMap
from catloop.tables.writing import write_whole

BEST_SHOWN, LOG_SHOWN = 15, 300


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[str]
    figures: dict[str, Figure | None]
    table: tables.TextTable | None = None

    def pictures(self) -> dict[str, str]:
        return {name: plots.data_address(figure) for name, figure in self.figures.items() if figure}


@dataclass(frozen=True)
class Report:
    title: str
    sections: list[Section]

    @classmethod
    def of(cls, campaign: Campaign) -> "Report":
        history = campaign.history()
        status, training = views.status(history), Training(history)
        models = training.models() if training.is_possible else None
        learners = models.learners if models else {}
        shares = {}
        for name, learner in learners.items():
            if not isinstance(model := learner.model, Weighs):
                model = TreesModel(TreesModel.Options())
                model.fit(training.tasks[name].points, training.tasks[name].y)
            shares[name] = model.importances()
        maps = [
            SpaceMap.of(history, each)
            for each in track([models] if models else [], 1, "Mapping the space")
        ]
        best = tables.results_table(
            "", [views.summary(history, x) for x in history.best(BEST_SHOWN)]
        )
        formulas = [
            f"{name}: {line}"
            for name, x in learners.items()
            for line in x.model.describe().splitlines()
        ]
        overview = [
            *tables.status_lines(status),
            *tables.status_warnings(status),
            status["message"],
        ]
        log = campaign.log()
        sections = [
            Section("Progress", overview, {"progress": plots.progress(history)}),
            Section(
                "Advice on stopping",
                advice(history, models),
                {"convergence": plots.convergence(history)},
            ),
            Section("Best samples", [], {}, best),
            Section(
                "Predictions against results",
                [],
                {"predictions": plots.predicted_against_measured(history)},
            ),
            Section("Pareto front", [], {"pareto-front": plots.pareto_front(history)}),
            *(
                Section(
                    "Map of the space",
                    [
                        "A t-SNE map of the model's features. Neighbours are alike; long "
                        "distances mean little."
                    ],
                    {"map": each.by_prediction_and_cycle(), "map-by-element": each.by_element()},
                )
                for each in maps
            ),
            Section(
                "What the model relies on", formulas, {"importances": plots.importances(shares)}
            ),
            Section(
                "Decision log",
                [f"The last {LOG_SHOWN} entries; `catloop log` has all."] * (len(log) > LOG_SHOWN),
                {},
                tables.log_table(log[-LOG_SHOWN:]),
            ),
        ]
        filled = [
            x for x in sections if x.lines or any(x.figures.values()) or (x.table and x.table.rows)
        ]
        return cls(campaign.folder.name, filled)

    def html(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        written = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        return environment.get_template("report.html").render(report=self, written=written)

    def markdown(self) -> str:
        parts = []
        for section in self.sections:
            parts += [f"## {section.title}", *map(tables.escaped, section.lines)]
            parts += [section.table.markdown()] if section.table else []
        return "\n\n".join(parts)

    def save_figures(self, folder: Path, kind: str) -> list[Path]:
        figures = {
            folder / f"{name}.{kind}": x
            for each in self.sections
            for name, x in each.figures.items()
            if x
        }
        for path, figure in figures.items():
            write_whole(path, plots.rendered(figure, kind, dpi=300))
        return list(figures)
