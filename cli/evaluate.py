"""`geodesic evaluate`: a study of a folder of clean files, printed and saved as a table."""

import sys
from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ..audio import files
from ..core.errors import GeodesicError
from ..evaluate import layout, tables
from ..priors.checkpoint import Checkpoint
from ..priors.music import MusicCheckpoint
from ..priors.pixels import PixelCheckpoint
from ..restore.recipes import Choices
from .arguments import NO_MODEL
from .models import checkpoint


def main(args: Namespace) -> None:
    if args.model == NO_MODEL and args.method:
        raise GeodesicError("A method needs a model. Leave out --method, or name another --model.")
    choices = Choices(args.recipe, steps=args.steps, seed=args.seed)
    study: tables.Study[Any, Any]
    if found := files_in(args.folder, files.SUFFIXES, args.limit):
        from ..evaluate import music_study

        tasks = known(args.task or music_study.PAPER_TASKS, music_study.TASKS)
        rows = tables.sampled_rows(choices, args.method or music_study.METHODS)
        study = music_study.study(model(MusicCheckpoint, args.model), tasks, rows)
    else:
        from ..evaluate import image_study

        if not (found := files_in(args.folder, image_study.SUFFIXES, args.limit)):
            raise GeodesicError(
                f"{args.folder} holds no audio and no pictures. Name another folder."
            )
        tasks = known(args.task or image_study.PAPER_TASKS, image_study.TASKS)
        rows = tables.sampled_rows(choices, args.method or image_study.METHODS)
        study = image_study.study(model(PixelCheckpoint, args.model), tasks, rows, args.network)
    report(study, found, args.out)


def model[Kind: Checkpoint](kind: type[Kind], name: str | None) -> Kind | None:
    """The checkpoint that --model names, or None if it asks for none."""
    return None if name == NO_MODEL else checkpoint(kind, name)


def report(study: tables.Study[Any, Any], found: Sequence[Path], out: Path) -> None:
    """Print the table, and leave it and its journal in `out`."""
    if not any(study.rows(task) for task in study.tasks):
        raise GeodesicError("Nothing is left to measure. Choose other tasks, or another model.")
    for file in found:  # A bad file stops the run now, not hours into it.
        study.load(file)
    out.mkdir(parents=True, exist_ok=True)
    journal = out / "journal.jsonl"
    table = tables.evaluate(study, found, journal, lambda line: print(line, file=sys.stderr))
    layout.write_csv(table, out / "table.csv")
    print(layout.as_markdown(table))
    print(f"\nWrote {out / 'table.csv'}")


def files_in(folder: Path, suffixes: Collection[str], limit: int | None) -> list[Path]:
    if not folder.is_dir():
        raise GeodesicError(f"There is no folder {folder}.")
    found = sorted(f for f in folder.glob("[!.]*") if f.suffix.lower() in suffixes)
    return tables.spread(found, limit or len(found))


def known(asked: Sequence[str], names: Collection[str], kind: str = "task") -> Sequence[str]:
    """What was asked for, if all of it is among `names`."""
    if unknown := [name for name in asked if name not in names]:
        raise GeodesicError(
            f"There is no {kind} {unknown[0]!r} here. Choose from {', '.join(names)}."
        )
    return asked
