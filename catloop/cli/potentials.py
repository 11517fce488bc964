"""Interatomic potentials, outside a campaign."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from catloop.agents.potentials.schemes import SCHEMES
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
from catloop.errors import CatloopError
from catloop.tables.writing import to_csv, write_whole

if TYPE_CHECKING:
    from catloop.agents.potentials.potential import Potential
    from catloop.agents.potentials.scoring import FrameErrors
    from catloop.atomistic.structure import Frame

app = Typer(help="Fine-tune and use interatomic potentials.", no_args_is_help=True)

Frames = Annotated[
    list[Path], Argument(help="extxyz, ASE databases, or folders of CP2K or VASP runs.")
]
Model = Annotated[
    str | None,
    Option(help='Weights, an OC20 or fairchem checkpoint, or "sevennet". By default, the shipped.'),
]
CHECKED_FRAMES = 50


def _frames(paths: list[Path]) -> "list[Frame]":
    from catloop.dft.runs import read_frames

    return [frame for path in paths for frame in read_frames(path)]


def _loaded(model: str | None, device: str) -> "Potential":
    from catloop.agents.potentials.potential import Potential

    return Potential.load(model, device)


def _finish(potential: "Potential", out: Path) -> None:
    from catloop.agents.potentials.learning import first_stage_checkpoint

    potential.save(out)
    for path in (checkpoint_for(out), first_stage_checkpoint(checkpoint_for(out))):
        path.unlink(missing_ok=True)
    stage = potential.card.training[-1]
    console.say(
        f"Trained on {stage['frames']:,} frames, with {stage['held_out']:,} more of other runs to "
        f"choose the epoch, and wrote {out}."
    )


@app.command()
def pretrain(
    frames: Frames,
    out: Out,
    network: Literal["equiformer", "gemnet"] = "equiformer",
    epochs: Epochs = None,
    batch: BatchSize = None,
    rate: Rate = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train a small model from scratch. Run the same command again to resume."""
    from catloop.agents.potentials import learning

    schedule = with_given(
        learning.PRETRAINING, epochs=epochs, batch=batch, rate=rate, seed=seed, device=device
    )
    options = learning.TuningOptions(validation=0.02, checkpoint=checkpoint_for(out))
    with console.showing_progress():
        _finish(learning.pretrain(network, _frames(frames), options, schedule), out)


@app.command()
def finetune(
    frames: Frames,
    out: Out,
    model: Model = None,
    scheme: Annotated[
        str | None, Option(help=f"{', '.join(SCHEMES)}. By default, one that suits the model.")
    ] = None,
    dual: Annotated[
        Path | None, Option(help="A GemNet-dT, which the model then corrects for the charge.")
    ] = None,
    clusters: Annotated[
        list[Path] | None, Option(help="Frames of clusters, where FRAMES are of single atoms.")
    ] = None,
    strategy: Literal["S1", "S2", "S3"] = "S3",
    hold_out: Annotated[
        list[str] | None, Option(metavar="ELEMENT", help="Leave its frames out, and test on them.")
    ] = None,
    energy_weight: Annotated[float, Option(min=0, help="Beside 100 for the forces.")] = 4,
    epochs: Epochs = None,
    batch: BatchSize = None,
    rate: Rate = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Adapt a potential to your frames. Run the same command again to resume."""
    from catloop.agents.potentials import learning
    from catloop.agents.potentials.splits import split_by_element

    start = _loaded(model, device)
    if dual:
        start = learning.paired(_loaded(str(dual), device), start, seed)
    usual_scheme, usual_rate = learning.usual_tuning(start)
    options = learning.TuningOptions(
        scheme or usual_scheme, energy_weight, checkpoint=checkpoint_for(out)
    )
    rate = usual_rate if rate is None else rate
    schedule = with_given(
        learning.FINE_TUNING, epochs=epochs, batch=batch, rate=rate, seed=seed, device=device
    )
    with console.showing_progress():
        split = split_by_element(_frames(frames), _frames(clusters or []), hold_out or [])
        tuned = learning.finetune_for_clusters(
            start, split.atoms, split.clusters, strategy if clusters else "S3", options, schedule
        )
        _finish(tuned, out)
        for element, own in split.tests.items():
            console.say(f"{element}: {_described(learning.evaluate(tuned, own))}")


def _described(errors: "FrameErrors") -> str:
    whole = f"{errors['energy_mae']:.3g} eV, and " if "energy_mae" in errors else ""
    return (
        f"{errors['frames']:,} frames. Force MAE {errors['force_mae']:.3g} eV/Å "
        f"(predicting zero: {errors['zero_force_mae']:.3g}). "
        f"Energy MAE {whole}{errors['energy_within_runs_mae']:.3g} eV within each run."
    )


@app.command()
def evaluate(
    frames: Frames, model: Model = None, as_json: AsJson = False, device: Device = "auto"
) -> None:
    """Show the errors on labelled frames, which the model should not have trained on."""
    from catloop.agents.potentials import learning, scoring

    potential = _loaded(model, device)
    with console.showing_progress():
        errors = learning.evaluate(potential, _frames(frames))
    if as_json:
        console.show_json(errors)
        return
    console.say(_described(errors))
    if scoring.is_limited_by_noise(errors):
        console.say(
            "The frames' own forces do not sum to zero, which shows noise of about "
            f"{errors['force_noise']:.2g} eV/Å. "
            "No potential can do much better on them. A higher cutoff would lower it."
        )
    if "energy_mae" not in errors:
        console.say(f"The model gives {potential.card.kind} energies, and the frames do not.")


@app.command()
def check(frames: Frames, model: Model = None, device: Device = "auto") -> None:
    """Confirm that a checkpoint was loaded rightly, on frames like those that it learned from."""
    from catloop.agents.potentials import learning, scoring, splits

    potential = _loaded(model, device)
    with console.showing_progress():
        sample = splits.evenly_spaced(_frames(frames), CHECKED_FRAMES)
        errors = learning.evaluate(potential, sample)
    console.say(f"Every weight has its place in the {potential.card.network}.", _described(errors))
    if not scoring.beats_no_force(errors):
        raise CatloopError(
            "its forces are little better than none. Either it was loaded wrongly, or these frames "
            "are unlike its training data, or too near a minimum to tell."
        )
    console.say("Passed.")


@app.command()
def relax(
    file: Annotated[Path, Argument(help="Structures.")],
    out: Annotated[Path, Option(help="The extxyz file to write.")],
    model: Model = None,
    fmax: Annotated[float, Option(min=0, help="In eV/Å.")] = 0.05,
    steps: Annotated[int, Option(min=0)] = 200,
    device: Device = "auto",
) -> None:
    """Relax structures, and print how each ended as CSV. Cells stay as they are."""
    from catloop.agents.potentials import relaxing
    from catloop.atomistic.files import read_structures
    from catloop.atomistic.frames import to_extxyz

    if out.exists():
        raise CatloopError(f"{out} exists already, and is left as it is.")
    potential = _loaded(model, device)
    with console.showing_progress():
        found = relaxing.relax(potential, read_structures(file).whole().structures, fmax, steps)
    write_whole(out, to_extxyz(each.structure for each in found).encode())
    rows: list[list[object]] = [
        ["id", f"{potential.card.kind}_energy_eV", "largest_force", "steps", "note"]
    ]
    for relaxed in found:
        structure, energy, force, count = relaxed
        note = "; ".join(relaxing.caveats(potential, relaxed, fmax))
        rows.append([structure.name, round(energy, 4), round(force, 4), count, note])
    sys.stdout.write(to_csv(rows))


@app.command()
def attention(
    frames: Frames,
    model: Model = None,
    atom: Annotated[
        int | None, Option(min=1, help="From 1. By default, the adsorbate's first.")
    ] = None,
    block: Annotated[int | None, Option(min=1, help="From 1. By default, the last.")] = None,
    metal: Annotated[
        list[str] | None, Option(help="Elements that are not support, if the frames do not say.")
    ] = None,
    plot: Annotated[Path | None, Option(help="A picture to write.")] = None,
    scores: Annotated[Path | None, Option(help="A CSV file to write, of every score.")] = None,
    device: Device = "auto",
) -> None:
    """Print how each head's attention follows the support's charges, for each run's last frame."""
    from catloop.agents.potentials.attention import attention_by_run
    from catloop.reports import attention as pictures
    from catloop.reports.plots import rendered

    potential = _loaded(model, device)
    atom_index = None if atom is None else atom - 1
    block_index = -1 if block is None else block - 1
    with console.showing_progress():
        found = attention_by_run(potential, _frames(frames), metal or [], atom_index, block_index)
    sys.stdout.write(to_csv(pictures.correlation_rows(found)))
    if scores:
        write_whole(scores, to_csv(pictures.score_rows(found)).encode())
    if plot:
        write_whole(plot, rendered(pictures.attention_figure(found), plot.suffix[1:] or "png"))
