"""Finding dropouts: stretches where the sound stops dead, and later carries on."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn.functional import adaptive_avg_pool1d

from .....core.windows import Span, merge
from ....recording import Recording
from .breaks import runs

Levels = NDArray[np.float32]
"""Levels in dB of full scale, one for each block of about a millisecond."""

BLOCKS_AT_ONCE = 10_000
"""Levels are measured in parts of this size, so that a long recording is never copied whole."""
LOW_SAMPLES = 5
"""For its low frequencies, a block is averaged down to so many samples."""
OFFSET_MS = 31
"""An offset is the median over this time, so that a dropout may have one of its own."""
SHORTEST_MS = 3
"""A lower limit would find shorter dropouts, and take more zero crossings for one."""
LONGEST_MS = 3000
"""A longer silence is taken for a pause."""
SMEAR_MS = 30
"""How far a lossy codec spreads noise into a dropout."""
SILENT_DB = -140
"""Digital silence is given this level, which keeps its logarithm finite."""
CEILINGS_DB = range(-132, -35, 6)
"""A dropout's own noise floor is unknown, so the stretches below each of these levels are tried."""
CONTRAST_DB = 20
"""A stretch is examined only if the sound near both its ends rises this far above the ceiling."""
CONTEXT_MS, SOUNDING_DB = 200, 10
"""The usual level on each side is the median, over this time, of blocks so far above the floor."""
DEPTH_DB, SMEARED_DEPTH_DB = 30, 42
"""A dropout lies so far below a sharp edge, or a smeared one. Less finds more, and more rests."""
EDGE_MS, ONSET_MS = 3, 2
"""An edge's level is taken over the first of these times, and a sharp one is loud by the second."""
SHORTEST_SMEARED_MS = 8
"""A shorter silence counts only if its edges are sharp."""
FULL_LEVEL_DB = 8
"""A smeared edge lies where the sound comes this near to its level beyond the smear."""
CLIFF_DB, BEFORE_CLIFF_MS = 10, 5
"""There it must stand so far above the time just before. Less would take more releases for one."""
FADE_DB = 14
"""A sound that has already fallen this far was ending by itself."""
AUDIBLE_DB = 70
"""Sound that stops dead further than this below the loudest moment is hiss between two tracks."""


def find_dropouts(
    audio: Recording, loudest: float | None = None, longest_ms: float = LONGEST_MS
) -> list[Span]:
    """Return the (start, stop) in samples of each stretch where all channels fall silent at once.

    A rest in the music is told apart by its edges: a note dies away, and a dropout cuts it off.
    `loudest` is the highest level of the recording that these channels were taken from.
    """
    block = block_size(audio)
    levels = block_levels(audio)
    audible = (float(levels.max()) if loudest is None else loudest) - AUDIBLE_DB
    found = [
        span
        for ceiling in CEILINGS_DB
        for span in _dropouts_below(levels, ceiling, audible, longest_ms)
    ]
    return [
        _to_the_sample(audio, start * block, stop * block, block) for start, stop in merge(found)
    ]


def depth(audio: Recording, dropout: Span) -> float:
    """Measure how far, in dB, a dropout lies below the quieter of its two sides."""
    (start, stop), block = dropout, block_size(audio)
    around = 2 * SMEAR_MS * block
    before, inside, after = (
        float(np.median(block_levels(Recording(audio.samples[:, max(0, a) : b], audio.rate))))
        for a, b in ((start - around, start + block), dropout, (stop - block, stop + around))
    )
    return min(before, after) - inside


def block_size(audio: Recording) -> int:
    """Count the samples of a millisecond."""
    return round(audio.rate / 1000)


def block_levels(audio: Recording) -> Levels:
    """Measure the loudest channel's mean power in each whole block."""
    block = block_size(audio)
    whole = audio.samples[:, : audio.length // block * block]
    powers = [
        part.unflatten(1, (-1, block)).square().mean(2).amax(0)
        for part in whole.split(BLOCKS_AT_ONCE * block, dim=1)
    ]
    return (10 * torch.cat(powers).clamp(min=10 ** (SILENT_DB / 10)).log10()).float().numpy()


def low_powers(audio: Recording) -> NDArray[np.float32]:
    """Measure (channels, blocks): the power under about 2.5 kHz, where music stands highest over
    hiss. Any offset is taken out first."""
    block = block_size(audio)
    whole = audio.samples[:, : audio.length // block * block]
    means, variances = [], []
    for part in whole.split(BLOCKS_AT_ONCE * block, dim=1):
        low = adaptive_avg_pool1d(part.float(), part.shape[1] // block * LOW_SAMPLES)
        low = low.unflatten(1, (-1, LOW_SAMPLES))
        means.append(low.mean(2))
        variances.append((low - means[-1][..., None]).square().mean(2))
    bass = torch.cat(means, dim=1).numpy()
    offsets = np.stack([ndimage.median_filter(row, OFFSET_MS) for row in bass])
    return np.asarray(torch.cat(variances, dim=1).numpy() + (bass - offsets) ** 2)


def _dropouts_below(levels: Levels, ceiling: float, audible: float, longest: float) -> list[Span]:
    """Return the dropouts, in blocks, that fall from above `audible` dB to under `ceiling`.

    Silence at the very start or end has no sound on one side, and so is never one.
    """
    edges = runs(levels < ceiling)
    lengths = edges[:, 1] - edges[:, 0]
    inner = (edges[:, 0] > 0) & (edges[:, 1] < len(levels))
    candidates = edges[inner & (lengths >= SHORTEST_MS) & (lengths <= longest)]
    loudest = ndimage.maximum_filter1d(levels, 2 * SMEAR_MS + 1) if len(candidates) else levels
    found, faintest = [], max(ceiling + CONTRAST_DB, audible)
    for start, stop in candidates[loudest[candidates].min(1) > faintest].tolist():
        floor = float(np.median(levels[start:stop]))
        before = _edge(levels[max(0, start - CONTEXT_MS) : start][::-1], floor, stop - start)
        after = _edge(levels[stop : stop + CONTEXT_MS], floor, stop - start)
        if before is not None and after is not None:
            found.append((start - before, stop + after))
    return found


def _edge(outward: Levels, floor: float, length: int) -> int | None:
    """Count the blocks from a silence out to full level, or return None if the sound fades.

    `outward` holds the levels that lead away from the silence, which is `length` blocks long and
    lies at `floor` dB.
    """
    sounding = outward[outward > floor + SOUNDING_DB]
    if not len(sounding):
        return None
    usual = float(np.median(sounding))
    if (
        np.median(outward[:EDGE_MS]) > max(floor + DEPTH_DB, usual - FADE_DB)
        and outward[:ONSET_MS].max() > usual - FADE_DB
    ):
        return 0
    if length < SHORTEST_SMEARED_MS or len(outward) < 2 * SMEAR_MS:
        return None
    near = float(np.median(outward[SMEAR_MS : 2 * SMEAR_MS]))
    if near < max(floor + SMEARED_DEPTH_DB, usual - FADE_DB / 2):
        return None
    full = int(np.argmax(outward > near - FULL_LEVEL_DB))
    # A release falls steadily; a codec's noise ends in a cliff at the true edge.
    smeared = outward[max(0, full - BEFORE_CLIFF_MS) : max(1, full - 1)].mean()
    cliff = outward[full : full + EDGE_MS].max() - smeared
    return full if full <= SMEAR_MS and cliff > CLIFF_DB else None


def _to_the_sample(audio: Recording, start: int, stop: int, block: int) -> Span:
    """A dropout of exact zeros ends where they do; any other takes in its edge blocks."""
    first, last = max(0, start - block), min(audio.length, stop + block)
    sounding = audio.samples[:, first:last].any(0).nonzero()[:, 0] + first
    lengths = sounding.diff()
    if not len(lengths) or lengths.max() < stop - start - 2 * block:
        return first, last
    longest = int(lengths.argmax())
    return int(sounding[longest]) + 1, int(sounding[longest + 1])
