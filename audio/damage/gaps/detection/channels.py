"""Finding dropouts in some channels, while the others play on."""

import math
from bisect import bisect_right

import torch

from .....core.windows import Span
from ....degradation import Region
from ....dsp.spectra import TINY, Stft
from ....recording import Recording
from .breaks import runs
from .silences import (
    CEILINGS_DB,
    CONTRAST_DB,
    DEPTH_DB,
    SHORTEST_MS,
    SMEAR_MS,
    block_levels,
    block_size,
    depth,
    find_dropouts,
)

SEARCH_SECONDS = 1.0
"""The edges of a dead stretch are looked for up to this far outside a typed range."""
COHERENCE_SECONDS, COHERENCE_WINDOW_SECONDS = 1.0, 0.032
"""Channels are compared over this time on each side of a silence, under windows this long."""
LEAST_COHERENCE = 0.15
"""A channel that shares less of its power with another holds an instrument of its own, which may
stop dead and rest. From 0.3 on, dropouts in wide mixes are missed."""


def find_channel_dropouts(audio: Recording, everywhere: list[Span]) -> list[Region]:
    """Return the dropouts of single channels, other than the ordered ones `everywhere`."""
    if len(audio.samples) == 1:
        return []
    loudest, found = float(block_levels(audio).max()), dict[Span, tuple[int, ...]]()
    for channel in range(len(audio.samples)):
        for span in find_dropouts(_alone(audio, channel), loudest):
            if not _is_among(span, everywhere, audio.rate) and _is_missed(audio, channel, span):
                found[span] = (*found.get(span, ()), channel)
    return [Region(*span, channels=channels) for span, channels in found.items()]


def dead_channels(audio: Recording, typed: Region) -> tuple[int, ...] | None:
    """Return the channels that drop out in a typed range, or None unless only some of them do."""
    if len(audio.samples) == 1:
        return None
    margin = round(SEARCH_SECONDS * audio.rate)
    first = max(0, typed.start - margin)
    part = audio.samples[:, first : typed.stop + margin]
    if not _falls_quiet(Recording(part, audio.rate), typed.start - first, typed.stop - first):
        return None
    # In the mirror, a channel that stops dead for good comes back, as a dropout must.
    near = Recording(torch.cat([part, part.flip(-1)], dim=1), audio.rate)
    loudest, dropouts = float(block_levels(near).max()), []
    for channel in range(len(part)):
        for start, stop in find_dropouts(_alone(near, channel), loudest, longest_ms=math.inf):
            if first + start < typed.stop and typed.start < first + stop:
                dropouts.append((channel, (start, stop)))
    dead = tuple(sorted({channel for channel, _ in dropouts}))
    is_partial = 0 < len(dead) < len(part) and all(_playing(near, span) for _, span in dropouts)
    return dead if is_partial else None


def depth_in_channels(audio: Recording, dropout: Region) -> float:
    """Measure how far, in dB, a dropout lies below its sides in its own channels."""
    own = [_alone(audio, channel) for channel in dropout.channels or ()] or [audio]
    return min(depth(part, (dropout.start, dropout.stop)) for part in own)


def own_channels(audio: Recording, region: Region) -> Recording:
    """Return the channel in which a region lies, or the first of several, or else all of them."""
    return _alone(audio, region.channels[0]) if region.channels else audio


def _falls_quiet(audio: Recording, start: int, stop: int) -> bool:
    """Whether a channel is as quiet as a dropout must be, in that stretch or just beside it."""
    block, reach = block_size(audio), SMEAR_MS + 2 * SHORTEST_MS
    for channel in range(len(audio.samples)):
        levels = block_levels(_alone(audio, channel))
        near = levels[max(0, start // block - reach) : stop // block + reach]
        quiet = runs(near < min(CEILINGS_DB[-1], float(levels.max()) - CONTRAST_DB))
        if (quiet[:, 1] - quiet[:, 0] >= SHORTEST_MS).any():
            return True
    return False


def _alone(audio: Recording, channel: int) -> Recording:
    return Recording(audio.samples[channel : channel + 1], audio.rate)


def _is_among(span: Span, others: list[Span], rate: int) -> bool:
    """Whether one of the ordered `others` covers the span, but for what a codec smears."""
    slack = SMEAR_MS * rate // 1000
    index = bisect_right(others, (span[0] + span[1]) // 2, key=lambda other: other[0]) - 1
    return (
        index >= 0 and others[index][0] - slack <= span[0] and span[1] <= others[index][1] + slack
    )


def _playing(audio: Recording, span: Span) -> bool:
    """Whether some channel plays on through the span."""
    return depth(audio, span) < DEPTH_DB


def _is_missed(audio: Recording, channel: int, span: Span) -> bool:
    """Whether the sound that stops in this channel is also in others, and goes on there."""
    reach = round(COHERENCE_SECONDS * audio.rate)
    before, after = audio.samples[:, : span[0]][:, -reach:], audio.samples[:, span[1] :][:, :reach]
    spectra = Stft.at(audio.rate, COHERENCE_WINDOW_SECONDS)(torch.cat([before, after], 1).double())
    powers = spectra.abs().square().sum(-1) + TINY
    shared = ((spectra * spectra[channel].conj()).sum(-1).abs().square() / powers).sum(-1)
    shared[channel] = 0
    return bool(shared.max() > LEAST_COHERENCE * powers[channel].sum()) and _playing(audio, span)
