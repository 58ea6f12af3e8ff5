"""Phase retrieval: only the magnitudes of the short-time spectrum are known."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ....core.guide import SPACES
from ...degradation import Degradation, Region, Traits
from ...dsp import mel
from ...dsp.phase_gradients import integrate_phases
from ...dsp.spectra import TINY, Stft, power, smooth
from ...recording import Recording
from . import TASK
from .baseline import griffin_lim

REFLECTIONS, RELAXATION = 36, 0.95
"""Relaxed averaged reflections run so many rounds, with this β. More rounds fit better, slowly."""
PROJECTIONS, MOMENTUM = 18, 0.99
"""Fast Griffin-Lim then runs so many rounds, with this momentum."""
STRONGEST_COUPLING, STEADY_NEPERS = 0.1, 0.005
"""The coupling of channels is at most the first. It halves where a channel's share of the
magnitude moves by the second, in nepers a frame."""
STEADY_BINS, STEADY_FRAMES = 3, 5
"""That movement is averaged over these spans."""
SCRAMBLING_BYTES = 110
"""Scrambling the phases needs so much working memory for each sample."""


def _channel_coupling(magnitudes: Tensor) -> Tensor:
    """How strongly each channel's phase is drawn to that of their sum.

    Magnitudes say nothing of the phase between channels, and left alone it drifts apart. Where a
    channel's share holds steady, it is taken to carry one panned sound, in phase in all.
    """
    shares = (magnitudes + TINY).log() - (magnitudes.sum(0) + TINY).log()
    variation = smooth(torch.gradient(shares, dim=-1)[0].abs(), STEADY_BINS, STEADY_FRAMES)
    return STRONGEST_COUPLING / (1 + (variation / STEADY_NEPERS).square())


def _retrieve_phase(magnitudes: Tensor, start: Tensor, stft: Stft) -> Tensor:
    """A waveform with `magnitudes`, from the phases of the waveform `start`.

    Averaged reflections (Luke, 2005) get out of the shallow minima where Griffin-Lim would stay,
    and its fast form (Perraudin et al., 2013) then settles.
    """
    length = start.shape[-1]
    # The copy has the magnitudes' memory order, which makes the products below faster.
    coupling = torch.empty_like(magnitudes).copy_(_channel_coupling(magnitudes)).numpy()

    def measured(spectrum: Tensor) -> Tensor:
        # NumPy's complex arithmetic is several times as fast as torch's.
        values = spectrum.numpy() + coupling * spectrum.numpy().sum(0)
        values *= magnitudes.numpy() / (np.abs(values) + TINY)
        return torch.from_numpy(values)

    def consistent(spectrum: Tensor) -> Tensor:
        return stft(stft.inverse(spectrum, length))

    spectrum = measured(stft(start))
    for _ in range(REFLECTIONS):
        fitted = measured(spectrum)
        reflected = consistent(spectrum.lerp(fitted, 2)).add_(spectrum).sub_(fitted)
        spectrum = fitted.lerp_(reflected, RELAXATION)
    previous = spectrum = measured(spectrum)
    for _ in range(PROJECTIONS):
        latest = consistent(measured(spectrum))
        spectrum, previous = previous.lerp_(latest, 1 + MOMENTUM), latest
    return stft.inverse(measured(spectrum), length)


@dataclass(frozen=True)
class LostPhase(Degradation):
    """The measurement is |STFT(x)|, under the mel models' window and hop.

    It is stored as the waveform x, which is smaller than its magnitudes, so `apply` changes
    nothing. Whatever uses the measurement must read only the magnitudes.
    """

    task = TASK
    traits = Traits(linear=True, hides=False, phase="lost", noise=0, spaces=SPACES)

    def describe(self) -> str:
        return "Phase lost: only the magnitudes are used."

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return samples

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        return log_mel

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return griffin_lim(observed)

    def audible(self, observed: Tensor, rate: int) -> Tensor:
        """Resynthesise the magnitudes with random phases, the same in every channel."""
        Recording(observed, rate).require_short("shown without its phase", SCRAMBLING_BYTES)
        stft = mel.stft_at(rate)
        magnitudes = stft(observed).abs()
        turns = torch.rand(magnitudes.shape[1:], generator=torch.Generator().manual_seed(0))
        scrambled = torch.polar(magnitudes, 2 * torch.pi * turns)
        # Frames with unrelated phases add in power, not in amplitude.
        return stft.inverse(scrambled, observed.shape[-1]) * (stft.size / stft.hop) ** 0.5

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Integrate the phase from the magnitudes' gradient.

        All channels get one phase, since separate ones would smear the stereo image.
        """
        stft = mel.stft_at(rate)
        spectrum = stft(observed)
        phases = integrate_phases(power(spectrum).sqrt(), stft)
        return stft.inverse(spectrum.abs() * phases, observed.shape[-1])

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Fit a waveform to the measured magnitudes, starting from the phases of `restored`."""
        stft = mel.stft_at(rate)
        return _retrieve_phase(stft(observed).abs(), restored, stft)
