"""A trial: one window in which intact audio is hidden, so that a repair of it can be scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from ..audio.dsp.hearing import opinion
from ..audio.dsp.texture import texture_distance
from ..audio.guide.losses import Term
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.windows import Span, Window, merge, without
from .retrieval import open_damage

PIECE_SECONDS = 0.5
"""Probes are scored in pieces of at most this length, so that even two long ones have a spread."""
FEWEST_PIECES = 2
MARGIN_SECONDS = 0.05
"""A piece is scored with this much on each side, so that a probe's joins are heard too."""
BLOCKS, BLOCK_SAMPLES = 128, 32
"""The trial is placed on a grid of `BLOCKS` to a window. A block's peak is read from a few of its
samples, about `BLOCK_SAMPLES`."""
QUIET_SHARE = 0.03
"""A block that peaks under this share of the recording's peak, −30 dB, would test little."""
ROOM_TOLERANCE = 0.9
"""Any window with this share of the most room will do, and the nearest to the gaps is taken."""


@dataclass(frozen=True)
class Trial:
    """The window that the check samples, with and without its probes, and where to score it."""

    window: Window
    real: Measurement
    """The window as it was observed. It holds what the probes hide."""
    probed: Measurement
    """The window with its probes hidden. It was prepared from a recording that lacks them."""
    in_gaps: list[Span]
    """The pieces of the probes that are like the gaps, counted from the window's start."""
    in_band: list[Span]
    """The pieces that have no gap, if they hide a band like a lost one."""

    @classmethod
    def of(cls, measurement: Measurement, seconds: float) -> Self | None:
        """Set a trial of that length for an unprepared measurement, if it has room for probes."""
        observed = measurement.observed
        start, stop = _roomiest(measurement, min(round(seconds * observed.rate), observed.length))
        # Prepared gaps know the recording's other dropouts, which spares a second survey.
        pairs = zip(measurement.degradations, measurement.prepared.degradations, strict=True)
        chain = tuple(ready if ready.gaps() else own for own, ready in pairs)
        probed = replace(measurement, degradations=chain).with_probes((start, stop))
        real, local = measurement.excerpt(start, stop), probed.prepared.excerpt(start, stop)
        gaps = sorted(set(local.gaps()) - set(real.gaps()))
        # A model is not asked to match near-exact repeats, so other probes are preferred.
        unsettled = sorted(set(gaps) & set(open_damage(local).gaps()))
        gaps = unsettled if len(unsettled) >= FEWEST_PIECES else gaps
        rest = (
            without((0, stop - start), local.gaps())
            if lost_bands(local) != lost_bands(real)
            else []
        )
        in_gaps, in_band = (_pieces(spans, observed.rate) for spans in (gaps, rest))
        if not (in_gaps or in_band):
            return None
        window = Window(start, stop, keep=(start, stop))
        return cls(window, real, local, in_gaps, in_band)

    def terms(self, terms: Sequence[Term]) -> list[Term]:
        """A job's terms in this window. None that measures the same audio may hear the probes."""
        local = (term.excerpt(self.window.start, self.window.stop) for term in terms)
        return [
            replace(term, measurement=self.probed)
            if term.measurement.observed.samples.equal(self.real.observed.samples)
            else term
            for term in local
        ]

    def scores(self, restored: Tensor, pieces: list[Span]) -> Tensor:
        """(pieces,): the opinion of a repair against what was hidden, both with the real damage."""
        truth, rate = self.real.observed.samples, self.real.observed.rate
        heard, margin = self._heard(restored), round(MARGIN_SECONDS * rate)
        parts = (slice(max(0, start - margin), stop + margin) for start, stop in pieces)
        return torch.tensor([opinion(truth[:, part], heard[:, part], rate) for part in parts])

    def texture(self, restored: Tensor) -> float:
        """How far the grain of a repair lies from that of what the gaps' probes hid."""
        truth = self.real.observed
        return texture_distance(
            truth.samples, self._heard(restored), merge(self.in_gaps), truth.rate
        )

    def _heard(self, restored: Tensor) -> Tensor:
        return self.real.apply(self.probed.put_back(restored), self.real.observed.rate)


def lost_bands(measurement: Measurement) -> list[tuple[float, float]]:
    """The bands that are hidden by anything but gaps."""
    others = tuple(d for d in measurement.degradations if not d.gaps())
    return [(r.low, r.high) for r in replace(measurement, degradations=others).hidden()]


def _pieces(spans: list[Span], rate: int) -> list[Span]:
    """Cut each span into equal pieces. Return none if there would be too few for a spread."""
    pieces: list[Span] = []
    for start, stop in spans:
        count = math.ceil((stop - start) / (PIECE_SECONDS * rate))
        pieces += pairwise(start + i * (stop - start) // count for i in range(count + 1))
    return pieces if len(pieces) >= FEWEST_PIECES else []


def _roomiest(measurement: Measurement, size: int) -> Span:
    """A stretch full of audible, intact audio: near the longest gap, or else near the middle."""
    observed, gaps, block = measurement.observed, measurement.gaps(), size // BLOCKS
    usable = _is_audible(observed, block)
    for start, stop in gaps:
        usable[start // block : math.ceil(stop / block)] = False
    room = usable.float().unfold(0, BLOCKS, 1).sum(1)
    starts = block * (room >= ROOM_TOLERANCE * room.max()).nonzero()[:, 0]
    near = max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, observed.length))
    start = min(int(starts[(2 * starts + size - sum(near)).abs().argmin()]), observed.length - size)
    return start, start + size


def _is_audible(audio: Recording, block: int) -> Tensor:
    """(blocks,), judged from a few samples of each, to spare reading them all."""
    few = audio.samples.unfold(1, block, block)[..., :: max(1, block // BLOCK_SAMPLES)]
    peaks = few.abs().amax((0, 2))
    return peaks >= QUIET_SHARE * peaks.max()
