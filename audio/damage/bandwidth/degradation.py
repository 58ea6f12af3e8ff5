"""Everything above a cutoff frequency is lost."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ....core.errors import GeodesicError
from ....core.guide import SPACES
from ....core.windows import Span
from ...degradation import Degradation, Region, Traits
from ...dsp.spectra import Stft, low_pass, power, smooth
from ...recording import Recording
from . import LOWEST_HERTZ, TASK
from .baseline import copy_top_octave

HIGHEST_HERTZ = 20_000
"""Nothing is made up above the range of hearing."""
TYPICAL_SLOPE = -2.3
"""Music's log power falls by about this much an octave towards its treble, which is 10 dB."""
FLATTEST_SLOPE = -0.5
"""The new band falls at least this fast, in the same unit. Nearer 0 allows a brighter treble."""
WINDOW_SECONDS, FEWEST_BINS = 0.064, 48
"""The estimate's window is this long, or as long as it takes to have so many bins to copy from."""
INTACT_SHARE = 0.97
"""Only bins below this share of the cutoff are copied, which keeps clear of the filter's slope."""
TOP_BAND, MIDDLE_BAND = (3 / 4, 1), (3 / 8, 5 / 8)
"""The slope is measured between these two parts of the intact band."""
ENVELOPE_BINS, SLOPE_FRAMES = 5, 61
"""The envelope and its slope are averaged over these spans. Longer is steadier, but less exact."""
CROSSOVER_SHARE, CROSSOVER_WIDTH = 0.995, 0.01
"""Measured and new sound cross over on the cutoff's shoulder, so its slope leaves no stripe."""
PROBED_SHARE = 2**-0.5
"""The check hides the half octave under the cutoff."""


@dataclass(frozen=True)
class Bandwidth(Degradation):
    """A steep low-pass filter with no delay, after which the band above `cutoff` is lost."""

    task = TASK
    traits = Traits(linear=True, hides=True, phase="kept", noise=0, spaces=SPACES)

    cutoff: float
    """The frequency, in Hz, up to which nothing is damaged."""
    corner: float | None = None
    """A soft filter's nominal frequency. It weakens the band below too, so `cutoff` is lower."""

    @classmethod
    def below(cls, cutoff: float, audio: Recording) -> Self:
        """Keep the band below `cutoff` Hz, after checking that the sample rate allows it."""
        if not LOWEST_HERTZ <= cutoff < audio.rate / 2:
            raise GeodesicError(
                f"A cutoff of {cutoff:g} Hz does not suit audio at {audio.rate} Hz. Give one in Hz "
                f"from {LOWEST_HERTZ} to below {audio.rate / 2:g}, or resample to a higher rate."
            )
        return cls(cutoff)

    def describe(self) -> str:
        return f"The band above {self.cutoff:.0f} Hz is lost."

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return low_pass(samples, rate, self.cutoff)

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length, low=self.cutoff)]

    def with_probes(self, within: Span, audio: Recording) -> Self:
        return type(self)(PROBED_SHARE * self.cutoff)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return copy_top_octave(observed, self.corner or self.cutoff)

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Fill the lost band by spectral band replication.

        The top intact octave is repeated upwards, divided by its own envelope, and given one that
        continues the spectrum. Its slope is the mean of the measured and the typical one.
        """
        stft = Stft.at(rate, max(WINDOW_SECONDS, FEWEST_BINS / self.cutoff))
        spectrum, hertz = stft(observed), stft.hertz
        edge = int(INTACT_SHARE * self.cutoff / hertz[1])
        envelope = smooth(power(spectrum[:, :edge]), bins=ENVELOPE_BINS)
        top, middle = (envelope[int(a * edge) : int(b * edge)] for a, b in (TOP_BAND, MIDDLE_BAND))
        top_centre, middle_centre = sum(TOP_BAND) / 2, sum(MIDDLE_BAND) / 2
        level = top.log().mean(0)
        rise = smooth((level - middle.log().mean(0))[None], frames=SLOPE_FRAMES)
        measured = rise / math.log2(top_centre / middle_centre)
        slope = ((measured + TYPICAL_SLOPE) / 2).clamp(max=FLATTEST_SLOPE)

        # Frames add up in phase only if the shift is a whole number of cycles a hop.
        hops_a_window = stft.size // stft.hop
        shift = edge // 2 // hops_a_window * hops_a_window
        lost = torch.arange(edge, len(hertz))
        source = edge - shift + (lost - edge) % shift
        target = level + slope * torch.log2(lost / (edge * top_centre))[:, None]
        gain = (target.exp() / envelope[source]).sqrt() * (hertz[lost] < HIGHEST_HERTZ)[:, None]
        spectrum[:, edge:] = spectrum[:, source] * gain
        return self.put_back(observed, stft.inverse(spectrum, observed.shape[-1]), rate)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Take the band below the cutoff from `observed`, and the band above from `restored`."""
        crossover = CROSSOVER_SHARE * self.cutoff
        return restored + low_pass(observed - restored, rate, crossover, CROSSOVER_WIDTH)
