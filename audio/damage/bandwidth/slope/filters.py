"""The filters that muffle or thin a recording, as complex gains at any frequency."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ....dsp.spectra import TINY

Array = NDArray[np.float64]
Response = NDArray[np.complex128]


@dataclass(frozen=True)
class Butterworth:
    """A minimum-phase low-pass or high-pass, which is 3 dB down at `corner` Hz."""

    corner: float
    poles: int
    rate: int | None = None
    """The rate of a digital one, whose bilinear transform puts infinity at the Nyquist frequency.
    None stands for an analogue one."""
    is_high_pass: bool = False

    def response(self, hertz: Array) -> Response:
        ratio = hertz / self.corner
        if self.rate:
            angles = np.pi * np.minimum(hertz / self.rate, 0.5)
            ratio = np.tan(angles) / np.tan(np.pi * self.corner / self.rate)
        s = 1j * ratio
        roots = -np.exp(0.5j * np.pi * np.arange(1 - self.poles, self.poles, 2) / self.poles)
        denominator = np.prod(s[..., None] - roots, axis=-1)
        return np.asarray((s**self.poles if self.is_high_pass else 1) / denominator)

    def describe(self) -> str:
        side = "below" if self.is_high_pass else "above"
        return f"falls by {6 * self.poles} dB an octave {side} about {self.corner:.0f} Hz"


@dataclass(frozen=True)
class OnePole:
    """The digital low-pass y[n] = (1 − p)·x[n] + p·y[n − 1], with p = exp(−2π·corner / rate)."""

    corner: float
    rate: int
    poles = 1

    def response(self, hertz: Array) -> Response:
        pole = np.exp(-2 * np.pi * self.corner / self.rate)
        return np.asarray((1 - pole) / (1 - pole * np.exp(-2j * np.pi * hertz / self.rate)))

    def describe(self) -> str:
        return f"falls by 6 dB an octave above about {self.corner:.0f} Hz"


@dataclass(frozen=True)
class SincHighPass:
    """A windowed sinc with no delay: a step at `corner` Hz, blurred by a Gaussian of `width` Hz."""

    corner: float
    width: float

    def response(self, hertz: Array) -> Response:
        edges = (hertz - self.corner) / self.width, (-hertz - self.corner) / self.width
        return np.asarray(ndtr(edges[0]) + ndtr(edges[1]), complex)

    def describe(self) -> str:
        return f"is cut below about {self.corner:.0f} Hz"


LowPass = Butterworth | OnePole
HighPass = Butterworth | SincHighPass


def gain_db(filter: LowPass | HighPass | None, hertz: Array) -> Array:
    """The gain of a filter, or of none, at those frequencies."""
    if filter is None:
        return np.zeros_like(hertz)
    return np.asarray(10 * np.log10(np.abs(filter.response(hertz)) ** 2 + TINY))
