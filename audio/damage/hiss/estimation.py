"""Finding the floor: in stretches that hold only hiss, or else under the music.

Where a band falls to the hiss, its levels pile up against a hard lower edge, and its spectrum is
as rough as Gaussian noise. Dense music shows that only in its treble, so a smooth prior carries the
floor, almost level, into the bands in which it is never seen.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ....core.windows import Span
from ...dsp.spectra import TINY, Stft, smooth
from ...recording import Recording
from .floor import Floor, density, mid_side

FRAME_SECONDS = 0.093
"""Long enough to see between the partials of most notes."""
CELL_FRAMES, BLOCK_CELLS = 8, 64
"""A band's level is taken over so many half-overlapping frames, and so many cells at once."""
BAND_SHARE, BAND_HERTZ = 0.25, (130, 1000)
"""A band is this share of its frequency wide, within those limits."""
DECIBELS = 10 / np.log(10)
"""Turns a natural logarithm of power into dB."""
SCATTER_DB, WAVER_DB = 6.5, 0.3
"""The deviation of a noise cell's level is the first over the root of its bins and frames. That of
real hiss is never taken to be under the second."""
PILE_WIDTH = 4.0
"""Nearly all cells of noise lie within so many deviations of each other."""
PILE_CELLS, PILE_SHARE, ENOUGH_CELLS = 4, 0.15, 12
"""A pile holds at least so many cells, and this share of all, unless it has enough for 4 s."""
EDGE_DB, EDGE_RATIO = 6.0, 4.0
"""A pile has this many times the cells that lie within so many dB under it, as in a fade."""
QUIET_QUANTILE = 0.1
"""The floor is not above this quantile of a band's levels. Lower ones may belong to a fade."""
STEEPEST_DB, SLACK_DB, WITNESSES = 3.0, 0.7, 3
"""Hiss falls by no more than pink noise does in an octave. A steady band is music, such as a
distorted guitar, if so many bands above it lie under that slope by more than the slack."""
RISE_DB, RISE_HERTZ = 1.5, 2000
"""Where it is not seen, hiss is taken to rise by this in each octave under that frequency."""
STOPBAND_DB = 20.0
"""A band so far under the usual floor lies beyond a filter, and tells nothing of the others."""
FEWEST_BANDS = 3
"""A band or two of steady noise may be an instrument."""
SAMPLE_BINS = 9
"""A sample's spectrum is smoothed over so many bins, which still keeps a whine apart."""


def sampled_floor(audio: Recording, spans: Sequence[Span]) -> Floor:
    """The mean spectrum of those stretches."""
    stft = _stft(audio.rate)
    blocks = (x for span in spans for x in _densities(audio.samples[:, slice(*span)], stft))
    sums, counts = zip(
        *((block.sum(-1, keepdim=True), block.shape[-1]) for block in blocks), strict=True
    )
    mean = smooth(torch.stack(sums).sum(0) / sum(counts), SAMPLE_BINS)[..., 0]
    return Floor(stft.hertz.numpy(), DECIBELS * (mean + TINY).log().numpy())


def found_floor(audio: Recording) -> tuple[Floor, float] | None:
    """The floor, and the share of the bands in which it was seen. None if those are too few."""
    stft = _stft(audio.rate)
    if audio.length < PILE_CELLS * CELL_FRAMES * stft.hop + stft.size:
        return None
    edges = _band_edges(stft)
    cells = [_cells(block, edges) for block in _densities(audio.samples, stft)]
    levels, excess = np.concatenate(cells, axis=-1)
    deviations = np.maximum(SCATTER_DB / np.sqrt(np.diff(edges) * CELL_FRAMES), WAVER_DB)
    seen, ceilings = np.array(
        [list(map(_band_floor, *own, deviations)) for own in zip(levels, excess, strict=True)]
    ).transpose(2, 0, 1)
    hertz = (edges[:-1] + edges[1:] - 1) / 2 * audio.rate / stft.size
    octaves = np.log2(hertz)
    seen = np.stack([_plausible(*own, octaves) for own in zip(seen, ceilings, strict=True)])
    counts = np.isfinite(seen).sum(1)
    if counts.max() < FEWEST_BANDS:
        return None
    # A channel in which the music never lets up is taken to have the hiss of the clearest one.
    seen[counts < FEWEST_BANDS] = seen[counts.argmax()]
    floors = np.minimum([_continued(row, octaves) for row in seen], ceilings)
    whole = Floor(np.append(hertz, audio.rate / 2), np.pad(floors, ((0, 0), (0, 1)), "edge"))
    return whole, int(counts.max()) / len(hertz)


def _stft(rate: int) -> Stft:
    size = Stft.at(rate, FRAME_SECONDS).size
    return Stft(rate, size, size // 2)


def _densities(samples: Tensor, stft: Stft) -> Iterator[Tensor]:
    """(channels, bins, frames), block by block, of the frames that lie wholly in the samples."""
    step, window = BLOCK_CELLS * CELL_FRAMES * stft.hop, torch.hann_window(stft.size)
    for start in range(0, samples.shape[-1] - stft.size + 1, step):
        block = mid_side(samples[:, start : start + step + stft.hop].float())
        yield density(torch.fft.rfft(block.unfold(-1, stft.size, stft.hop) * window), stft).mT


def _band_edges(stft: Stft) -> ndarray:
    """In bins. The lowest two, which hold any offset, are left out."""
    edges, (narrowest, widest) = [2], np.array(BAND_HERTZ) * stft.size / stft.rate
    while (
        edge := round(edges[-1] + np.clip(BAND_SHARE * edges[-1], narrowest, widest))
    ) <= stft.hop:
        edges.append(edge)
    return np.array(edges)


def _cells(power: Tensor, edges: ndarray) -> ndarray:
    """(2, channels, bands, cells): each cell's level, and how far its mean exceeds that, in dB.

    The level is the geometric mean, which partials hardly raise. For noise, that is Euler's
    constant under the mean. A cell that holds digital silence has no level.
    """
    whole = power[..., : power.shape[-1] // CELL_FRAMES * CELL_FRAMES]
    frames = whole.unflatten(-1, (-1, CELL_FRAMES))
    means, logs = (
        np.add.reduceat(x.mean(-1).numpy(), edges, axis=1)[:, :-1] / np.diff(edges)[:, None]
        for x in (frames, (frames + TINY).log())
    )
    levels = DECIBELS * (logs + np.euler_gamma)
    sounds = (frames.amax(1) > 0).all(-1)[:, None].numpy()
    return np.stack([np.where(sounds, levels, np.nan), DECIBELS * np.log(means + TINY) - levels])


def _band_floor(levels: ndarray, excess: ndarray, deviation: float) -> tuple[float, float]:
    """The level of the lowest pile of noise, or NaN, and the most that the floor can be."""
    sounding = np.sort(levels[np.isfinite(levels)])
    if not len(sounding):
        return np.nan, DECIBELS * np.log(TINY)
    noise = np.sort(levels[np.isfinite(levels) & (excess < 2 * deviation)])
    tops = np.searchsorted(noise, noise + PILE_WIDTH * deviation)
    piled = tops - np.arange(len(noise))
    under = np.searchsorted(sounding, noise) - np.searchsorted(sounding, noise - EDGE_DB)
    needed = np.clip(PILE_SHARE * len(sounding), PILE_CELLS, ENOUGH_CELLS)
    ceiling = np.quantile(sounding, QUIET_QUANTILE) + deviation
    piles = np.flatnonzero((piled >= np.maximum(needed, EDGE_RATIO * under)) & (noise <= ceiling))
    if not len(piles):
        return np.nan, ceiling
    # The lowest pile may be only the foot of a larger one.
    near = piles[piles < tops[piles[0]]]
    first = near[piled[near].argmax()]
    level = float(np.median(noise[first : tops[first]]))
    return level, level


def _plausible(seen: ndarray, ceilings: ndarray, octaves: ndarray) -> ndarray:
    """`seen`, with NaN in the bands that lie beyond a filter or are too loud to be hiss."""
    if np.isnan(seen).all():
        return seen
    passes = ceilings > np.nanmedian(seen) - STOPBAND_DB
    above = octaves - octaves[:, None]
    refutes = (above > 0) & passes & (ceilings + STEEPEST_DB * above + SLACK_DB < seen[:, None])
    return np.where(passes & (refutes.sum(1) < WITNESSES), seen, np.nan)


def _continued(seen: ndarray, octaves: ndarray) -> ndarray:
    """The floor in every band, from its levels in those where it was seen."""
    known = np.isfinite(seen)
    rise = RISE_DB * (min(octaves[known][0], np.log2(RISE_HERTZ)) - octaves).clip(min=0)
    return np.interp(octaves, octaves[known], seen[known]) + rise
