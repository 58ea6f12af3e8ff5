"""Reverberation by a room of which only the decay time is known."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from scipy.signal import fftconvolve
from torch import Tensor
from torch.nn.functional import pad

from ...degradation import Degradation, Region, Traits
from ...dsp import mel
from ...dsp.spectra import TINY, Stft, convolve, power, smooth
from ...recording import Recording
from . import TASK
from .room import convolve_bands

LATE_SHARE = 0.25
"""This share of the power is taken to be late reverb. Many rooms have more, but taking more away
costs more music than reverb."""
LATE_SECONDS = 0.05
"""Reflections that come sooner than this are heard as part of the direct sound."""
RIPPLE_SECONDS, RIPPLE_EXCERPTS = 10, 12
"""The early reflections are measured on at most so many excerpts of this length."""
RIPPLE_WINDOW_SECONDS = 0.512
"""A longer window resolves the ripple of later reflections, and more of the music's partials."""
RIPPLE_BINS, RIPPLE_DEPTH_BINS = 129, 259
"""Ripple is what varies within the first of these spans. Its depth is measured over the second."""
MOST_RIPPLE_VARIANCE = 0.5
"""Where the log power varies more than this, the ripple is the music's own and is scaled down."""
LIFTER_SECONDS = 0.15
"""The cepstrum fades with this time constant, so that later reflections are corrected less."""
LATE_BINS, LATE_FRAMES = 17, 3
"""The power that predicts the late reverb is averaged over these spans."""
SUBTRACTION_FLOOR = 0.5
"""Spectral subtraction leaves at least this share of a bin's power. Less is drier, and rougher."""
BROAD_BAND_BINS, MOST_MAKEUP_NEPERS = 129, 1
"""The level is restored in bands of this width, by at most this gain either way."""
WPE_WINDOW_SECONDS, WPE_POWER_BINS = 0.032, 3
"""Linear prediction works in frames of this length, weighted by the power over so many bins."""
WPE_BINS_AT_ONCE = 32
"""So many bins are solved together, which bounds the memory and does not change the result."""


@dataclass(frozen=True)
class UnknownRoom(Degradation):
    """Polack's model of a room: a direct sound, and then noise that decays exponentially."""

    task = TASK
    traits = Traits(linear=True, hides=False, phase="unknown", noise=0, spaces=("mel", "output"))

    seconds: float
    """RT60: the time in which the reverb falls by 60 dB."""
    equaliser: Tensor | None = field(default=None, compare=False, repr=False)
    """The filter that undoes the early reflections, once `prepare` has measured them."""

    def describe(self) -> str:
        return f"Reverb from an unknown room with a decay time of {self.seconds:.2f} s."

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def prepare(self, whole: Recording, later: Sequence[Degradation] = ()) -> Self:
        """Measure the early reflections on the whole recording.

        The room stays while the notes change, so a long stretch tells the two apart.
        """
        size = min(whole.length, RIPPLE_SECONDS * whole.rate)
        excerpts = whole.excerpts(size, RIPPLE_EXCERPTS)
        return replace(self, equaliser=_ripple_equaliser(excerpts, whole.rate))

    def _arrival(self, step: float) -> Tensor:
        """Return the share of power in each interval of `step` seconds, until it is 40 dB down."""
        times = torch.arange(0, LATE_SECONDS + 2 * self.seconds / 3, step)
        late = 10 ** (-6 * times / self.seconds) * (times >= LATE_SECONDS - step / 2)
        arrival = LATE_SHARE * late / late.sum()
        arrival[0] = 1 - LATE_SHARE
        return arrival

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        """Convolve with one fixed draw from the model, which is only typical of the room."""
        envelope = self._arrival(1 / rate).sqrt()
        signs = torch.randn(len(envelope), generator=torch.Generator().manual_seed(0)).sign()
        return convolve(samples, envelope * signs * signs[0])

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        return convolve_bands(
            log_mel, self._arrival(mel.HOP / mel.RATE).expand(log_mel.shape[-1], -1)
        )

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Equalise the early reflections, cancel what can be predicted, and subtract the rest."""
        stft = Stft.at(rate)
        equaliser = (
            _ripple_equaliser([observed], rate) if self.equaliser is None else self.equaliser
        )
        spectrum = stft(_wpe(_filter(observed, equaliser), rate))
        spectrum *= (1 - self._late(observed, stft)).clamp(min=SUBTRACTION_FLOOR).sqrt()
        # The room has unit energy, so each broad band of the dry sound is as loud as the wet.
        lost = power(stft(observed)).mean(1, keepdim=True) / power(spectrum).mean(1, keepdim=True)
        makeup = smooth(lost.log(), bins=BROAD_BAND_BINS) / 2
        gain = makeup.clamp(-MOST_MAKEUP_NEPERS, MOST_MAKEUP_NEPERS).exp()
        return stft.inverse(spectrum * gain, observed.shape[-1])

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """Apply weighted prediction error, with the settings that did best on music in a church."""
        return _wpe(observed, rate, delay=4, taps=30, damping=0.1)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """The direct sound counts as measured: `restored` has a say only where reverb dominates."""
        stft = Stft.at(rate)
        classical = self.estimate(observed, rate)
        change = stft(restored - classical) * self._late(observed, stft)
        return classical + stft.inverse(change, observed.shape[-1])

    def _late(self, observed: Tensor, stft: Stft) -> Tensor:
        """(bins, frames): the share of the observed power that is late reverb."""
        wet = smooth(power(stft(observed)), LATE_BINS, LATE_FRAMES).double()
        tail = self._arrival(stft.hop / stft.rate)
        tail[0] = 0
        return (_filter(wet, tail) / wet).clamp(0, 1).float()


def _filter(rows: Tensor, response: Tensor) -> Tensor:
    """Convolve each row with a causal `response`, keeping its length. No gradient passes."""
    whole = fftconvolve(rows.numpy(), response.to(rows)[None].numpy(), axes=-1)
    return torch.from_numpy(whole[:, : rows.shape[-1]])


def _ripple_equaliser(excerpts: list[Tensor], rate: int) -> Tensor:
    """A filter that undoes early reflections, which put one fine ripple on every spectrum."""
    stft = Stft.at(rate, RIPPLE_WINDOW_SECONDS)
    energies = (power(stft(excerpt.float())) for excerpt in excerpts)
    ripples = [(energy / smooth(energy, RIPPLE_BINS)).mean(1, keepdim=True) for energy in energies]
    ripple = torch.stack(ripples).mean(0).log()
    ripple -= smooth(ripple, RIPPLE_BINS)
    variance = smooth(ripple.square(), RIPPLE_DEPTH_BINS) + TINY
    ripple *= (MOST_RIPPLE_VARIANCE / variance).clamp(max=1)
    # A room with a strong direct sound is close to minimum phase: its cepstrum is causal.
    cepstrum = torch.fft.irfft(ripple[:, 0])[: stft.size // 2]
    cepstrum *= torch.exp(-torch.arange(len(cepstrum)) / (LIFTER_SECONDS * rate))
    cepstrum[0] = 0
    inverse = torch.fft.irfft(torch.exp(-torch.fft.rfft(cepstrum, 2 * stft.size)))
    return inverse[: stft.size]


def _wpe(wet: Tensor, rate: int, delay: int = 4, taps: int = 32, damping: float = 0.5) -> Tensor:
    """Dereverberate by weighted prediction error (Nakatani et al., 2010).

    Each bin loses what `taps` earlier frames predict of it, the nearest lying `delay` frames back.
    `damping` is a ridge, as a share of the Gram matrix's mean diagonal, that lets held notes
    survive.
    """
    stft = Stft.at(rate, WPE_WINDOW_SECONDS)
    spectrum = stft(wet)
    weights = smooth(power(spectrum), bins=WPE_POWER_BINS).rsqrt()
    bands = spectrum.split(WPE_BINS_AT_ONCE, dim=1)
    for band, weight in zip(bands, weights.split(WPE_BINS_AT_ONCE), strict=True):
        past = pad(band, (delay + taps - 1, 0)).unfold(-1, taps, 1)[:, :, : band.shape[-1]]
        weighted = past * weight[..., None]
        gram = (weighted.mH @ weighted).sum(0)
        ridge = damping * gram.diagonal(dim1=1, dim2=2).real.mean(1) + TINY
        gram += ridge[:, None, None] * torch.eye(taps)
        predictor = torch.linalg.solve(gram, (weighted.mH @ (band * weight)[..., None]).sum(0))
        band -= (past @ predictor)[..., 0]
    return stft.inverse(spectrum, wet.shape[-1])
