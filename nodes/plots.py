"""Pictures of a job, each (3, H, W) from 0 to 1. matplotlib is slow to load, so it loads late."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, pad

from ..audio.dsp.mel import triangular_filters
from ..audio.dsp.spectra import TINY, Stft, power
from ..audio.guide.mel_guide import MelGuide
from ..audio.guide.wave_guide import WaveGuide
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.windows import Span
from ..image.damage.likeness.distances import Likeness
from ..image.degradation import Measurement as PictureMeasurement

COLOURS = "magma"
RANGE_DB = 90
MOST_COLUMNS = 1000
BANDS = 160
CONTEXT_SECONDS = 4
METHOD = "geodesic_method"
"""Under this key, sampled AUDIO carries the name of its method to the plots."""


def _figure(width: float, height: float) -> Any:
    """Few inches at many dots to the inch, so that the text can be read on a small node."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=200, layout="constrained")


def _pixels(figure: Any) -> Tensor:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return torch.tensor(np.asarray(canvas.buffer_rgba())[..., :3]).movedim(-1, 0) / 255


def tasks_of(measurement: Measurement | PictureMeasurement | Likeness) -> str:
    """The names of the tasks that a measurement poses, for a title."""
    if isinstance(measurement, Likeness):
        return measurement.aspect
    return ", ".join(dict.fromkeys(d.task.name for d in measurement.degradations)) or "no damage"


def loss_curves(curves: Sequence[Sequence[float]], method: str, tasks: str) -> Tensor:
    figure = _figure(3.6, 2.4)
    axes = figure.subplots()
    for curve in curves:
        axes.plot(range(1, len(curve) + 1), curve, marker="." * (len(curve) < 3), linewidth=1)
    title = f"{method} on {tasks}" if curves else "No model was sampled"
    if len(curves) > 1:
        title += "\nEach line is one window or tile"
    axes.set(xlabel="guided pass", ylabel="loss")
    axes.set_title(title, wrap=True)
    axes.locator_params(axis="x", integer=True)
    axes.set_ylim(bottom=0)
    return _pixels(figure)


def _levels(audio: Recording, span: Span) -> tuple[Tensor, Tensor]:
    """Decibels, (bands, columns), and each band's centre in Hz. A long stretch is sampled."""
    stft = Stft.at(audio.rate)
    samples = audio.samples[:, slice(*span)].float()
    hop = max(stft.hop // 2, samples.shape[-1] // MOST_COLUMNS)
    energy = power(Stft(audio.rate, stft.size, hop)(samples))
    filters = triangular_filters(len(energy), audio.rate, audio.rate / 2, BANDS)
    filters = filters / filters.sum(0).clamp(min=TINY)
    return 10 * (filters.T @ energy + TINY).log10(), stft.hertz @ filters


def spectrograms(panels: Mapping[str, Recording], damaged: Sequence[Span]) -> Tensor:
    """One above the other on one colour scale, around the damage."""
    first = next(iter(panels.values()))
    earliest, latest = (damaged[0][0], damaged[-1][1]) if damaged else (0, first.length)
    start = max(0.0, earliest / first.rate - CONTEXT_SECONDS)
    stop = min(*(a.seconds for a in panels.values()), latest / first.rate + CONTEXT_SECONDS)
    if start >= stop:
        start = 0
    drawn = [_levels(a, (round(start * a.rate), round(stop * a.rate))) for a in panels.values()]
    top = drawn[0][0].max().item()
    figure = _figure(4.4, 3.8)
    rows = figure.subplots(len(panels), sharex=True)
    for axes, title, (levels, hertz) in zip(rows, panels, drawn, strict=True):
        extent = start, stop, 0, BANDS
        axes.imshow(
            levels,
            COLOURS,
            aspect="auto",
            origin="lower",
            extent=extent,
            vmin=top - RANGE_DB,
            vmax=top,
        )
        ticks = [f for f in (1000, 4000, 16_000) if f < hertz[-1]]
        axes.set_yticks(np.interp(ticks, hertz, range(BANDS)), [f"{f / 1000:g}" for f in ticks])
        axes.set(ylabel="kHz")
        axes.set_title(title, fontsize=9, wrap=True)
    rows[-1].set(xlabel="seconds")
    return _pixels(figure)


def live_spectrogram(guide: MelGuide | WaveGuide, estimate: Tensor) -> Image.Image:
    """A rough view that runs no decoder: a linear map fitted on the window's starting point."""
    from matplotlib import colormaps

    known, wanted = (pad(guide.frames(x).cpu(), (0, 1), value=1) for x in (guide.latent, estimate))
    levels, _ = _levels(Recording(guide.estimate, guide.view.rate), (0, guide.estimate.shape[-1]))
    levels = adaptive_avg_pool1d(levels, len(known)).T - levels.max()
    gram = known.T @ known
    ridge = 0.03 * gram.diagonal().mean() * torch.eye(len(gram))
    levels = levels.clamp(min=-RANGE_DB)
    fitted = wanted @ torch.linalg.solve(gram + ridge, known.T @ (levels - levels.mean(0)))
    shades = (1 + (fitted + levels.mean(0)) / RANGE_DB).clamp(0, 1).T.flip(0)
    return Image.fromarray(colormaps[COLOURS](shades.numpy(), bytes=True)[..., :3]).resize(
        (512, 256)
    )
