"""Graph networks for a property of structures, outside a campaign."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from catloop.cli import console
from catloop.cli.arguments import (
    AsJson,
    BatchSize,
    Device,
    Epochs,
    Out,
    Rate,
    Seed,
    checkpoint_for,
    with_given,
)
from catloop.errors import DataError
from catloop.tables.writing import to_csv

if TYPE_CHECKING:
    from catloop.agents.crystals.correction import Correction
    from catloop.agents.crystals.learning import Examples
    from catloop.agents.crystals.predictor import Predictor

app = Typer(help="Train graph networks on structures, and predict.", no_args_is_help=True)

File = Annotated[Path, Argument(help="CIF, POSCAR, extxyz, .db, JSON lines, or a folder of them.")]
Property = Annotated[str | None, Option("--property", help="By default, the band gap.")]
Labels = Annotated[Path | None, Option(help="A table of names and values, if the file has none.")]
Model = Annotated[Path | None, Option(help="By default, the shipped model of QMOF's PBE gaps.")]
Augment = Annotated[bool, Option("--augment", help="Show rotated and mirrored copies.")]


def _examples(file: Path, name: str, labels: Path | None) -> "Examples":
    from catloop.agents.crystals.learning import Examples
    from catloop.atomistic.files import read_structures
    from catloop.atomistic.labels import values_of

    collection = read_structures(file).whole()
    return Examples(collection.structures, values_of(collection, name, labels))


def _finish(predictor: "Predictor", out: Path) -> None:
    predictor.save(out)
    checkpoint_for(out).unlink(missing_ok=True)
    stage = predictor.card.training[-1]
    console.say(f"Trained on {stage['structures']:,} structures, and wrote {out}.")
    if stage["held_out"]:
        console.say(
            f"MAE on the {stage['held_out']:,} that chose when to stop: "
            f"{stage['validation_mae']:.3g}. `catloop crystals evaluate` tests it on others."
        )


@app.command()
def train(
    file: File,
    out: Out,
    name: Property = None,
    labels: Labels = None,
    network: Literal["frontier", "cgcnn", "gcn", "megnet", "schnet"] = "frontier",
    epochs: Epochs = None,
    batch: BatchSize = None,
    rate: Rate = None,
    augment: Augment = False,
    half: Annotated[bool, Option("--half", help="Compute in bfloat16.")] = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train from scratch. Run the same command again to resume."""
    from catloop.agents.crystals import learning

    name = name or learning.BAND_GAP
    schedule = with_given(
        learning.PRETRAINING,
        epochs=epochs,
        batch=batch,
        rate=rate,
        half=half,
        seed=seed,
        device=device,
    )
    strategy = learning.Strategy(augment=augment, checkpoint=checkpoint_for(out))
    with console.showing_progress():
        examples = _examples(file, name, labels)
        _finish(learning.train(examples, name, network, schedule, strategy), out)


@app.command()
def finetune(
    file: File,
    out: Out,
    model: Model = None,
    name: Property = None,
    labels: Labels = None,
    epochs: Epochs = None,
    batch: BatchSize = None,
    rate: Rate = None,
    augment: Augment = False,
    fuse_from: Annotated[
        Path | None, Option(help="Labelled structures, whose most similar join the training.")
    ] = None,
    fuse: Annotated[int, Option(min=1, help="How many of those.")] = 200,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Adapt a trained model to your structures, or to another property."""
    from catloop.agents.crystals import learning
    from catloop.agents.crystals.predictor import Predictor
    from catloop.atomistic.labels import same_property

    start = Predictor.load(model, device)
    name = name or start.card.property
    is_known = same_property(name, start.card.property)
    defaults = learning.FINE_TUNING if is_known else learning.FOR_ANOTHER_PROPERTY
    schedule = with_given(defaults, epochs=epochs, batch=batch, rate=rate, seed=seed, device=device)
    with console.showing_progress():
        examples = _examples(file, name, labels)
        pool = _examples(fuse_from, name, None) if fuse_from else None
        strategy = learning.Strategy(
            validation=0.1, augment=augment, pool=pool, fuse=fuse, checkpoint=checkpoint_for(out)
        )
        _finish(learning.finetune(start, examples, name, schedule, strategy), out)


def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _correction(path: Path) -> "Correction":
    from catloop.agents.crystals.correction import Correction
    from catloop.tables.table import read_table

    table = read_table(path, ["computed", "measured"])
    computed, measured = map(table.numbers, table.require(["computed", "measured"]).values())
    try:
        line = Correction.fit(computed, measured)
    except ValueError as error:
        raise DataError(path.name, str(error)) from None
    console.warn(
        f"measured = {line.slope:.4g} × computed {line.intercept:+.4g}, with a leave-one-out MAE "
        f"of {line.mae:.3g}.",
        label="Correction",
    )
    return line


@app.command()
def predict(
    file: File,
    model: Model = None,
    correct_with: Annotated[
        Path | None, Option(help="A table of computed and measured values. Adds a column.")
    ] = None,
    skip_broken: Annotated[
        bool, Option("--skip-broken", help="Warn of broken structures, and leave them out.")
    ] = False,
    device: Device = "auto",
) -> None:
    """Print each structure's name and value as CSV, in file order."""
    from catloop.agents.crystals.predictor import Predictor
    from catloop.atomistic.files import read_structures

    line = _correction(correct_with) if correct_with else None
    predictor = Predictor.load(model, device)
    with console.showing_progress():
        collection = read_structures(file)
        structures = (collection if skip_broken else collection.whole()).structures
        values = predictor.predict(structures)
    name = predictor.card.property
    columns: dict[str, Sequence[object]] = {
        "id": [each.name for each in structures],
        name: _rounded(values),
    }
    if line:
        columns[f"corrected_{name}"] = _rounded(line(values))
    sys.stdout.write(to_csv([list(columns), *zip(*columns.values(), strict=True)]))
    console.show_warnings(f"{collection.source}: {problem}" for problem in collection.problems)
    for structure in structures:
        if unseen := predictor.unseen_elements(structure):
            console.warn(f"{structure.name}: the model never saw {', '.join(unseen)}.")


@app.command()
def evaluate(
    file: File,
    model: Model = None,
    name: Annotated[str | None, Option("--property", help="By default, the model's.")] = None,
    labels: Labels = None,
    as_json: AsJson = False,
    device: Device = "auto",
) -> None:
    """Show the model's error on labelled structures, which it should not have trained on."""
    from catloop.agents.crystals.predictor import Predictor
    from catloop.agents.evaluation.metrics import errors_of

    predictor = Predictor.load(model, device)
    with console.showing_progress():
        structures, values = _examples(file, name or predictor.card.property, labels)
        errors = errors_of(predictor.predict(structures), values)
    if as_json:
        console.show_json({"structures": len(values)} | errors)
        return
    console.say(
        f"{len(values):,} structures: MAE {errors['mae']:.3g}, RMSE {errors['rmse']:.3g}. "
        f"Their own median would give an MAE of {errors['median_mae']:.3g}."
    )
