"""Chains of degradations, in any medium: their order, and putting measured data back."""

from collections.abc import Callable, Sequence
from typing import Protocol

from torch import Tensor

from .tasks import Task


class Declared(Protocol):
    """A degradation of either medium. Its task fixes its place in a chain."""

    @property
    def task(self) -> Task: ...


def in_order[Link: Declared](chain: Sequence[Link], new: Link) -> tuple[Link, ...]:
    """The chain with `new` before the first link whose task strikes later."""
    later = (index for index, link in enumerate(chain) if link.task.order > new.task.order)
    index = next(later, len(chain))
    return *chain[:index], new, *chain[index:]


def put_back_through[Link: Declared](
    chain: Sequence[Link],
    observed: Tensor,
    restored: Tensor,
    apply: Callable[[Link, Tensor], Tensor],
    put_back: Callable[[Link, Tensor, Tensor], Tensor],
) -> Tensor:
    """Undo the degradations from last to first, each with `restored` as it would have met it."""
    if not chain:
        return observed
    first, *rest = chain
    if rest:
        observed = put_back_through(rest, observed, apply(first, restored), apply, put_back)
    return put_back(first, observed, restored)
