"""Tables of tasks × rows over a folder of clean files, with a journal to resume from."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..restore.recipes import METHODS, Choices
from .journal import Journal, fingerprint

Scores = dict[str, Any]
"""A number is averaged over the files. A [restored, clean] pair of numbers gives the ratio of their
means, and a pair of embeddings the Fréchet distance between the two sets."""
Table = list[dict[str, Any]]
"""A table is a list of lines, each of which maps a column's name to a value."""

_FORMATS = {
    "MOS": ".2f",
    "SNR": ".1f",
    "PSNR": ".2f",
    "movement": ".2f",
    "detail": ".2f",
    "colourfulness": ".2f",
    "speed-up": ".1f",
    "seconds": ".1f",
    "consistency": ".4f",
}


class Row[Damaged, Clean](NamedTuple):
    """A row is one way to restore, which a table sets beside the others for every task."""

    name: str
    restore: Callable[[Damaged], Clean]
    settings: str = ""
    """All that decides its result. A journal entry made with other settings is not reused."""
    most_files: int | None = None
    """A slow row is measured on only so many files, spread over the folder."""


@dataclass(frozen=True)
class Study[Clean, Damaged]:
    """A study damages clean files in known ways, restores them, and scores the results."""

    load: Callable[[Path], Clean]
    tasks: Mapping[str, Callable[[Clean], Damaged]]
    """Each damages a clean original, under the name that the table gives it."""
    rows: Callable[[str], Sequence[Row[Damaged, Clean]]]
    """It takes a task's name, and gives the rows that are compared on that task."""
    score: Callable[[Clean, Damaged, Clean], Scores]
    """It takes the original, the damaged and the restored."""
    settings: str
    """All that decides the damage and the scores, besides the files and the code."""


def sampled_rows(choices: Choices, methods: Iterable[str]) -> dict[str, Choices]:
    """Each row's choices: with no guidance from noise and from the estimate, then by method."""
    plain = Choices(seed=choices.seed, strength=0)
    if choices.recipe != "paper":
        plain = replace(plain, steps=choices.steps)
    chosen = {name: replace(choices, method=METHODS[name]()) for name in methods}
    return {"unguided": replace(plain, start=1, temperature=1), "warm only": plain, **chosen}


def spread(files: Sequence[Path], most: int) -> list[Path]:
    """Pick up to `most` files evenly over the list, since names often group files by kind."""
    count = min(most, len(files))
    return [files[i * len(files) // count] for i in range(count)]


def evaluate(
    study: Study[Any, Any], files: Sequence[Path], journal: Path, announce: Callable[[str], None]
) -> Table:
    """One line for each task and row. Only what `journal` lacks is announced and measured."""
    done = Journal(journal)
    cells: dict[tuple[str, str], list[Scores]] = defaultdict(list)
    for index, file in enumerate(files):
        clean, identity = study.load(file), fingerprint(file)
        for task, degrade in study.tasks.items():
            damaged = degrade(clean)
            for row in study.rows(task):
                if row.most_files is not None and file not in spread(files, row.most_files):
                    continue
                key = [identity, study.settings, task, row.name, row.settings]
                if (scores := done.get(key)) is None:
                    announce(f"{index + 1}/{len(files)} {file.name}: {task}, {row.name}")
                    began = time.perf_counter()
                    restored = row.restore(damaged)
                    seconds = time.perf_counter() - began
                    scores = {**study.score(clean, damaged, restored), "seconds": seconds}
                    done.add(key, scores)
                cells[task, row.name].append(scores)
    return [
        {"task": task, "row": row, "files": len(results), **summarise(results)}
        for (task, row), results in cells.items()
    ]


def summarise(results: list[Scores]) -> Scores:
    """The scores of several files as one, by the rules that `Scores` states."""
    summary: Scores = {}
    for name in dict.fromkeys(name for result in results for name in result):
        values = [result[name] for result in results if name in result]
        if not isinstance(values[0], list):
            summary[name] = fmean(values)
            continue
        restored, clean = zip(*values, strict=True)
        if not isinstance(clean[0], list):
            summary[name] = fmean(restored) / (fmean(clean) or float("nan"))
        elif sum(map(len, clean)) > 1:
            summary[name] = frechet_distance(*_moments(restored), *_moments(clean))
    return summary


def frechet_distance(mean_a: Tensor, cov_a: Tensor, mean_b: Tensor, cov_b: Tensor) -> float:
    """The squared Fréchet distance of two Gaussians: ‖μa − μb‖² + tr(Σa + Σb − 2·√(Σa·Σb))."""
    shared = torch.linalg.eigvals(cov_a @ cov_b).sqrt().real.sum()
    return float((mean_a - mean_b).square().sum() + cov_a.trace() + cov_b.trace() - 2 * shared)


def _moments(sets: Sequence[list[list[float]]]) -> tuple[Tensor, Tensor]:
    vectors = torch.tensor([vector for one in sets for vector in one], dtype=torch.float64)
    return vectors.mean(0), vectors.T.cov()


def formatted(name: str, value: Any) -> str:
    return format(value, _FORMATS.get(name, ".3f")) if isinstance(value, float) else str(value)
