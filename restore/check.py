"""The check: a veto on a model that repairs hidden audio worse than the estimate does.

A score against the original undervalues a repair that is plausible but different. So the model
keeps its place unless it loses by more than the probes' spread.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..audio.dsp.seams import mix_in
from ..audio.measurement import Measurement
from ..core.windows import Span, merge
from .rendering import Renderings, Source
from .trial import Trial, lost_bands

LEAST_LOSS = 0.05
"""A source that loses less than this on the opinion scale ties, however steadily it loses."""
BLEND_ADVANTAGE = 0.1
"""The envelope is a blend of two repairs, which lies nearer the original than either without
sounding better. It scores up to this much over a passage that fits as well as the estimate."""
SAMPLE_DISTANCE = 2
"""A gap's estimate is a mean of passages. One more passage that fits as well as they do has twice
its squared error, so sound that could be such a passage is allowed that much."""
NATURAL_TEXTURE = 0.17
"""The model's sound counts as natural if its texture distance to the original is under this, or
under the estimate's. Other passages of a song mostly lie within 0.15, and a scrambled model from
0.19 to 0.48."""
PLAIN_LOSS = 0.5
"""A larger difference counts as this one. Otherwise a probe whose estimate is nearly exact would
widen the spread, and so excuse a model that loses on every probe."""
STANDARD_ERRORS = 2
"""Many probes narrow the spread, from their standard deviation to so many standard errors."""


@dataclass(frozen=True)
class Comparison:
    """How each source repaired one kind of probe."""

    scores: Mapping[Source, Tensor]
    """The opinion of each piece of the probes, in the order of `Source`."""
    probes: int
    """How many of the pieces are independent. Those of one gap share their luck."""
    sound_is_natural: bool = False
    """Whether the model's own sound has the grain of the music, in probes that are gaps."""
    envelope_must_win: bool = False
    """Whether the envelope gives way unless it is plainly better. A lost band's estimate is a
    predicted envelope too, so a score against the original is as fair to one as to the other."""

    @property
    def kept(self) -> Source:
        """The first source that loses to none of those after it."""
        order = list(self.scores)
        return next(
            source
            for index, source in enumerate(order)
            if not any(self._loses(source, rival) for rival in order[index + 1 :])
        )

    def _loses(self, source: Source, rival: Source) -> bool:
        to_match = self.scores[rival]
        if self.sound_is_natural and source is Source.SOUND:
            to_match = 1 + 4 * ((to_match - 1) / 4) ** SAMPLE_DISTANCE
        loss = (to_match - self.scores[source]).clamp(-PLAIN_LOSS, PLAIN_LOSS)
        spread = float(loss.std()) * min(1, STANDARD_ERRORS / math.sqrt(self.probes))
        if self.envelope_must_win and source is Source.ENVELOPE:
            return -float(loss.mean()) < max(spread, BLEND_ADVANTAGE)
        advantage = BLEND_ADVANTAGE if rival is Source.ENVELOPE else 0
        return float(loss.mean()) - advantage > max(spread, LEAST_LOSS)


@dataclass(frozen=True)
class Verdict:
    """Which source a job takes. With no comparison, it is the one that the recipe asks for."""

    asked: Source
    gaps: Comparison | None = None
    band: Comparison | None = None

    def kept(self, measurement: Measurement) -> tuple[Source, Source]:
        """The sources for the gaps and for all else. Damage with no probes keeps the model."""
        elsewhere = self.band.kept if self.band else self.asked
        in_gaps = self.gaps.kept if self.gaps else elsewhere
        only_gaps = all(degradation.gaps() for degradation in measurement.degradations)
        return in_gaps, in_gaps if only_gaps else elsewhere

    def rejects_model(self, measurement: Measurement) -> bool:
        """Whether nothing of the model is kept, so that it need not run."""
        return set(self.kept(measurement)) == {Source.ESTIMATE}

    def render(self, renderings: Renderings, measurement: Measurement) -> Tensor:
        """The audio of the window that `measurement` describes, from the sources that are kept."""
        in_gaps, elsewhere = self.kept(measurement)
        if in_gaps is elsewhere or not measurement.gaps():
            return renderings(elsewhere)
        chosen = torch.zeros(measurement.observed.length, dtype=torch.bool)
        for start, stop in measurement.gaps():
            chosen[start:stop] = True
        # A gap is joined to what lies around it, so that must agree with the measurement first.
        around = measurement.put_back(renderings(elsewhere))
        return mix_in(around, renderings(in_gaps), chosen, measurement.observed.rate)


def is_checkable(measurement: Measurement) -> bool:
    """Whether it has gaps or a lost band, and a waveform to score a repair against."""
    return measurement.has_phase and bool(measurement.gaps() or lost_bands(measurement))


def judge(trial: Trial, renderings: Renderings, sources: Sequence[Source]) -> Verdict:
    """Compare the `sources`' renderings of a trial. The first is the one that is asked for."""

    def compare(pieces: list[Span], probes: int, **rules: bool) -> Comparison | None:
        if not pieces:
            return None
        scores = {source: trial.scores(renderings(source), pieces) for source in sources}
        return Comparison(scores, probes, **rules)

    def is_natural() -> bool:
        sound, estimate = (trial.texture(renderings(s)) for s in (Source.SOUND, Source.ESTIMATE))
        return sound <= max(estimate, NATURAL_TEXTURE)

    has_sound = bool(trial.in_gaps) and Source.SOUND in sources
    natural = has_sound and is_natural()
    gaps = compare(trial.in_gaps, len(merge(trial.in_gaps)), sound_is_natural=natural)
    band = compare(trial.in_band, len(trial.in_band), envelope_must_win=True)
    return Verdict(sources[0], gaps, band)
