"""The textbook's cure for hiss: power spectral subtraction."""

from torch import Tensor

from ...dsp.spectra import TINY, Stft
from .floor import Floor, density, mid_side

FRAME_SECONDS = 0.032
OVERSUBTRACTION, SPECTRAL_FLOOR = 2.0, 0.02
"""So many times the noise's power is taken from each bin, which keeps at least this share."""


def subtracted(samples: Tensor, rate: int, floor: Floor) -> Tensor:
    stft = Stft.at(rate, FRAME_SECONDS)
    spectrum = stft(mid_side(samples))
    kept = 1 - OVERSUBTRACTION * floor.at(stft.hertz) / (density(spectrum, stft) + TINY)
    gain = kept.clamp(min=SPECTRAL_FLOOR).sqrt()
    return mid_side(stft.inverse(gain * spectrum, samples.shape[-1]))
