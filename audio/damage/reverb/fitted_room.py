"""A measured impulse response, used only in the bands in which it fits the recording."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor
from torch.nn.functional import pad

from ...degradation import Degradation
from ...dsp.spectra import TINY, Stft, power
from ...recording import Recording, resample
from . import ripple
from .refinement import refined
from .room import Room

MOST_EXCERPTS = 6
"""The response is tried on at most so many excerpts."""
TRIAL_RATE = 48_000
"""They are tried at this rate at most, which covers all that is heard."""
HIGHEST_RATE = 96_000
"""Faster audio is repaired at half its rate, since air carries no reverb above 44 kHz."""
WINDOW_SECONDS = 0.046
"""The dry sound's variance is taken to be steady for this long."""
EDGES_HERTZ = (250, 500, 1000, 2000, 3000, 4500, 6500, 9000, 12_000, 15_000, 18_000, 21_000)
"""The response is judged in the bands between these. Narrower ones would give less evidence."""
NEIGHBOURS = (0.25, 0.5, 0.25)
"""Each band's evidence is pooled with that beside it."""
CREDIT = 0.5
"""Each band also gets this share of the median band's margin. Held bass notes show little of any
room, and a response that fits most bands is likely to fit theirs."""
LEAST_GAIN = 0.05
"""The log-likelihood that a band must gain, in nats a bin. An exact response gains about 0.5, and
a wrong one loses as much."""
DIFFUSE_RIPPLE, RIPPLE_HERTZ = np.euler_gamma, 100
"""Over this span, the log of a diffuse room's mean gain exceeds its mean log by Euler's constant.
A response with less ripple can gain less, and do less harm, so less is asked of it."""
TOLERANCE = 0.02
"""A band may fall short by so many nats, so that a response with no ripple is taken on trust."""
FEWEST_BANDS = 2
"""A single band may fit by chance."""
TREBLE_HERTZ, LEAST_LIFT = 12_000, 0.5
"""Above this frequency a room often passes too little to show its ripple. A response that fits all
below is trusted there too, in the bands whose log power it raises by at least so much."""
CROSSOVER_HERTZ = 40
"""The repair fades into the untouched sound over this span."""

Band = tuple[float, float]


class Trial(NamedTuple):
    """What deconvolution did to one excerpt."""

    dry: Tensor
    margins: np.ndarray
    """By how much each band's gain in log-likelihood exceeds what is asked of it."""
    losses: np.ndarray
    """How far each band's log power fell, once the overall level is restored."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRoom(Room):
    """A room that is undone in some `bands`. The others are left as they were heard."""

    wants_model = False

    bands: tuple[Band, ...]
    """In Hz, in order."""
    gain: float = 1.0
    """It keeps the level, since a response says nothing of how loud the dry sound was."""
    corrections: tuple[str, ...] = ()
    """Sentences on how the response was refined."""

    @classmethod
    def of(cls, measured: Room, audio: Recording) -> Self | None:
        """Refine the response and try it on the recording. It is None if it does not fit."""
        room, stretch, is_denoised = refined(measured, audio)
        room = replace(room, from_rest=False)
        rate = min(audio.rate, TRIAL_RATE)
        wet = ripple.excerpts(audio, MOST_EXCERPTS, rate)
        trials = [_trial(room, excerpt, rate) for excerpt in wet]
        fits = _fitting_bands(trials, rate)
        if fits.sum() < FEWEST_BANDS:
            return None

        bands = _joined(fits, rate)
        before, after = (
            sum(float(_within(bands, piece, rate).square().sum()) for piece in pieces)
            for pieces in (wet, [trial.dry for trial in trials])
        )
        corrections = []
        if stretch != 1:
            change = "lengthened" if stretch > 1 else "shortened"
            corrections.append(f"The response was {change} by {abs(stretch - 1):.3%} to fit.")
        if is_denoised:
            corrections.append("Noise was taken out of the response.")
        gain = math.sqrt((before + TINY) / (after + TINY))
        return cls(
            room.response,
            room.lead,
            room.from_rest,
            bands=bands,
            gain=gain,
            corrections=tuple(corrections),
        )

    def remarks(self) -> list[str]:
        if self.bands == ((0, math.inf),):
            return list(self.corrections)
        nyquist = self.response.rate / 2
        spans = ", and ".join(f"{low:g} and {min(high, nyquist):g} Hz" for low, high in self.bands)
        fit = f"The response fits the recording only between {spans}. The rest is left alone."
        return [*self.corrections, fit]

    def merged(self, other: Degradation) -> Self | None:
        """Two responses are two rooms, one after the other."""
        return None

    @property
    def _everywhere(self) -> Room:
        return Room(self.response, self.lead, self.from_rest)

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        wet = super().apply(samples, rate) / self.gain
        return samples + _within(self.bands, wet - samples, rate)

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        """Outside the bands this is only typical of the room, and `put_back` drops what it did."""
        return super().apply_mel(log_mel) - math.log(self.gain)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        if rate > HIGHEST_RATE:
            wet, start = (resample(x, rate, rate // 2) for x in (observed, restored))
            change = resample(self.put_back(wet, start, rate // 2) - wet, rate // 2, rate)
            return observed + pad(change, (0, observed.shape[-1] - change.shape[-1]))
        dry = self.gain * self._everywhere.put_back(observed, restored / self.gain, rate)
        return observed + _within(self.bands, dry - observed, rate)


def _edges(rate: int) -> list[float]:
    return [0, *(edge for edge in EDGES_HERTZ if edge < rate / 2), math.inf]


def _fitting_bands(trials: list[Trial], rate: int) -> np.ndarray:
    margins = np.mean([trial.margins for trial in trials], 0)
    margins += CREDIT * max(np.median(margins), 0)
    fits: np.ndarray = ndimage.correlate1d(margins, NEIGHBOURS, mode="nearest") > 0
    treble = np.array(_edges(rate)[:-1]) >= TREBLE_HERTZ
    if fits[~treble].all():
        fits |= np.mean([trial.losses for trial in trials], 0) <= -LEAST_LIFT
    return fits


def _joined(fits: np.ndarray, rate: int) -> tuple[Band, ...]:
    """The runs of neighbouring bands that fit."""
    edges, runs = _edges(rate), ndimage.find_objects(ndimage.label(fits)[0])
    return tuple((edges[run.start], edges[run.stop]) for (run,) in runs)


def _within(bands: tuple[Band, ...], samples: Tensor, rate: int) -> Tensor:
    """The part of `samples` in those bands, with no delay. It is differentiable."""
    length = samples.shape[-1]
    size = fft.next_fast_len(length + 4 * rate // CROSSOVER_HERTZ, real=True)
    hertz = torch.fft.rfftfreq(size, 1 / rate)

    def above(edge: float) -> Tensor:
        rise = ((hertz - edge) / CROSSOVER_HERTZ + 1).clamp(0, 1)
        return (torch.pi / 2 * rise).sin().square()

    weights = torch.stack([above(low) - above(high) for low, high in bands]).sum(0)
    part: Tensor = torch.fft.irfft(torch.fft.rfft(samples, size) * weights.to(samples), size)
    return part[..., :length]


def _by_band(values: np.ndarray, rate: int) -> np.ndarray:
    """The mean in each band of values, (bins,), that run from 0 Hz to the Nyquist frequency."""
    splits = [int(2 * edge / rate * len(values)) for edge in _edges(rate)[1:-1]]
    return np.array([band.mean() for band in np.split(values, splits)])


def _trial(room: Room, wet: Tensor, rate: int) -> Trial:
    """Deconvolve an excerpt as the repair will, and say by how much each band passes.

    If each bin of the dry spectrogram is Gaussian with a variance of its own, a filter W makes the
    recording likelier by mean(log|Y|² − log|W·Y|²) + mean(log|W|²). The right response gains by
    filling its notches and emptying the rests. A wrong one adds a room of its own, and loses.
    """
    inverse = room.inverse(wet, rate)
    dry = room.corrected(wet, inverse(wet), inverse, rate)
    stft, gains = Stft.at(rate, WINDOW_SECONDS), inverse.gains.astype(float) + TINY
    sparser = (power(stft(wet)).log() - power(stft(dry)).log()).mean(1).numpy()
    shrinkage = gains / (gains + inverse.noise)
    jacobian = np.log((shrinkage * (2 - shrinkage)) ** 2 / gains).mean(0)
    trend = ndimage.uniform_filter1d(gains, round(RIPPLE_HERTZ * inverse.size / rate) | 1)
    depth = _by_band(np.log(trend.clip(TINY) / gains).mean(0), rate) / DIFFUSE_RIPPLE
    asked = (LEAST_GAIN + TOLERANCE) * depth.clip(0, 1) - TOLERANCE
    fall, overall = _by_band(sparser, rate), 2 * math.log((wet.norm() + TINY) / (dry.norm() + TINY))
    return Trial(dry, fall + _by_band(jacobian, rate) - asked, fall - overall)
