"""The check: a veto on a model that repairs hidden audio worse than the estimate does.

A score against the original undervalues a repair that is plausible but different. So the model
keeps its place unless it loses by more than the probes' spread.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..audio.dsp.seams import mix_in
from ..audio.measurement import Measurement
from ..core.windows import Span
from .rendering import Renderings, Source
from .trial import Trial, lost_bands

LEAST_LOSS = 0.02
"""A source that loses less than this on the opinion scale is level, however steadily it loses."""


@dataclass(frozen=True)
class Comparison:
    """The opinion scores, (pieces,), of each source on one kind of probe, in `Source`'s order."""

    scores: Mapping[Source, Tensor]

    @property
    def kept(self) -> Source:
        """The first source that loses to none of those after it."""
        ranked = list(self.scores.items())
        return next(
            source
            for index, (source, own) in enumerate(ranked)
            if not any(loses(own, other) for _, other in ranked[index + 1 :])
        )


def loses(own: Tensor, other: Tensor) -> bool:
    """Whether the scores `own` fall short of `other` by more than their differences spread."""
    shortfall = other - own
    return bool(shortfall.mean() > max(float(shortfall.std()), LEAST_LOSS))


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
        return mix_in(renderings(elsewhere), renderings(in_gaps), chosen, measurement.observed.rate)


def is_checkable(measurement: Measurement) -> bool:
    """Whether it has gaps or a lost band, and a waveform to score a repair against."""
    return measurement.has_phase and bool(measurement.gaps() or lost_bands(measurement))


def judge(trial: Trial, renderings: Renderings, sources: Sequence[Source]) -> Verdict:
    """Compare the `sources`' renderings of a trial. The first is the one that is asked for."""

    def compare(pieces: list[Span]) -> Comparison | None:
        if not pieces:
            return None
        return Comparison({source: trial.scores(renderings(source), pieces) for source in sources})

    return Verdict(sources[0], compare(trial.in_gaps), compare(trial.in_band))
