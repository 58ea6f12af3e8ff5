"""Predicting the spectral envelope above an edge from the spectrogram below it.

Bands are laid out in octaves from the edge, so one regression serves every cutoff. Levels are in
bels, log₁₀ of the power, and relative to the top intact bands, so the recording's gain plays no
part. Spectrograms are powers, (bins, frames), and an edge counts bins.
"""

import math

import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor

from ...dsp.spectra import TINY, Stft, smooth
from .regression import fitted, perceptron

WINDOW_SECONDS = 0.032
"""Short enough to follow a hi-hat, and long enough to tell partials from noise."""
FITTED_HERTZ = (1500, 18_000)
"""The regression knows edges in this range. Lower ones are heard through a longer window."""
HEARD = torch.tensor([-6, -4, -3, -2.5, -2, -1.5, -1.25, -1, -0.8, -0.6, -0.45, -0.3, -0.15, 0])
PREDICTED = torch.tensor([0, 0.1, 0.25, 0.45, 0.7, 1, 1.33, 1.67, 2, 2.5, 3, 3.75])
"""The borders of the bands that it hears and predicts, in octaves from the edge."""
TOP_BANDS = 3
"""So many of the heard bands give the level that all others are relative to."""
FOLLOWED = torch.tensor([-3, -1.5, -0.7, -0.3, 0])
LAGS = (-16, -10, -6, -4, -3, -2, -1, 0, 1, 2, 4, 8)
"""It follows a few broad bands over these frames around its own, which are 8 ms apart."""
NOTE_FRAMES, PHRASE_FRAMES = 21, 375
"""It also hears averages over about a note and a phrase."""
RANGE_BELS = 7
"""Relative levels are held within this range, which digital silence would leave."""
MEAN_OVER_MEDIAN = 0.15
"""The regression gives a band's median level, and its mean power lies about so many bels higher."""
BRIGHTEST_HERTZ, BRIGHTEST_SHARE, BRIGHTEST_SLOPE = 4000, 0.2, -2.2
"""Even bright records have only this share of their energy in the octave around that frequency,
and it falls as that power of the frequency. Distorted guitars would lead the regression past it."""
CHECKED_BANDS = 3
"""The check hides so many of the predicted bands under the edge, which is about half an octave."""
CHECK_SHARE = 0.3
"""This share of an overshoot in the check is taken off. The rest is seldom repeated higher up."""


def transform(rate: int, cutoff: float) -> Stft:
    """The transform whose spectrograms the regression expects."""
    return Stft.at(rate, WINDOW_SECONDS * max(1, FITTED_HERTZ[0] / cutoff))


def band_means(values: Tensor, borders: Tensor) -> Tensor:
    """Average (bins, frames) to (bands, frames) between `borders`, which may split a bin."""
    bins = torch.arange(min(len(values), math.ceil(borders[-1]) + 1))
    shares = (borders[:, None] - bins + 0.5).clamp(0, 1).diff(dim=0)
    return shares / shares.sum(1, keepdim=True).clamp(min=TINY) @ values[: len(bins)]


def band_levels(powers: Tensor, borders: Tensor) -> Tensor:
    return (band_means(powers, borders) + TINY).log10()


def features(powers: Tensor, edge: float, hertz: float) -> tuple[Tensor, Tensor]:
    """Return what the regression hears, (frames, features), and the level it is relative to."""
    logs = powers[: math.ceil(edge) + 1].log10()
    levels = band_levels(powers, edge * 2**HEARD)
    # The mean logarithm follows the noise between the partials, and treble is mostly noise.
    floors, followed = (band_means(logs, edge * 2**borders) for borders in (HEARD, FOLLOWED))
    reference = smooth(floors[-TOP_BANDS:], frames=NOTE_FRAMES).mean(0)
    # A frame is compared with those that sound, so that a pause does not darken its neighbours.
    weights = (reference - reference.max() + RANGE_BELS / 2).sigmoid()[None]

    def phrase(values: Tensor) -> Tensor:
        sums = uniform_filter1d(torch.cat([values * weights, weights]).double(), PHRASE_FRAMES)
        return torch.from_numpy(sums[:-1] / sums[-1]).float()

    usual, note = phrase(floors), smooth(floors, frames=NOTE_FRAMES)
    frames, around = torch.arange(len(reference)), smooth(followed, frames=NOTE_FRAMES)
    pitch = math.log2(min(max(hertz, FITTED_HERTZ[0]), FITTED_HERTZ[1]) / FITTED_HERTZ[0])
    rows = (
        usual - usual[-TOP_BANDS:].mean(0),
        2 * (note - usual),
        4 * (levels - smooth(levels, frames=NOTE_FRAMES)),
        *(4 * (followed[:, (frames + lag).clamp(0, len(frames) - 1)] - around) for lag in LAGS),
        4 * phrase((floors - note).abs()),
        4 * phrase((note - usual).abs()) - 1,
        4 * smooth(levels - floors, frames=NOTE_FRAMES) - 1,
        4 * phrase(levels - floors) - 1,
        torch.full_like(reference, pitch - 2)[None],
    )
    return torch.cat(rows).T.clamp(-RANGE_BELS, RANGE_BELS), reference


def _levels_above(powers: Tensor, edge: float, spacing: float) -> Tensor:
    heard, reference = features(powers, edge, edge * spacing)
    return perceptron(fitted("envelope"), heard).T + reference


def overshoot(powers: Tensor, edge: float, spacing: float) -> float:
    """By how many bels the top intact bands come out too loud, when they are hidden."""
    lower = edge / 2 ** float(PREDICTED[CHECKED_BANDS])
    predicted = _levels_above(powers, lower, spacing)[:CHECKED_BANDS]
    true = band_levels(powers, lower * 2 ** PREDICTED[: CHECKED_BANDS + 1])
    return float(((10**predicted).sum() / (10**true).sum()).log10())


def predict(powers: Tensor, edge: int, spacing: float, bins: Tensor) -> Tensor:
    """Return the power, (len(bins), frames), that those `bins` above the edge should have.

    The bins are `spacing` Hz apart. The level is checked on the recording, and only ever lowered.
    """
    levels = _levels_above(powers, edge, spacing)
    levels += MEAN_OVER_MEDIAN - CHECK_SHARE * max(0, overshoot(powers, edge, spacing))
    centres = (PREDICTED[1:] + PREDICTED[:-1]) / 2
    octaves = torch.log2(bins / edge).clamp(centres[0], centres[-1])
    upper = torch.searchsorted(centres, octaves).clamp(1, len(centres) - 1)
    share = (octaves - centres[upper - 1]) / centres.diff()[upper - 1]
    logs = math.log(10) * levels.T
    predicted = torch.lerp(logs[:, upper - 1], logs[:, upper], share).exp_().T
    an_octave = BRIGHTEST_SHARE * (bins * spacing / BRIGHTEST_HERTZ) ** BRIGHTEST_SLOPE
    ceiling = powers[:edge].sum(0).mean() * an_octave / (bins * math.log(2))
    return predicted * (ceiling / predicted.mean(1)).clamp(max=1)[:, None]
