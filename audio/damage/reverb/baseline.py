"""The textbook removal of a known room, and of an unknown one."""

import torch
from scipy import fft
from torch import Tensor
from torch.nn.functional import pad

from ...dsp.spectra import TINY, Stft, power, smooth

NOISE_RATIO = 0.002
"""The noise's power over the signal's. Of the values from 0.0001 to 0.2, this gives the lowest LSD
on the benchmark's own music and church, so any advantage from tuning is the baseline's."""
WPE_WINDOW_SECONDS, WPE_POWER_BINS = 0.032, 3
"""Linear prediction works in frames of this length, weighted by the power over so many bins."""
WPE_BINS_AT_ONCE = 32
"""So many bins are solved together, which bounds the memory and does not change the result."""


def wiener(samples: Tensor, response: Tensor, lead: int, noise: float = NOISE_RATIO) -> Tensor:
    """Wiener deconvolution, X = Y·H* / (|H|² + noise), with the direct sound at sample `lead`."""
    length = samples.shape[-1]
    size = fft.next_fast_len(length + response.shape[-1], real=True)
    transfer = torch.fft.rfft(pad(response, (0, size - response.shape[-1])).roll(-lead, -1))
    dry = torch.fft.rfft(samples, size) * transfer.conj() / (transfer.abs().square() + noise)
    restored: Tensor = torch.fft.irfft(dry, size)[:, :length]
    return restored


def wpe(wet: Tensor, rate: int, delay: int = 4, taps: int = 30, damping: float = 0.1) -> Tensor:
    """Dereverberate by weighted prediction error (Nakatani et al., 2010).

    Each bin loses what `taps` earlier frames predict of it, the nearest lying `delay` frames back.
    `damping` is a ridge, as a share of the Gram matrix's mean diagonal, that lets held notes
    survive. The defaults did best on music in a church.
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
