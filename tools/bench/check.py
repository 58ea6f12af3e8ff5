"""Check the pack on a music model: every measurement that depends on its weights, in one run."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from geodesic_guidance.audio import files
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.guide.view import View
from geodesic_guidance.cli import evaluate, models
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate import music_study, tables
from geodesic_guidance.evaluate.layout import as_markdown
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.restore import music
from geodesic_guidance.restore.recipes import Choices

from . import quality, speed, veto
from .conventions import conventions

VERDICT_TASKS = ("1 s gap", "4 kHz")


def _conventions(checkpoint: MusicCheckpoint, found: list[Path], args: Namespace) -> None:
    waveforms = [View.mono(clip).waveform(clip.samples) for clip in map(music_study.load, found)]
    print(as_markdown(conventions(checkpoint, waveforms)))


def _cost(checkpoint: MusicCheckpoint, found: list[Path], args: Namespace) -> None:
    """Time whole jobs at the command's precision. One step has a job's peak of memory."""
    clip = music_study.load(found[0])
    prior = speed.clocked(checkpoint, True, clip)
    networks = prior.unet, checkpoint.autoencoder(checkpoint.is_large)
    table = []
    for recipe in ("default", "fast"):
        run, _ = speed.timed(prior, clip, "gaps", Choices(recipe, steps=args.steps, keep="model"))
        terms, one_step = [Term(music_study.TASKS["gaps"](clip))], Choices(recipe, steps=1)
        used = speed.memory(recipe, partial(music.restore, terms, prior, one_step), *networks)
        table.append(used | {"seconds": run.seconds})
    print(f"A gap in {clip.seconds:g} s of audio, on {speed.device_name()}.\n")
    print(as_markdown(table))


def _verdicts(checkpoint: MusicCheckpoint, found: list[Path], args: Namespace) -> None:
    steps = ["--steps", str(args.steps)] if args.steps else []
    rows = veto.rows_of({args.model or checkpoint.catalogue.default: checkpoint.folder}, *steps)
    print(as_markdown(veto.measure(found, VERDICT_TASKS, rows)[0]))


def _quality(checkpoint: MusicCheckpoint, found: list[Path], args: Namespace) -> None:
    quality.main(args)


def _table_1(checkpoint: MusicCheckpoint, found: list[Path], args: Namespace) -> None:
    if not args.paper_files:
        print("It is left out, since --paper-files is 0.")
        return
    methods = evaluate.known(args.method or music_study.METHODS, music_study.METHODS, "method")
    rows = tables.sampled_rows(Choices("paper", steps=args.steps), methods)
    study = music_study.study(checkpoint, music_study.PAPER_TASKS, {m: rows[m] for m in methods})
    evaluate.report(study, tables.spread(found, args.paper_files), args.out / "table-1")


PARTS = {
    "conventions": ("The round trip and the open conventions", _conventions),
    "cost": ("Time and memory", _cost),
    "verdicts": ("The check's verdicts", _verdicts),
    "quality": ("The music table", _quality),
    "table-1": ("The DGG paper's Table 1", _table_1),
}
"""The quickest come first, so that a run that is cut short has reported the most."""


def main(args: Namespace) -> None:
    parts = evaluate.known(args.part or list(PARTS), PARTS, "part")
    if not (found := evaluate.files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    if "quality" in parts:
        quality.room_of(args)  # A missing room stops the run now, and not after a download.
    checkpoint = models.checkpoint(MusicCheckpoint, args.model)
    for title, report in (PARTS[part] for part in parts):
        print(f"\n## {title}\n", flush=True)
        report(checkpoint, found, args)
