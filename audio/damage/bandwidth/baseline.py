"""The textbook extension of the band of mono audio at 16 kHz."""

import math

import torch
from torch import Tensor

from ...dsp import mel
from ...dsp.spectra import TINY, Stft, smooth


def copy_top_octave(samples: Tensor, cutoff: float) -> Tensor:
    """Repeat the octave under `cutoff` upwards, falling at the slope of the last two octaves."""
    stft = Stft(mel.RATE, 1024, 256)
    spectrum = stft(samples)
    edge = int(0.97 * cutoff / stft.hertz[1]) // 8 * 8
    levels = (smooth(spectrum.abs().square(), bins=5) + TINY).log()[0]
    slope = (levels[edge // 2 : edge].mean() - levels[edge // 4 : edge // 2].mean()).clamp(max=0)
    lost = torch.arange(edge, spectrum.shape[1])
    source = edge // 2 + (lost - edge) % (edge // 2)
    gains = (slope / 2 * (lost / source).log() / math.log(2)).exp()
    spectrum[:, edge:] = spectrum[:, source] * gains[:, None]
    return stft.inverse(spectrum, samples.shape[-1])
