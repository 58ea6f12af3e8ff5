"""A lossy codec has dropped patches of the spectrum below its cutoff."""

from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from ....core.guide import SPACES
from ...degradation import Degradation, Region, Traits
from ...dsp.spectra import TINY, Stft, power
from ...recording import Recording
from . import TASK, holes
from .cutoff import HIGHEST_OF_NYQUIST, LongTermSpectrum
from .envelope import WINDOW_SECONDS
from .filter_fit import Cutoff

LOWEST_HERTZ = 2000
"""Codecs spend their bits below this frequency first, and valleys there are the music's own."""
HIGHEST_HERTZ = 15_000
"""Even a generous MP3 has holes from about 16 kHz up, where few can hear them."""
EXCERPT_SECONDS, MOST_EXCERPTS = 1, 24
"""Holes are counted in so many excerpts of this length."""
FEWEST_HOLES, FEWEST_ALONE, PLAIN_HOLES = 0.025, 0.05, 0.1
"""The shares of the band in holes that only just count as damage, under a cutoff and with none,
and that are plain. The valleys between the partials of intact music reach about 0.02."""
PEAK_QUANTILE = 0.97
"""A starved codec spends bits on its top band only now and then, which this quantile shows."""


@dataclass(frozen=True)
class CodecHoles(Degradation):
    """Patches of the spectrum that were rounded to zero, from `LOWEST_HERTZ` up to `top` Hz."""

    task = TASK
    traits = Traits(linear=True, hides=False, phase="kept", noise=0, spaces=SPACES)
    wants_model = False
    is_final = True

    top: float
    share: float
    """The share of that band that lies in holes."""

    def describe(self) -> str:
        return f"A codec has left holes in {self.share:.0%} of the treble that it kept."

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length, LOWEST_HERTZ, self.top)]

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        """A codec drops only what is faint, so to a loss it is as good as no change."""
        return samples

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        return log_mel

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Add noise of the power that is missing, as newer codecs do. Nothing is taken away."""
        stft = Stft.at(rate, WINDOW_SECONDS)
        spectrum = stft(observed)
        band, _, missing = _survey(stft, spectrum, self.top)
        noise = stft(_noise_like(spectrum[:, band], observed.shape[-1]))[:, band]
        spectrum.zero_()[:, band] = noise.mul_(missing.div_(power(noise).mean()).sqrt_())
        return observed + stft.inverse(spectrum, observed.shape[-1])

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """The holes are too small for a model to have a say."""
        return self.estimate(observed, rate)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """The textbook leaves holes as they are."""
        return observed


def find_holes(audio: Recording) -> tuple[Cutoff | None, CodecHoles | None]:
    """Look for a codec's holes, and return them with the cutoff that they lie under.

    Where most of a band is holes, the usual cutoff lies below it, and the codec's own is higher.
    """
    spectrum = LongTermSpectrum(audio)
    if (cutoff := spectrum.cutoff()) is None:
        # A codec that leaves audible holes also cuts the top off, unless the rate has done that.
        top = HIGHEST_OF_NYQUIST * audio.rate / 2
        return None, _holes_under(audio, top, FEWEST_ALONE) if top < HIGHEST_HERTZ else None
    peaks = spectrum.cutoff(PEAK_QUANTILE)
    own = peaks if peaks and peaks.knee > cutoff.corner else cutoff
    found = _holes_under(audio, min(own.knee, HIGHEST_HERTZ), FEWEST_HOLES)
    # A codec's filter bank leaves mirror images too, but above them there is still music.
    return (own._replace(is_mirrored=False), found) if found else (cutoff, None)


def _holes_under(audio: Recording, top: float, fewest: float) -> CodecHoles | None:
    if top < 2 * LOWEST_HERTZ:
        return None
    stft = Stft.at(audio.rate, WINDOW_SECONDS)
    excerpts = audio.excerpts(min(audio.length, EXCERPT_SECONDS * audio.rate), MOST_EXCERPTS)
    share = fmean(holes.share(*_survey(stft, stft(part.float()), top)[1:]) for part in excerpts)
    return CodecHoles(top, share) if share >= fewest else None


def _survey(stft: Stft, spectrum: Tensor, top: float) -> tuple[slice, Tensor, Tensor]:
    """Return the bins that may have holes, the power that they have, and the power they lack."""
    spacing = float(stft.hertz[1])
    band = slice(round(LOWEST_HERTZ / spacing), round(top / spacing))
    powers = power(spectrum[:, : band.stop])
    return band, powers[band], holes.missing(powers, spacing)[band]


def _noise_like(spectrum: Tensor, length: int) -> Tensor:
    """White noise, (channels, length), with the balance and the width of that spectrum."""
    flat = torch.view_as_real((spectrum * power(spectrum).rsqrt_()).mT).flatten(1)
    variances, axes = torch.linalg.eigh((flat @ flat.T).double())
    root = axes * (variances.clamp(min=0) / (variances.sum() + TINY)).sqrt() @ axes.T
    white = torch.randn(len(flat), length, generator=torch.Generator().manual_seed(0))
    return root.float() @ white
