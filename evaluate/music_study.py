"""The DGG paper's Table 1: its tasks on the first seconds of each file, at 16 kHz mono."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.signal import resample_poly
from torch import Tensor

from ..audio import damage, files
from ..audio.dsp import mel
from ..audio.guide.losses import Term
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.tasks import experiments
from ..priors.clap import Clap
from ..priors.music import MusicCheckpoint
from ..priors.standalone import music_prior
from ..restore.diagnosis import examine, explain
from ..restore.music import restore
from ..restore.recipes import Choices
from . import opinion
from .journal import fingerprint
from .scores import score, score_with_mos
from .tables import Row, Scores, Study

Experiment = Callable[[Recording], Measurement]
"""An experiment damages a clean clip in one known way."""
MusicRow = Row[Measurement, Recording]

CLIP_SECONDS = 5.0
"""The length of the DGG paper's clips (Appendix B.2)."""
EXPERIMENTS = experiments(damage.TASKS)
METHODS = ("dps", "mpgd", "ditto", "dgg")
PAPER_TASKS = ("gaps", "bandwidth", "reverb", "phase")
# The DGG authors resample with torchaudio's defaults: a short Hann-windowed sinc, which aliases.
ZERO_CROSSINGS = 6
ROLLOFF = 0.99


def resample(samples: Tensor, rate: int, new_rate: int) -> Tensor:
    """Resamples the last axis by the DGG authors' filter, so that the tasks are theirs."""
    common = math.gcd(rate, new_rate)
    up, down = new_rate // common, rate // common
    cutoff = ROLLOFF / max(up, down)
    half = int(ZERO_CROSSINGS / cutoff)
    t = cutoff * np.arange(-half, half + 1)
    taps = cutoff * np.sinc(t) * np.cos(np.pi / 2 * t / ZERO_CROSSINGS) ** 2
    resampled = resample_poly(samples.numpy(), up, down, axis=-1, window=taps)
    return torch.from_numpy(resampled).to(samples.dtype)


def load(path: Path) -> Recording:
    """The start of a clean file, as the paper's clips are: mono, at 16 kHz."""
    file = files.read(path)
    whole = file.recording
    if file.lost:
        raise GeodesicError(
            f"Part of {path} does not decode, so it is not clean. Move it elsewhere."
        )
    if whole.seconds < CLIP_SECONDS - 0.01 or not whole.peak:
        raise GeodesicError(
            f"{path} is silent or shorter than {CLIP_SECONDS:g} s. Move it elsewhere."
        )
    mono = whole.samples[:, : round((CLIP_SECONDS + 1) * whole.rate)].mean(0, keepdim=True)
    length = round(CLIP_SECONDS * mel.RATE)
    return Recording(resample(mono.float(), whole.rate, mel.RATE)[:, :length], mel.RATE)


def degrade(name: str, clean: Recording, **settings: Any) -> Measurement:
    """One of the tasks' experiments, at the paper's settings unless others are given."""
    task, operation = EXPERIMENTS[name]
    return Measurement(clean).degraded_by(task.run(operation, clean, 0, **settings))


def gap(clean: Recording, seconds: float) -> Measurement:
    """A gap that starts where the paper's does."""
    return degrade("gaps", clean, times=f"2-{2 + seconds}")


def half_rate(clean: Recording) -> Measurement:
    """The paper's super-resolution task, by its authors' resampler and not by a steep filter."""
    low = clean.rate // 2
    samples = resample(resample(clean.samples, clean.rate, low), low, clean.rate)
    observed = Recording(samples[:, : clean.length], clean.rate)
    finding = examine(observed, damage.TASKS["bandwidth"], cutoff=low / 2)
    return explain(Measurement(observed), finding)


TASKS: dict[str, Experiment] = {name: partial(degrade, name) for name in EXPERIMENTS}
TASKS["bandwidth"] = half_rate


def without_model(measurement: Measurement) -> Recording:
    """The whole job with no prior, so that a model is not credited with the signal processing."""
    return restore([Term(measurement)], None, Choices()).result


MODEL_FREE_ROWS: list[MusicRow] = [
    Row("untouched", Measurement.audible),
    Row("classical", lambda m: Recording(m.baseline(), m.observed.rate)),
    Row("no model", without_model),
]


class MusicRows:
    """This loads one prior, and makes the rows of a table that sample from it."""

    def __init__(self, checkpoint: MusicCheckpoint) -> None:
        self.prior = music_prior(checkpoint)
        self.model = fingerprint(*checkpoint.weight_files("unet", "vae", "vocoder"))

    def sampled(self, name: str, choices: Choices) -> MusicRow:
        """Make a row that always keeps the model's result, since that is what a study measures."""
        choices = replace(choices, keep="model")
        settings = f"{self.model} {choices.for_music()} {choices.seed}"
        return Row(name, lambda m: restore([Term(m)], self.prior, choices).result, settings)


def scorer() -> tuple[Callable[[Recording, Measurement, Recording], Scores], str]:
    """The scores that can be had here without a model, and their name in a journal's keys."""
    if opinion.is_available():
        return score_with_mos, f"Zimtohrli {metadata.version('zimtohrli')}"
    return score, ""


def study(
    checkpoint: MusicCheckpoint | None, tasks: Sequence[str], rows: Mapping[str, Choices]
) -> Study[Recording, Measurement]:
    """Set up the study of `rows` on `tasks`. With no checkpoint, it has only model-free rows."""
    every_row, embed = [*MODEL_FREE_ROWS], None
    score_one, settings = scorer()
    if checkpoint is not None:
        maker = MusicRows(checkpoint)
        every_row += [maker.sampled(name, choices) for name, choices in rows.items()]
        clap = Clap(checkpoint) if "feature_extractor" in checkpoint.components else None
        if clap and clap.is_trained:
            embed, settings = lru_cache(2)(clap.embed), f"{settings} {maker.model}"

    def score_all(clean: Recording, measurement: Measurement, restored: Recording) -> Scores:
        scores = score_one(clean, measurement, restored)
        if embed:
            scores["FAD"] = [embed(restored).tolist(), embed(clean).tolist()]
        return scores

    chosen = {name: TASKS[name] for name in tasks}
    return Study(load, chosen, lambda task: every_row, score_all, settings)
