"""Everything above a cutoff frequency is lost."""

import cmath
import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ....core.errors import GeodesicError
from ....core.guide import SPACES
from ....core.windows import Span
from ...degradation import Degradation, Region, Traits
from ...dsp.spectra import low_pass, power, smooth
from ...recording import Recording
from . import LOWEST_HERTZ, TASK, envelope
from .baseline import copy_top_octave

HIGHEST_HERTZ = 20_000
"""Nothing is made up above the range of hearing."""
INTACT_SHARE = 0.985
"""Only bins below this share of the cutoff are copied, which keeps clear of the filter's slope."""
ENVELOPE_BINS = 3
"""The copied band is divided by its power over so many bins. More leaves more of its partials."""
COPIES_THAT_COUNT = 4
"""About so many copies, the lowest, hold most of the new band's power."""
TREBLE_HERTZ, BASS_SLOPE_DB = 1500, 12
"""Under a lower cutoff it is notes that are lost, or that never were there, and a copy would be
heard as noise. For each octave lower, the new band falls by so many more dB an octave."""
CROSSOVER_SHARE, CROSSOVER_WIDTH = 0.985, 0.01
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
    survives_to: float = 0.0
    """What is observed from `cutoff` up to here is weakened music, which the estimate keeps."""
    treble: float = 0.0
    """The new band's level in dB, relative to the predicted one."""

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
        if self.corner is None:
            return f"The band above {self.cutoff:.0f} Hz is lost."
        lost = f"The band above the cutoff of {self.corner:.0f} Hz is lost."
        if round(self.cutoff) >= round(self.corner):
            return lost
        return (
            f"{lost} The sound just below it is weakened too, so the repair starts at "
            f"{self.cutoff:.0f} Hz."
        )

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

        The top intact octave is repeated upwards, divided by its own envelope, and given the one
        that a regression predicts. Where something has survived, it only makes up the difference.
        """
        stft = envelope.transform(rate, self.cutoff)
        spectrum, hertz = stft(observed), stft.hertz
        spacing = float(hertz[1])
        edge = int(INTACT_SHARE * self.cutoff / spacing)
        spectrum[:, int((hertz <= max(self.cutoff, self.survives_to)).sum()) :] = 0
        powers = power(spectrum)
        present = smooth(powers, bins=ENVELOPE_BINS)

        # Frames add up in phase only if the shift is a whole number of cycles a hop.
        hops_a_window = stft.size // stft.hop
        shift = edge // 2 // hops_a_window * hops_a_window
        lost = torch.arange(edge, max(edge, int((hertz < HIGHEST_HERTZ).sum())))
        target = envelope.predict(powers, edge, spacing, lost) * self._trim(lost / edge)[:, None]
        for copy, wanted in enumerate(target.split(shift), start=1):
            source, own = (
                slice(edge + i * shift, edge + i * shift + len(wanted)) for i in (-1, copy - 1)
            )
            gain = (wanted - present[own]).clamp_(min=0).div_(present[source]).sqrt_()
            # Copies in phase would add up to a train of pulses. Schroeder's phases spread them out.
            turn = cmath.exp(1j * math.pi * copy**2 / COPIES_THAT_COUNT)
            spectrum[:, own].add_(spectrum[:, source] * gain, alpha=turn)
        return self.put_back(observed, stft.inverse(spectrum, observed.shape[-1]), rate)

    def _trim(self, ratios: Tensor) -> Tensor:
        """The gain in power of the new band, at these multiples of its lowest frequency."""
        slope = BASS_SLOPE_DB * max(0, math.log2(TREBLE_HERTZ / self.cutoff))
        return 10 ** ((self.treble - slope * ratios.log2()) / 10)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Take the band below the cutoff from `observed`, and the band above from `restored`."""
        crossover = CROSSOVER_SHARE * self.cutoff
        return restored + low_pass(observed - restored, rate, crossover, CROSSOVER_WIDTH)
