"""What aligned passages say about a gap: its waveform where they can, and else its spectrum."""

from typing import NamedTuple

import torch
from torch import Tensor

from ....core.windows import Span
from ...dsp.spectra import TINY, Stft, auditory_bands, power, smooth
from .tracks import Passage

WINDOW_SECONDS = 0.036
"""A longer window smears attacks, and a shorter one smears pitch."""
NEARNESS_SECONDS, NEARNESS_POWER = 0.04, 1.4
"""A frame of the surroundings counts by (its distance + the first)^−(the second)."""

# The waveform.
WAVEFORM_BANDS, WAVEFORM_SECONDS = 24, 0.8
"""The mix is fitted in so many bands, on so much of each side."""
WHITENING = 0.3
"""Loud partials count a little less in the fit, since prediction from the edges covers them."""
RIDGE, LEAST_RIDGE = 0.15, 1e-4
"""The fit's penalty, for passages that explain nothing, and for an exact repeat."""

# The spectrum.
SPECTRUM_BANDS = 192
FLOOR = 1e-6
"""A band is never taken to be quieter than this share of the surroundings' mean power."""
COLOUR_BANDS, MATCH_BANDS = 11, 31
"""A passage's colour is corrected, and its match is judged, over so many bands."""
LOCAL_SHARE = 0.5
"""This much of a passage's weight in a band comes from its match there, and not overall."""
SELECTIVITY = 10
"""Weights follow the squared mismatch to the minus this power. A lower one mixes more passages,
which scores a little higher against the original and blurs the grain of the sound."""
UNSEEN_PENALTY = 1.2
"""Surroundings that a passage lacks count as so many times the usual mismatch."""
CARRY_SHARE, CARRY_SECONDS = 0.7, 0.15
"""Where the passages are wrong at an edge, as on a held note, so much of that carries inwards."""
EDGE_FRAMES = 2
"""That error is measured on so many frames."""
SWING_FRAMES, MOST_STRETCH = 3, 3
"""An average of passages moves less than any of them, and would drone. So its swings, smoothed over
so many frames, are widened by up to that factor."""
LEAST_COVERAGE, LEAST_VARIANCE = 1e-3, 1e-4
"""These keep ratios finite for a passage with no surroundings, and for an exact repeat."""


class Spectrum(NamedTuple):
    """What the frames that touch a gap are expected to hold."""

    frames: Tensor
    """Their indices."""
    levels: Tensor
    """The log power of each band, (bands, frames)."""
    texture: Tensor
    """A mix of the passages that sounds like that, (channels, bins, frames)."""
    shares: Tensor
    """How much each passage gives to it."""
    disagreement: float
    """The deviation of the passages' levels about their mean, in nepers of power."""


class Mixer:
    """A gap's surroundings and its passages, (passages, channels, length), as spectra."""

    def __init__(self, own: Passage, passages: Passage, rate: int) -> None:
        self.stft = stft = Stft.at(rate, WINDOW_SECONDS)
        self._length, self._bands = own.intact.shape[-1], auditory_bands(stft, SPECTRUM_BANDS)
        self._ours, self._theirs = stft(own.samples), [stft(p) for p in passages.samples]
        self._known, self._usable = own.intact_frames(stft), passages.intact_frames(stft)
        self._times = torch.arange(len(self._known)) * stft.hop
        mean_power = (self._bands @ power(self._ours))[:, self._known].mean()
        self._floor = FLOOR * mean_power.nan_to_num() + TINY
        self._our_levels, self._their_levels = (
            self.levels(self._ours),
            torch.stack([self.levels(p) for p in self._theirs]),
        )

    def levels(self, spectrum: Tensor) -> Tensor:
        """Return the log power in each band, (..., bands, frames)."""
        return (power(spectrum).mT @ self._bands.T + self._floor).log().mT

    def gains(self, log_powers: Tensor) -> Tensor:
        """Turn changes of level, (..., bands, frames), into gains for the bins."""
        return ((log_powers / 2).exp().mT @ self._bands).mT

    def waveform(self, gap: Span) -> Tensor:
        """Return the least-squares mix of the passages, band by band, as (channels, length).

        A mix that is fitted on one side of the gap is tried on the other, and each band keeps only
        as much as holds there. So it is silent unless the music repeats to the waveform.
        """
        half = self._times < gap[0]
        distance = torch.maximum(gap[0] - self._times, self._times - gap[1])
        used = self._known_outside(gap) & (distance < WAVEFORM_SECONDS * self.stft.rate)
        used[1::2] = False  # Neighbouring frames overlap so much that these add nothing.
        weights = self._nearness(distance) * used
        if not (used[half].any() and used[~half].any()):
            half = distance < distance[used].float().median()
        bands = auditory_bands(self.stft, WAVEFORM_BANDS).to(self._ours)
        whitening = (power(self._ours) @ weights + TINY) ** -WHITENING
        sides = [self._products(weights * side, bands * whitening) for side in (half, ~half)]
        mix = _least_squares(sides[0] + sides[1]) * _reliability(*sides)[:, None]
        gains = (mix.T.to(bands) @ bands)[..., None]
        return self.stft.inverse(self._mixed(gains, slice(None)), self._length)

    def spectrum(self, gap: Span, *, keep_power: bool = False) -> Spectrum:
        """Average the passages' levels, each corrected in colour and weighed by its match.

        Every frame judges them by the surroundings nearest to itself. So a passage that continues
        the left side gives way, inside the gap, to one that leads into the right side.

        A mean of levels is about 1 dB short in power, which suits the ear. It would add up over
        the pieces of a long gap, and `keep_power` prevents that.
        """
        size = self.stft.size
        frames = ((self._times > gap[0] - size) & (self._times < gap[1] + size)).nonzero()[:, 0]
        colour, weights = self._matches(self._known_outside(gap), frames)
        each = self._their_levels[..., frames] + colour
        levels = _with_movement((weights * each).sum(0), each, weights)
        if keep_power:
            wanted, present = (weights * each.exp()).sum((0, 2)), levels.exp().sum(1)
            levels += smooth((wanted / present).log()[:, None], bins=COLOUR_BANDS)
        levels += self._carried(gap, frames, colour, weights)
        gains = ((weights * (colour / 2).exp()).mT @ self._bands).mT
        texture = self._mixed(gains, slice(int(frames[0]), int(frames[-1]) + 1))
        return Spectrum(frames, levels, texture, weights.mean((1, 2)), _disagreement(each, weights))

    def _matches(self, known: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return each passage's correction of level, and its weight: (passages, bands, frames)."""
        nearness = self._nearness((self._times[known, None] - self._times[frames]).abs())
        nearness /= nearness.sum(0)
        seen = self._usable[:, None, known].float()
        errors = (self._our_levels[:, known] - self._their_levels[..., known]) * seen
        coverage = seen @ nearness
        bias = errors @ nearness / coverage.clamp(min=LEAST_COVERAGE)
        colour = smooth(bias, bins=COLOUR_BANDS)

        mismatch = (errors.square() @ nearness - coverage * colour * (2 * bias - colour)).relu()
        mismatch += (1 - coverage) * UNSEEN_PENALTY * mismatch.sum(0) / (coverage.sum(0) + TINY)
        overall, local = mismatch.mean(1, keepdim=True), smooth(mismatch, bins=MATCH_BANDS)
        mismatch = torch.lerp(overall, local, LOCAL_SHARE) + LEAST_VARIANCE
        usable = self._usable[:, None, frames] + TINY
        return colour, (usable.log() - SELECTIVITY * mismatch.log()).softmax(0)

    def _carried(self, gap: Span, frames: Tensor, colour: Tensor, weights: Tensor) -> Tensor:
        """Return the passages' error of level at each edge, dying away into the gap."""
        known, carried = self._known_outside(gap).nonzero()[:, 0], torch.zeros_like(colour[0])
        is_before = self._times[known] < gap[0]
        for edge, at in (
            (known[is_before][-EDGE_FRAMES:], 0),
            (known[~is_before][:EDGE_FRAMES], -1),
        ):
            if len(edge):
                theirs = self._their_levels[..., edge].mean(-1) + colour[..., at]
                errors = (self._our_levels[:, edge].mean(-1) - theirs) * weights[..., at]
                error = errors[self._usable[:, edge].all(1)].sum(0)
                seconds = (frames - edge.float().mean()).abs() * self.stft.hop / self.stft.rate
                carried += CARRY_SHARE * error[:, None] * (-seconds / CARRY_SECONDS).exp()
        return carried

    def has_surroundings(self, gap: Span) -> bool:
        """Whether any frame outside the `gap` is there to judge the passages by."""
        return bool(self._known_outside(gap).any())

    def _mixed(self, gains: Tensor, frames: slice) -> Tensor:
        """Sum those frames of the passages under `gains`, (passages, bins, frames or 1)."""
        total = torch.zeros_like(self._ours[..., frames])
        for passage, gain in zip(self._theirs, gains, strict=True):
            total.addcmul_(passage[..., frames], gain)
        return total

    def _known_outside(self, gap: Span) -> Tensor:
        return self._known & ((self._times < gap[0]) | (self._times > gap[1]))

    def _nearness(self, distance: Tensor) -> Tensor:
        return (distance.clamp(min=0) / self.stft.rate + NEARNESS_SECONDS) ** -NEARNESS_POWER

    def _products(self, weights: Tensor, bands: Tensor) -> Tensor:
        """Return each band's Gram matrix of the passages and, last, of the surroundings."""
        used = weights > 0
        spectra = (
            spectrum.mT[:, used] * weights[used, None].sqrt()
            for spectrum in (*self._theirs, self._ours)
        )
        rows = torch.stack([spectrum.flatten(0, 1).T for spectrum in spectra], dim=1)
        return torch.einsum("nb,bij->nij", bands, rows.conj() @ rows.mT).to(torch.complex128)


def _with_movement(mean: Tensor, each: Tensor, weights: Tensor) -> Tensor:
    """Widen the swings of the `mean` levels' broad bands to those that `each` passage has."""
    theirs, ours = (smooth(levels, MATCH_BANDS, SWING_FRAMES) for levels in (each, mean))
    typical = (weights.mean(2, keepdim=True) * theirs.var(2, keepdim=True)).sum(0)
    wanted, present = (smooth(v, bins=MATCH_BANDS) for v in (typical, ours.var(1, keepdim=True)))
    stretch = ((wanted + LEAST_VARIANCE) / (present + LEAST_VARIANCE)).sqrt()
    return mean + (stretch.clamp(max=MOST_STRETCH) - 1) * (ours - ours.mean(1, keepdim=True))


def _disagreement(each: Tensor, weights: Tensor) -> float:
    """Return the deviation of the passages' levels. Softer weights let the runners-up speak."""
    weights = weights.sqrt() / weights.sqrt().sum(0)
    return float((weights * (each - (weights * each).sum(0)).square()).sum(0).sqrt().mean())


def _least_squares(products: Tensor) -> Tensor:
    """Solve each band's ridge regression. The better the passages fit, the less they are held."""
    gram, cross, energy = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1].real
    scales = gram.diagonal(dim1=1, dim2=2).real

    def solve(ridge: Tensor | float) -> Tensor:
        return torch.linalg.solve(gram + torch.diag_embed(ridge * scales + TINY), cross)

    explained = (solve(LEAST_RIDGE).conj() * cross).sum(1).real / (energy + TINY)
    return solve((RIDGE * (1 - explained).relu().sqrt() + LEAST_RIDGE)[:, None])


def _reliability(one: Tensor, other: Tensor) -> Tensor:
    """Return the gain, from 0 to 1, at which each half's mix best predicts the other half."""
    agreement = energy = torch.zeros(())
    for fitted, tried in ((one, other), (other, one)):
        mix = _least_squares(fitted)
        agreement = agreement + (mix.conj() * tried[:, :-1, -1]).sum(1).real
        energy = energy + torch.einsum("ni,nij,nj->n", mix.conj(), tried[:, :-1, :-1], mix).real
    return (agreement / (energy + TINY)).clamp(0, 1)
