"""What the check saves from a bad model, and what it costs, measured through the command."""

import json
import shutil
import tempfile
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from scipy import stats
from tabulate import tabulate

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.degradation import Degradation
from geodesic_guidance.audio.dsp.hearing import opinion
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in, known
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.opinion import MARGIN_SECONDS, mos
from geodesic_guidance.evaluate.tables import Table
from geodesic_guidance.priors import hub
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.restore.rendering import Source
from geodesic_guidance.restore.sampling import NO_MODEL

from .command import restore

SECONDS = 10
"""So much of each file is taken."""
GAP_SECONDS = {"300 ms gap": 0.3, "1 s gap": 1, "3 s gap": 3}
CUTOFFS = {"2 kHz": 2000, "4 kHz": 4000}


class Outcome(NamedTuple):
    """One repair's scores, report and cost."""

    mos: float
    opinion: float
    """The check's own score of the same audio."""
    report: str
    seconds: float
    """Of CPU time."""


def scrambled_starter(folder: Path) -> Path:
    """Copy the starter with its UNet's weights shuffled, to be rendered as a published model is."""
    shutil.copytree(MusicCheckpoint.catalogue.starter, folder)
    [file], generator = (folder / "unet").glob("*.safetensors"), torch.Generator().manual_seed(0)
    shuffled = {
        name: weights.flatten()[torch.randperm(weights.numel(), generator=generator)].view_as(
            weights
        )
        for name, weights in load_file(file).items()
    }
    save_file(shuffled, file)
    index = hub.read_json(folder / hub.INDEX)
    del index["_small_vocoder"]
    (folder / hub.INDEX).write_text(json.dumps(index))
    return folder


def damage(task: str, clean: Recording) -> tuple[Degradation, list[str]]:
    """A task's damage, and the options that tell the command of it. A gap is in the middle."""
    if task in CUTOFFS:
        return Bandwidth(CUTOFFS[task]), ["--task", "bandwidth", "--cutoff", str(CUTOFFS[task])]
    start, stop = ((clean.seconds + side * GAP_SECONDS[task]) / 2 for side in (-1, 1))
    return Gaps.at([(start, stop)], clean), ["--task", "gaps", "--gap", f"{start} - {stop}"]


def repair(clean: Recording, task: str, folder: Path, *options: str) -> Outcome:
    """Damage `clean`, restore it by the command with these options, and score the result."""
    cause, told = damage(task, clean)
    damaged = Recording(cause.apply(clean.samples, clean.rate), clean.rate)
    began = time.process_time()
    restored, report = restore(damaged, folder, *told, *options)
    seconds, margin = time.process_time() - began, round(MARGIN_SECONDS * clean.rate)
    [(start, stop)] = cause.gaps() or [(0, clean.length)]
    part = slice(max(0, start - margin), stop + margin)
    own = opinion(clean.samples[:, part], restored.samples[:, part], clean.rate)
    return Outcome(mos(clean, restored, cause.gaps()), own, report, seconds)


def _agreement(outcomes: list[Outcome]) -> str:
    ours, theirs = [o.opinion for o in outcomes], [o.mos for o in outcomes]
    return (
        f"Over {len(outcomes)} repairs, the check's score and Zimtohrli's have a rank correlation "
        f"of {stats.spearmanr(ours, theirs).statistic:.2f}, and differ by "
        f"{fmean(abs(o.opinion - o.mos) for o in outcomes):.2f} on average."
    )


def _verdicts(reports: list[str]) -> str:
    """Count the reports in which the check kept each source."""
    kept = {s.value: sum(f"Kept {s.value}" in report for report in reports) for s in Source}
    return ", ".join(f"{source}: {count}" for source, count in kept.items() if count)


def _lines(task: str, outcomes: dict[str, list[Outcome]]) -> Iterator[dict[str, Any]]:
    for row, own in outcomes.items():
        yield {
            "task": task,
            "model, keep": row,
            "MOS": fmean(outcome.mos for outcome in own),
            "model kept": f"{sum(NO_MODEL not in o.report for o in own)} of {len(own)}",
            "verdicts": _verdicts([outcome.report for outcome in own]),
            "CPU s": fmean(outcome.seconds for outcome in own),
        }


def rows_of(models: Mapping[str, Path], *options: str) -> dict[str, list[str]]:
    """The command's options for no model, and for each named folder unchecked and checked."""
    return {"none": ["--model", "none"]} | {
        f"{name}, {keep}": ["--model", str(folder), "--keep", keep, *options]
        for name, folder in models.items()
        for keep in ("model", "best")
    }


def measure(
    found: Sequence[Path], tasks: Sequence[str], rows: Mapping[str, list[str]]
) -> tuple[Table, list[Outcome]]:
    """Return a line for each task and row, and all the repairs behind them."""
    table: Table = []
    repairs: list[Outcome] = []
    with tempfile.TemporaryDirectory() as scratch:
        for task in tasks:
            outcomes = defaultdict(list)
            for file in found:
                whole = files.read(file).recording
                clean = Recording(whole.samples[:, : SECONDS * whole.rate].float(), whole.rate)
                for row, options in rows.items():
                    outcomes[row].append(repair(clean, task, Path(scratch), *options))
            table += _lines(task, outcomes)
            repairs += chain(*outcomes.values())
    return table, repairs


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    every = GAP_SECONDS | CUTOFFS
    tasks = known(args.task or list(every), every)
    with tempfile.TemporaryDirectory() as scratch:
        scrambled = scrambled_starter(Path(scratch, "scrambled"))
        rows = rows_of({"starter": MusicCheckpoint.catalogue.starter, "scrambled": scrambled})
        wanted = {row: rows[row] for row in known(args.row or list(rows), rows, "row")}
        table, repairs = measure(found, tasks, wanted)
    print(tabulate(table, "keys", "github", floatfmt=".2f"), _agreement(repairs), sep="\n\n")
