"""Correcting a measured impulse response by the ripple that the real room left on a recording."""

import math
from typing import NamedTuple

import numpy as np
import scipy
import soxr
import torch
from scipy import fft
from torch import Tensor
from torch.nn.functional import pad

from ...dsp.spectra import TINY, Stft, power, smooth
from ...recording import Recording, resample
from . import ripple
from .room import Room

RATE, EXCERPTS = 16_000, 4
"""The ripple is compared at this rate at most, on at most so many excerpts."""
LOWEST_HERTZ, TOP_SHARE = 200, 0.85
"""It is compared from this frequency up to this share of the Nyquist frequency."""
TAPER = 0.25
"""This share of an excerpt is faded, so that loud bands do not leak into quiet ones."""
MOST_STRETCH = 0.1
"""The search reaches past 44.1 kHz mistaken for 48. A degree of air temperature is 0.0017."""
GRID_STEP, PRECISION = 2e-5, 1e-8
"""The stretch is searched in these steps, and then polished. An error of 1e-5 turns 8 kHz by a
quarter of a radian in half a second."""
LEAST_CORRELATION, LEAST_IMPROVEMENT = 0.05, 1.01
"""A change is kept if it correlates more than chance does, and so many times as well as before."""
QUIET_SHARE = 0.15
"""This share of a response, at its end, is taken for the noise of its measurement."""
NOISE_WINDOW_SECONDS, NOISE_BINS, NOISE_FRAMES = 0.012, 9, 9
OVERSUBTRACTION = 1.5
"""So many times the noise's power is taken away, since the noise flutters about its mean."""


class Refined(NamedTuple):
    """A corrected impulse response, and the corrections that were made to it."""

    room: Room
    stretch: float
    """The factor by which the response was lengthened."""
    is_denoised: bool


class Spectrum:
    """The fine structure of some signals' mean power spectrum."""

    def __init__(self, pieces: list[Tensor], rate: int) -> None:
        longest = max(2 * ripple.EXCERPT_SECONDS * rate, pieces[0].shape[-1])
        size = fft.next_fast_len(longest, real=True)
        fine = (
            ripple.fine_structure(power(torch.fft.rfft(piece, size)), rate / size)
            for piece in pieces
        )
        self.values = torch.stack(list(fine)).mean(0).numpy()
        self.hertz = fft.rfftfreq(size, 1 / rate)

    def at(self, hertz: np.ndarray) -> np.ndarray:
        """Its values there, with unit norm, so that a dot product is a correlation."""
        values = np.interp(hertz, self.hertz, self.values)
        return np.asarray(values / (np.linalg.norm(values) + TINY))


def refined(room: Room, audio: Recording) -> Refined:
    """Undo a clock offset and take out noise, each only if the recording then fits better."""
    rate = min(audio.rate, RATE)
    pieces = ripple.excerpts(audio, EXCERPTS, rate)
    taper = torch.from_numpy(scipy.signal.windows.tukey(pieces[0].shape[-1], TAPER)).float()
    # On a logarithmic axis a stretch is a shift, so one correlation tries them all.
    hertz = np.exp(np.arange(math.log(LOWEST_HERTZ), math.log(TOP_SHARE * rate / 2), GRID_STEP))
    heard = Spectrum([piece * taper for piece in pieces], rate).at(hertz)

    def spectrum(response: Tensor) -> Spectrum:
        return Spectrum([resample(response, audio.rate, rate)], rate)

    def is_better(new: float, old: float) -> bool:
        return new > max(LEAST_IMPROVEMENT * old, LEAST_CORRELATION)

    response = room.response.samples
    measured, quieter = spectrum(response), _denoised(response, audio.rate)
    stretch = _best_stretch(heard, measured, hertz)
    if not is_better(heard @ measured.at(hertz * stretch), heard @ measured.at(hertz)):
        stretch = 1
    fit = heard @ measured.at(hertz * stretch)
    if is_denoised := is_better(heard @ spectrum(quieter).at(hertz * stretch), fit):
        response = quieter
    if stretch != 1:
        # The margin leaves room for the resampler's own ringing.
        padded = pad(response, (audio.rate // 100,) * 2).T.numpy()
        response = torch.from_numpy(soxr.resample(padded, 1, stretch, "VHQ")).T
    if is_denoised or stretch != 1:
        room = Room.measured(Recording(response, audio.rate), audio)
    return Refined(room, stretch, bool(is_denoised))


def _best_stretch(heard: np.ndarray, measured: Spectrum, hertz: np.ndarray) -> float:
    """The s for which H(s·f) correlates best with what was `heard` at the frequencies f."""
    shifts = scipy.signal.correlation_lags(len(hertz), len(hertz)) * GRID_STEP
    scores = scipy.signal.correlate(measured.at(hertz), heard, method="fft")
    near = np.abs(shifts) <= MOST_STRETCH
    coarse = shifts[near][scores[near].argmax()]
    best = scipy.optimize.minimize_scalar(
        lambda shift: -heard @ measured.at(hertz * math.exp(shift)),
        bounds=(coarse - GRID_STEP, coarse + GRID_STEP),
        options={"xatol": PRECISION},
    )
    return math.exp(best.x)


def _denoised(response: Tensor, rate: int) -> Tensor:
    """Fade each band out where its decay meets the noise, by a Wiener gain."""
    stft = Stft.at(rate, NOISE_WINDOW_SECONDS)
    spectrum = stft(response)
    energy = smooth(power(spectrum), NOISE_BINS, NOISE_FRAMES)
    noise = energy[:, -math.ceil(QUIET_SHARE * energy.shape[1]) :].mean(1, keepdim=True)
    gain = (1 - OVERSUBTRACTION * noise / energy).clamp(min=0)
    return stft.inverse(spectrum * gain, response.shape[-1])
