"""Another tool's repair, brought to the rate, channels, timing and level of the recording."""

from collections.abc import Sequence
from functools import reduce

import scipy
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.errors import GeodesicError
from .degradation import Degradation
from .recording import Recording

LONGEST_DELAY_SECONDS = 0.25
"""A codec or a vocoder delays its output by less than this, or trims as much off its end."""
PIECE_SECONDS, MOST_PIECES = 2, 8
"""Timing and level are compared in so many pieces of this length, spread over the recording."""
LEAST_CORRELATION = 0.5
"""A guess whose waveform is less alike than this has phases of its own, and is not moved."""


def matched(guess: Recording, observed: Recording, damage: Sequence[Degradation]) -> Recording:
    """Return `guess` sample for sample beside `observed`. Any padding at its end is cut off."""
    if guess.seconds < observed.seconds - LONGEST_DELAY_SECONDS:
        raise GeodesicError(
            f"The first guess lasts {guess.seconds:.2f} s, and the audio {observed.seconds:.2f} s. "
            "Give a repair of the whole of this audio."
        )
    size = min(observed.length, round(PIECE_SECONDS * observed.rate))
    count = min(MOST_PIECES, observed.length // size)
    starts = torch.linspace(0, observed.length - size, count).long().tolist()

    def measured(samples: Tensor) -> Tensor:
        """(pieces, size): the mix of what the damage has not hidden."""
        return torch.stack([_unhidden(samples, at, size, damage, observed.rate) for at in starts])

    samples, heard = guess.like(observed).samples, measured(observed.samples)
    longest = min(size // 2, round(LONGEST_DELAY_SECONDS * observed.rate))
    delay = _delay(measured(_moved(samples, 0, observed.length)), heard, longest)
    samples = _moved(samples, delay, observed.length)
    # Other damage changes the level itself, so the observed one is no guide there.
    if all(d.traits.hides for d in damage) and (own := measured(samples).norm()) and heard.any():
        samples *= heard.norm() / own
    return Recording(samples, observed.rate)


def _unhidden(
    samples: Tensor, start: int, size: int, damage: Sequence[Degradation], rate: int
) -> Tensor:
    hiding = filter(None, (d.excerpt(start, start + size) for d in damage if d.traits.hides))
    piece = samples[:, start : start + size].float()
    return reduce(lambda x, d: d.apply(x, rate), hiding, piece).mean(0)


def _delay(late: Tensor, heard: Tensor, longest: int) -> int:
    """By how many samples `late` follows `heard`, if its waveform is the same at all."""
    products = scipy.signal.fftconvolve(
        pad(late, (longest, longest)), heard.flip(1), "valid", axes=1
    )
    sums = products.sum(0)
    is_alike = sums.max() > LEAST_CORRELATION * float(late.norm() * heard.norm())
    return int(sums.argmax()) - longest if is_alike else 0


def _moved(samples: Tensor, delay: int, length: int) -> Tensor:
    """A copy of that length, which starts `delay` samples in."""
    return pad(samples, (-delay, length + delay - samples.shape[-1]))
