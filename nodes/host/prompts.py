"""The conditioning that guided sampling runs under."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from comfy import model_base
from torch import Tensor

from ...core.errors import GeodesicError
from ...priors.prior import Place
from .native import DiffusersModel, conditioning

Entry = dict[str, Any]
"""One prompt of a CONDITIONING, as ComfyUI's sampling call holds it."""

LONGEST_PIECE = 512
"""Stable Audio Open clamps both of its times to this many seconds."""


@dataclass(frozen=True)
class Prompts:
    """The conditioning of a job, and the scale of its classifier-free guidance."""

    pair: tuple[Any, Any]
    """Positive and negative CONDITIONING."""
    cfg: float
    are_chosen: bool = False
    """Whether the two prompts differ, which shows that the user means to steer. A single prompt, or
    the same one twice, may be wired only because the model needs one."""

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
        return cls((positive, negative or positive), 1.0 if same else cfg, not same)


def for_recording(entry: Entry, model: Any, place: Place, *, keep_times: bool = False) -> Entry:
    """A copy of `entry` that describes the recording under repair, and not a new piece.

    ACE-Step 1.5's audio codes spell out a song that its language model invented, so they are left
    out. Stable Audio is given the window's times, or it would add an intro and a fade-out to each.
    With `keep_times`, times that the entry already has are not replaced.
    """
    entry = {key: value for key, value in entry.items() if key != "audio_codes"}
    if not isinstance(model.model, model_base.StableAudio1):
        return entry
    return _times(place) | entry if keep_times else entry | _times(place)


def _times(place: Place) -> Entry:
    """Whole seconds, rounded outwards so that the piece never ends before the window does.

    Clamped, a late window of a long recording would start where the piece ends. It keeps its
    distance from the nearer end instead, or is placed in the middle.
    """
    start, total = math.floor(place.start), math.ceil(place.total)
    if total > LONGEST_PIECE:
        latest = max(LONGEST_PIECE - (total - start), LONGEST_PIECE // 2)
        start, total = min(start, latest), LONGEST_PIECE
    return {"seconds_start": start, "seconds_total": total}


def _equal(first: Any, second: Any) -> bool:
    match first, second:
        case Tensor(), Tensor():
            return torch.equal(first.cpu(), second.cpu())
        case list(), list():
            return len(first) == len(second) and all(map(_equal, first, second))
        case dict(), dict():
            return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    return first is second or (isinstance(first, int | float | str) and first == second)
