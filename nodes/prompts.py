"""The conditioning that GuidedSampler runs under."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..guidance.errors import GeodesicError
from .native import DiffusersModel, conditioning


@dataclass(frozen=True)
class Prompts:
    pair: tuple[Any, Any]
    """Positive and negative CONDITIONING."""
    cfg: float

    @classmethod
    def of(cls, model: Any, positive: Any, negative: Any, cfg: float) -> "Prompts":
        """Equal prompts cancel under CFG, so then one pass a step is enough."""
        if isinstance(model.model, DiffusersModel) and None in (positive, negative):
            empty = conditioning(model.model.checkpoint.empty_prompt)
            positive, negative = positive or empty, negative or empty
        if positive is None:
            raise GeodesicError(
                "This model needs a prompt. Wire a text encoder, even with no text, to positive."
            )
        same = negative is None or _equal(positive, negative)
        return cls((positive, negative or positive), 1.0 if same else cfg)


def _equal(first: Any, second: Any) -> bool:
    match first, second:
        case Tensor(), Tensor():
            return torch.equal(first.cpu(), second.cpu())
        case list(), list():
            return len(first) == len(second) and all(map(_equal, first, second))
        case dict(), dict():
            return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    return first is second or (isinstance(first, int | float | str) and first == second)
