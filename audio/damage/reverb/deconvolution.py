"""Wiener deconvolution of a stretch of audio whose reverb rings on past its ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor
from torch.nn.functional import pad

from ...dsp.spectra import TINY

Array = NDArray[np.float32]

NOISE_RATIOS = 10 ** np.arange(-4, 1.1, 0.5, dtype=np.float32)
"""These ratios of noise power to dry power are tried: −40 to +10 dB, in steps of 5."""
FIRST_NOISE_RATIO, NOISE_ROUNDS = 1e-2, 2
"""The fit of the noise starts from this ratio, and is refined so many times."""
NOISE_BANDS = 12
"""Each of so many bands gets its own ratio. More follow coloured noise, on less evidence each."""
BLOCK_BINS = 64
"""The dry spectrum is taken to be flat over so many bins, so that what varies is the room."""
ROUGH_ITERATIONS, FINAL_ITERATIONS = 6, 16
"""Conjugate gradients take so many steps while the noise is fitted, and then for the result."""


@dataclass(frozen=True, eq=False)
class WienerFilter:
    """H*/(|H|² + noise), on a circle of `size` samples, of which those in `unknown` were not heard.

    The sound that rang on past either end is solved for, so that the ends do not ring.
    """

    transfer: NDArray[np.complex64]
    """H, (channels, bins)."""
    noise: Array
    """The noise's power over the dry sound's, (bins,)."""
    size: int
    unknown: slice

    @classmethod
    def fitted(cls, observed: Tensor, response: Tensor, lead: int, from_rest: bool) -> Self:
        """Fit the noise to `observed`. It shows as energy in the response's notches, and so does
        any error in the response."""
        length, ring = observed.shape[-1], response.shape[-1]
        size = fft.next_fast_len(length + (2 if from_rest else 1) * ring, real=True)
        unknown = slice(length, length + ring if from_rest else size)
        transfer = fft.rfft(pad(response, (0, size - ring)).roll(-lead, -1).numpy())
        gains = np.abs(transfer) ** 2

        wet = pad(observed, (0, size - length)).numpy()
        noise = np.full(gains.shape[-1], FIRST_NOISE_RATIO, dtype=np.float32)
        for _ in range(NOISE_ROUNDS):
            _solve_unobserved(wet, unknown, gains + noise, ROUGH_ITERATIONS)
            noise = _noise_ratio(wet, gains)
        return cls(transfer, noise, size, unknown)

    @property
    def gains(self) -> Array:
        """|H|², (channels, bins)."""
        return np.asarray(np.abs(self.transfer) ** 2)

    def __call__(self, wet: Tensor) -> Tensor:
        length, variance = wet.shape[-1], self.gains + self.noise
        whole = pad(wet, (0, self.size - length)).numpy()
        _solve_unobserved(whole, self.unknown, variance, FINAL_ITERATIONS)
        return torch.from_numpy(_filter(whole, self.transfer.conj() / variance)[:, :length])


def _filter(samples: Array, transfer: NDArray[np.inexact]) -> Array:
    return np.asarray(fft.irfft(fft.rfft(samples) * transfer, samples.shape[-1]))


def _solve_unobserved(wet: Array, unknown: slice, variance: Array, iterations: int) -> None:
    """Move `wet[:, unknown]` towards its likeliest values, given each frequency's variance."""
    shape = wet[:, unknown].shape

    def restricted(transfer: Array) -> LinearOperator:
        def product(values: Array) -> Array:
            whole = np.zeros_like(wet)
            whole[:, unknown] = values.reshape(shape)
            return _filter(whole, transfer)[:, unknown].ravel()

        return LinearOperator((wet[:, unknown].size,) * 2, product, dtype=np.float32)

    right_side = -_filter(wet, 1 / variance)[:, unknown].ravel()
    change, _ = cg(
        restricted(np.reciprocal(variance)), right_side, maxiter=iterations, M=restricted(variance)
    )
    wet[:, unknown] += change.reshape(shape)


def _noise_ratio(wet: Array, gains: Array) -> Array:
    """Noise power over dry power at each frequency, by maximum likelihood in a few bands."""
    bins = gains.shape[-1]
    usable = bins // BLOCK_BINS * BLOCK_BINS
    energy = (np.abs(fft.rfft(wet)[:, :usable]) ** 2).reshape(len(wet), -1, BLOCK_BINS) + TINY
    blocks = gains[:, :usable].reshape(len(gains), -1, BLOCK_BINS)
    costs = np.stack(
        [
            np.log(blocks + ratio).mean((0, 2)) + np.log((energy / (blocks + ratio)).mean((0, 2)))
            for ratio in NOISE_RATIOS
        ]
    )
    best = [band.sum(1).argmin() for band in np.array_split(costs, NOISE_BANDS, axis=1)]
    centres = (np.arange(NOISE_BANDS) + 0.5) * bins / NOISE_BANDS
    return np.exp(np.interp(np.arange(bins), centres, np.log(NOISE_RATIOS[best]))).astype(
        np.float32
    )
