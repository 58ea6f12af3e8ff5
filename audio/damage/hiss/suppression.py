"""A Wiener filter whose gains do not follow the chance peaks of the noise, which would warble.

The power under the noise is estimated from coarse to fine. A finer view replaces a coarser one only
where they differ by more than noise could, so the gain is constant wherever there is only hiss.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ...dsp.spectra import TINY, Stft, pool, smooth
from .floor import Floor, density, mid_side

FRAME_SECONDS = (0.012, 0.046, 0.14)
"""The results of these windows are averaged: a short one keeps attacks, and a long one partials."""
VIEWS = ((60, 30), (40, 2), (3, 8), (3, 2))
"""The bins and frames in a cell of each view: wide, for attacks, for partials, and fine."""
VIEW_SMOOTHING = 3
"""Each view is then smoothed over so many cells each way."""
INDEPENDENT_SHARE = 0.53
"""With a Hann window and a hop of a quarter, this share of bins, and of frames, is independent."""
THRESHOLD = 3.8
"""A finer view counts where it differs by this many deviations."""
SHARPENING_ROUNDS, SHARPENING_SIZE = 2, 3
"""Steps of expectation-maximisation, on means over so many bins and frames, fit the gain to single
partials."""
AGREEMENT = 2.0
"""A repair agrees with the measurement while what it removes has under this many floors' power."""
AGREEMENT_SECONDS, AGREEMENT_SIZE = 0.046, 9
"""That is judged with frames of this length, over so many bins and frames."""


def suppressed(samples: Tensor, rate: int, floor: Floor, reduction: float) -> Tensor:
    """The samples with their hiss lowered by `reduction` dB."""
    turned, total = mid_side(samples), torch.zeros_like(samples)
    for seconds in FRAME_SECONDS:
        stft = Stft.at(rate, seconds)
        spectrum = stft(turned)
        gain = _wiener_gain(_in_floors(spectrum, stft, floor)).clamp_(min=10 ** (-reduction / 20))
        total += stft.inverse(spectrum.mul_(gain), samples.shape[-1])
    return mid_side(total / len(FRAME_SECONDS))


def within_floor(removed: Tensor, rate: int, floor: Floor) -> Tensor:
    """`removed`, turned down wherever it is too loud to have been hiss."""
    stft = Stft.at(rate, AGREEMENT_SECONDS)
    spectrum = stft(mid_side(removed))
    ratio = smooth(_in_floors(spectrum, stft, floor), AGREEMENT_SIZE, AGREEMENT_SIZE)
    gain = ratio.div_(AGREEMENT).clamp_(min=1).rsqrt_()
    return mid_side(stft.inverse(spectrum.mul_(gain), removed.shape[-1]))


def _in_floors(spectrum: Tensor, stft: Stft, floor: Floor) -> Tensor:
    """The a posteriori SNR: each bin's power over that of the hiss."""
    return density(spectrum, stft).div_(floor.at(stft.hertz)).add_(TINY)


def _wiener_gain(ratio: Tensor) -> Tensor:
    gain = _resized(1 - 1 / _expected(ratio).clamp(min=1), ratio)
    local = smooth(ratio, SHARPENING_SIZE, SHARPENING_SIZE)
    for _ in range(SHARPENING_ROUNDS):
        music = gain.mul_((gain * local).add_(1))
        gain = music.div_(1 + music)
    return gain


def _expected(ratio: Tensor) -> Tensor:
    """The mean of `ratio` at the finest view, by a garrotte on each view's change in dB."""
    level = ratio.new_zeros(len(ratio), 1, 1)
    for bins, frames in VIEWS:
        cell = min(bins, ratio.shape[-2]), min(frames, ratio.shape[-1])
        view = smooth(pool(ratio, *cell), VIEW_SMOOTHING, VIEW_SMOOTHING)
        count = cell[0] * cell[1] * (INDEPENDENT_SHARE * (VIEW_SMOOTHING + 1) / 1.5) ** 2
        level = _resized(level, view)
        change = view.log() - level
        level = level + change * (
            1 - (THRESHOLD**2 / (count * change.square())).clamp(max=1).square()
        )
    return level.exp()


def _resized(values: Tensor, like: Tensor) -> Tensor:
    """A spectrogram's frames lie one after another in memory, and these are laid out alike."""
    return interpolate(values.mT.contiguous()[None], like.mT.shape[-2:], mode="bilinear")[0].mT
