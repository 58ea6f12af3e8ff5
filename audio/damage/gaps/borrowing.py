"""Filling a recording's gaps from the rest of it, and saying where each fill came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from ....core.threads import in_parallel
from ....core.windows import Span, merge
from ...recording import Recording
from .detection.survey import all_dropouts
from .filling import from_neighbours, from_passages, probe
from .mixing import Mixer
from .regions import spans_of
from .search import Library
from .tracks import Passage, Place, Track

SHORTEST_SEARCHED_SECONDS = 0.012
"""A shorter gap is less than a frame of the search, and its neighbours tell nearly all of it."""
SHORTEST_JUDGED_SECONDS = 0.1
"""From this length on, a fill is judged and reported. A shorter gap is mostly told by its edges."""
NEAR_EXACT = 4.5
"""A fill that is expected to score this is as good as what was lost, and needs no model."""
LONGEST_PIECE_SECONDS, SHORTEST_PIECE_SECONDS = 4, 0.05
"""A gap is filled in pieces, each from passages of its own, if it is longer than the first of these
or than half the longest intact stretch. Pieces shorter than the second are not worth a search."""
CONTEXT_SECONDS, CONTEXT_LENGTHS = (0.8, 1.2), 5
"""The surroundings reach so many of the gap's lengths to each side, within these limits."""
EXPECTATION = (2.38, 0.515, -0.8, -0.164)
"""A gap's MOS is about a + b·(the score beside it) + c·(its passages' disagreement) + d·log(its
seconds). These were fitted by least squares to 90 gaps in five songs."""


class Source(NamedTuple):
    """A passage's share in a fill, and where it begins."""

    share: float
    seconds: float
    is_reference: bool


@dataclass(frozen=True, eq=False)
class Fill:
    """The audio, (channels, length), for the gap that begins at sample `start`."""

    start: int
    samples: Tensor
    sources: tuple[Source, ...] = ()
    """The passages that it was made from, the largest share first."""
    expected: float | None = None
    """The mean opinion score, from 1 to 5, that it is likely to have against what was lost."""

    @property
    def stop(self) -> int:
        return self.start + self.samples.shape[-1]

    def excerpt(self, start: int, stop: int) -> "Fill":
        """Return the part that lies in that stretch, counted from its start."""
        samples = self.samples[:, max(0, start - self.start) : stop - self.start]
        return replace(self, start=max(0, self.start - start), samples=samples)


def is_searched(gaps: Sequence[Span], rate: int) -> bool:
    """Whether any of the gaps is long enough to borrow a passage."""
    return any(stop - start >= SHORTEST_SEARCHED_SECONDS * rate for start, stop in gaps)


def dropouts_in(audio: Recording) -> tuple[Span, ...]:
    return tuple(spans_of(all_dropouts(audio)))


def borrow(
    audio: Recording,
    gaps: Sequence[Span],
    reference: Recording | None,
    dropouts: Sequence[Span] | None = None,
    within: Span | None = None,
) -> tuple[Fill, ...]:
    """Fill each of the ordered `gaps`, from the intact parts of `audio` and of the `reference`.

    The reference has the same rate and channels. Dropouts are avoided in both, listed or not.
    Those of `audio` are looked for, unless `dropouts` has them. Given a stretch `within`, only the
    gaps that reach into it are filled.
    """
    own, library = Track(audio.samples, list(gaps)), None
    first, last = within or (0, audio.length)
    wanted = [(start, stop) for start, stop in gaps if start < last and first < stop]
    if is_searched(wanted, audio.rate):
        avoided = dropouts_in(audio) if dropouts is None else dropouts
        tracks = [Track(audio.samples, merge([*gaps, *avoided]))]
        if reference is not None:
            tracks.append(Track(reference.samples, list(dropouts_in(reference)), is_reference=True))
        library = Library(tracks, audio.rate)
    return tuple(in_parallel(lambda gap: _fill(own, library, gap, audio.rate), wanted))


def _fill(track: Track, library: Library | None, gap: Span, rate: int) -> Fill:
    start, length = gap[0], gap[1] - gap[0]
    shortest, longest = (round(seconds * rate) for seconds in CONTEXT_SECONDS)
    context = min(max(CONTEXT_LENGTHS * length, shortest), longest)
    whole = track.cut(start - context, gap[1] + context)
    room = min(library.longest_intact // 2, LONGEST_PIECE_SECONDS * rate) if library else 0
    if library is None or not is_searched([gap], rate) or room < SHORTEST_PIECE_SECONDS * rate:
        return Fill(start, from_neighbours(whole, (context, context + length), rate))

    count = math.ceil(length / room)
    sources, scores, disagreement = list[Source](), list[float](), 0.0
    for first, last in pairwise(length * index // count for index in range(count + 1)):
        # These are views, so each piece continues the one before it.
        own = Passage(*(part[..., first : last + 2 * context] for part in whole))
        piece = context, context + last - first
        places = library.find(own, piece)
        mixer = Mixer(own, _cut(places, context, last - first), rate) if places else None
        if mixer is None or not mixer.has_surroundings(piece):
            samples = from_neighbours(own, piece, rate)
        else:
            spectrum = mixer.spectrum(piece, keep_power=count > 1)
            samples = from_passages(own, mixer, spectrum, piece, rate)
            shares = (spectrum.shares / count).tolist()
            sources += [_source(*pair, rate) for pair in zip(places, shares, strict=True)]
            disagreement = max(disagreement, spectrum.disagreement)
            if length >= SHORTEST_JUDGED_SECONDS * rate:
                scores += probe(own, mixer, piece, rate, sides=(first == 0, last == length))
        own.samples[:, slice(*piece)], own.intact[slice(*piece)] = samples, True
    samples = whole.samples[:, context : context + length].clone()
    sources.sort(reverse=True)
    return Fill(start, samples, tuple(sources), _expected(scores, disagreement, length / rate))


def _source(place: Place, share: float, rate: int) -> Source:
    return Source(share, place.start / rate, place.track.is_reference)


def _cut(places: list[Place], context: int, length: int) -> Passage:
    """Stack the passages at those places, each with its surroundings."""
    passages = [track.cut(at - context, at + length + context) for track, at in places]
    return Passage(*(torch.stack(part) for part in zip(*passages, strict=True)))


def _expected(scores: list[float], disagreement: float, seconds: float) -> float | None:
    if not scores:
        return None
    evidence = 1, fmean(scores), disagreement, math.log(seconds)
    return min(max(sum(w * x for w, x in zip(EXPECTATION, evidence, strict=True)), 1), 5)
