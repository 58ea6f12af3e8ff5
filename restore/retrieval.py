"""How the passages that gaps borrow from guide a model, and which gaps they leave to it."""

from dataclasses import replace
from statistics import fmean

from torch import Tensor

from ..audio.damage.gaps.borrowing import Fill
from ..audio.damage.gaps.degradation import Gaps
from ..audio.degradation import Region
from ..audio.guide.losses import Term
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.windows import without

WEIGHT = 0.2
"""Against the measurement, the passages of a fair match pull this hard, as in SimDPS (2026)."""
WORTHLESS, FAIR = 1, 3
"""Expected scores. The pull grows linearly from 0 at `WORTHLESS` through `WEIGHT` at `FAIR`."""


def fills(measurement: Measurement) -> list[Fill]:
    """The fills of a prepared measurement's gaps."""
    return [fill for d in measurement.degradations if isinstance(d, Gaps) for fill in d.fills]


def expected(measurement: Measurement) -> float | None:
    """The mean score that its fills are expected to have, if any has been judged."""
    scores = [fill.expected for fill in fills(measurement) if fill.expected is not None]
    return fmean(scores) if scores else None


def pull(term: Term, estimate: Tensor) -> list[Term]:
    """The term that draws a window's gaps towards the passages, or none if it has borrowed none.

    The estimate is the passages' mix. So this is an ordinary measurement: one of the estimate, in
    which everything but those gaps is hidden. It works wherever any other term does.
    """
    rate, score = term.measurement.observed.rate, expected(term.measurement)
    if score is None or score <= WORTHLESS:
        return []
    borrowed = [(f.start, f.stop) for f in fills(term.measurement) if f.expected is not None]
    rest = tuple(Region(*span) for span in without((0, estimate.shape[-1]), borrowed))
    passages = Measurement(Recording(estimate, rate), (Gaps(rest, rate),))
    weight = term.weight * WEIGHT * (score - WORTHLESS) / (FAIR - WORTHLESS)
    return [Term(passages, term.distance, weight)]


def open_damage(measurement: Measurement) -> Measurement:
    """A prepared measurement without the damage, or the gaps, to which a model adds nothing."""
    chain = (d.unsettled() if isinstance(d, Gaps) else d for d in measurement.degradations)
    return replace(measurement, degradations=tuple(d for d in chain if d and d.wants_model))


def reopened(measurement: Measurement) -> Measurement:
    """Hide again the gaps of audio that was repaired. What they held becomes their fills."""
    samples, rate, chain = measurement.observed.samples, measurement.observed.rate, []
    for damage in measurement.degradations:
        if isinstance(damage, Gaps):
            own = (
                replace(f, samples=samples[:, f.start : f.stop].float().clone())
                for f in damage.fills
            )
            damage = replace(damage, fills=tuple(own))
            samples = damage.apply(samples, rate)
        chain.append(damage)
    return replace(measurement, observed=Recording(samples, rate), degradations=tuple(chain))
