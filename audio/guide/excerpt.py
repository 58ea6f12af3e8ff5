"""One window of a job, as a guide receives it."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ...core.guide import Space
from .losses import Term
from .view import View


@dataclass(frozen=True)
class Excerpt:
    """A window's loss terms, the space in which they are measured, and its estimate."""

    terms: Sequence[Term]
    space: Space
    view: View
    estimate: Tensor
    """(channels, length): finished audio for `settled` samples, then the classical fill."""
    settled: int = 0

    @property
    def settled_for_prior(self) -> int:
        """`settled`, counted in samples at the prior's rate."""
        return self.settled * self.view.prior_rate // self.view.rate
