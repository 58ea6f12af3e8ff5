"""Finding the passages whose surroundings match a gap's, anywhere in the recording."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import cycle, islice

import torch
from scipy import fft
from torch import Tensor
from torch.nn.functional import pad

from ....core.windows import Span
from ...dsp.spectra import TINY, Stft, auditory_bands, power
from ...recording import downmix_weights
from .tracks import Passage, Place, Track

WINDOW_SECONDS, HOP_SECONDS = 0.046, 0.023
BANDS = 96
"""More bands tell notes apart better, and fewer match on timbre alone."""
FLOOR = 1e-6
"""A band is never taken to be quieter than this share of its track's mean power."""
LOUDNESS_IGNORED = 0.5
"""So much of each frame's overall level is taken out, since a fill's level can be corrected."""
BLOCK_FRAMES = 2048
"""A track is analysed and compared in blocks of so many frames, which bounds the memory."""

PASSAGES = 16
"""Twice as many predict no better."""
UNSEEN_SHARE = 0.85
"""A frame that is missing from a passage's surroundings costs this share of a typical mismatch."""
NEAR_SECONDS, FAR_SECONDS, BALANCE_SECONDS = 0.15, 1.5, 0.1
"""The surroundings are weighed in three ways: to match the notes at the edges, to match the phrase,
and by 1/(distance + the last of these)."""
SAME_FRAMES = 3
"""Passages that lie so few frames apart are one and the same."""

ALIGNMENT_SECONDS = 0.5
"""So much on each side of a gap is used to align a passage to the sample."""
WHITENING = 0.7
"""At 1 all frequencies count alike in the alignment (GCC-PHAT), and at 0 the bass decides."""


class Library:
    """The tracks that a gap may borrow from. They are analysed once, for all gaps."""

    def __init__(self, tracks: Sequence[Track], rate: int) -> None:
        """The first track is the damaged recording itself."""
        self.tracks, self.rate = tracks, rate
        self.longest_intact = max(track.longest_intact for track in tracks)
        self._stft = Stft.at(rate, WINDOW_SECONDS, HOP_SECONDS)

    def find(self, own: Passage, gap: Span) -> list[Place]:
        """Return the intact passages that best suit the `gap` in `own`, the best first."""
        hop, (start, stop) = self._stft.hop, gap
        features = _features(self._energies(own), self._scales[0])
        times = torch.arange(len(features)) * hop
        seconds = torch.maximum(start - times, times - stop) / self.rate
        weights = _weightings(seconds, times < start, own.intact_frames(self._stft))
        if not len(weights):
            return []
        # A frame's margin on each side leaves room for the alignment.
        needed = start // hop - 1, math.ceil(stop / hop) + 1
        costs = [_costs(features, weights, *index, needed) for index in self._indexes]
        places = [
            Place(self.tracks[track], (column - len(features)) * hop + start)
            for track, column in _best(costs)
        ]
        return self._aligned(own, gap, places) if places else []

    @cached_property
    def _mix(self) -> Tensor:
        return downmix_weights(self.tracks[0].samples).float()

    @cached_property
    def _analyses(self) -> list[tuple[Tensor, Tensor]]:
        """For each track, the band energies of its frames, and which frames are intact."""
        hop, analyses = self._stft.hop, []
        for track in self.tracks:
            starts = range(0, track.length, BLOCK_FRAMES * hop)
            # Two more frames on each side keep the transform's own padding out of a block.
            stops = (min(start + BLOCK_FRAMES * hop, track.length) + 2 * hop for start in starts)
            blocks = (track.cut(a - 2 * hop, b) for a, b in zip(starts, stops, strict=True))
            parts = [(self._energies(b)[2:-3], b.intact_frames(self._stft)[2:-3]) for b in blocks]
            energies, intact = (torch.cat(part) for part in zip(*parts, strict=True))
            analyses.append((energies, intact))
        return analyses

    @cached_property
    def _scales(self) -> list[Tensor]:
        """Each track's mean energy, so that a reference may have any level."""
        return [e.sum() / (BANDS * intact.sum() + 1) + TINY for e, intact in self._analyses]

    @cached_property
    def _indexes(self) -> list[tuple[Tensor, Tensor]]:
        pairs = zip(self._analyses, self._scales, strict=True)
        return [(_features(energies, scale), intact) for (energies, intact), scale in pairs]

    def _energies(self, passage: Passage) -> Tensor:
        """(frames, `BANDS`), of the mono mix."""
        spectrum = self._stft((self._mix @ passage.samples)[None])
        return power(spectrum).T @ auditory_bands(self._stft, BANDS).T

    def _aligned(self, own: Passage, gap: Span, places: list[Place]) -> list[Place]:
        """Move each passage, by less than a frame, to where its waveform best matches `own`."""
        (start, stop), leeway = gap, 3 * self._stft.hop // 4
        side = min(round(ALIGNMENT_SECONDS * self.rate), start)
        size, ramp = fft.next_fast_len(side + 2 * leeway, real=True), torch.linspace(0, 1, side)
        cross = torch.zeros(())
        for first, weight in ((start - side, ramp), (stop, ramp.flip(0))):
            ours = weight * (self._mix @ own.samples[:, first : first + side])
            begins = ((p.track, p.start + first - start - leeway) for p in places)
            theirs = torch.stack([t.cut(at, at + side + 2 * leeway).samples for t, at in begins])
            spectra = torch.fft.rfft(self._mix @ theirs, size)
            cross = cross + spectra * torch.fft.rfft(ours, size).conj()
        correlation = torch.fft.irfft(cross / (cross.abs() + TINY) ** WHITENING, size)
        lags = (correlation[:, : 2 * leeway].abs().argmax(1) - leeway).tolist()
        return [Place(p.track, p.start + lag) for p, lag in zip(places, lags, strict=True)]


def _features(energies: Tensor, scale: Tensor) -> Tensor:
    levels = (energies / scale + FLOOR).log()
    return levels - LOUDNESS_IGNORED * levels.mean(1, keepdim=True)


def _weightings(seconds: Tensor, is_before: Tensor, intact: Tensor) -> Tensor:
    """Return ways of weighing the frames that lie so many `seconds` from a gap, (ways, frames).

    Those that look at one side only find passages which can be joined inside the gap.
    """
    seconds = seconds.clamp(min=0)
    near, far = (-seconds / NEAR_SECONDS).exp(), (-seconds / FAR_SECONDS).exp()
    balanced = 1 / (seconds + BALANCE_SECONDS)
    one_sided = [way * side for way in (near, balanced) for side in (is_before, ~is_before)]
    ways = torch.stack([balanced, far, near, *one_sided]) * intact
    ways = ways[ways.any(1)]
    return ways / ways.sum(1, keepdim=True)


def _costs(query: Tensor, weights: Tensor, track: Tensor, intact: Tensor, needed: Span) -> Tensor:
    """Return each weighting's mean distance between `query` and `track`, at every offset.

    Column j lays the query's first frame on the track's frame j − len(query). The cost is infinite
    unless the frames under `needed` are all intact.
    """
    size, used = len(query), weights.any(0)
    track, intact = pad(track, (0, 0, size, size)), pad(intact, (size, size))
    offsets = len(track) - size
    seen, unseen = [], []
    for first in range(0, offsets, BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, offsets - first)
        block = slice(first, first + count + size)
        distances = query.new_zeros(size, count + size)
        distances[used] = torch.cdist(query[used], track[block]) * intact[block]
        # Row i of this view starts i columns further on, so that its columns are the diagonals.
        seen.append(weights @ distances.as_strided((size, count), (count + size + 1, 1)))
        unseen.append(weights @ (~intact[block]).float().unfold(0, count, 1)[:size])
    distance, missing = torch.cat(seen, dim=1), torch.cat(unseen, dim=1)
    typical = distance.sum() / (1 - missing).sum().clamp(min=1)
    damaged_before = (~intact).cumsum(0)
    earliest, latest = (damaged_before[at : at + offsets] for at in (needed[0] - 1, needed[1]))
    return torch.where(earliest == latest, distance + UNSEEN_SHARE * typical * missing, math.inf)


def _best(costs: list[Tensor]) -> list[tuple[int, int]]:
    """Let each weighting in turn choose its cheapest passage, as a track and a column."""
    chosen = []
    for way in islice(cycle(range(len(costs[0]))), PASSAGES):
        cost, track = min((float(own[way].min()), index) for index, own in enumerate(costs))
        if cost < math.inf:
            column = int(costs[track][way].argmin())
            costs[track][:, max(0, column - SAME_FRAMES) : column + SAME_FRAMES + 1] = math.inf
            chosen.append((track, column))
    return chosen
