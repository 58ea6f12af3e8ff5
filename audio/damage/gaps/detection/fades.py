"""Telling a sound that is cut off from one that fades, by its envelope at a silence's edge."""

import numpy as np
from scipy import ndimage

from .....core.windows import Span
from ....recording import Recording
from .breaks import Array, towards_edges

SEARCH_MS = (-4, 12)
"""A cliff is looked for between these distances outward from where a silence was seen to end."""
FULL_MS = (8, 28)
"""The sound's full level is taken between these distances."""
TOP_MS, FOOT_MS = 0.5, 1.0
"""A cliff's height is the level for the first time outside it, less that for the second inside."""
LOWEST_TOP_DB = -14
"""A cliff counts for less by as much as its top lies under this, relative to the full level. Any
fade has a cliff at its very end, where it meets digital silence."""
HISS_BLUR_MS = 0.1
"""In hiss, the waveform is first smoothed over this time, which leaves about 1.5 kHz."""
HIGHEST_DB = 30
"""No cliff counts for more than this, which is plain."""


def cliff(audio: Recording, silence: Span, in_hiss: bool = False) -> float:
    """Measure, in dB, how abruptly the sound stops at the gentler edge of a silence."""
    ms = audio.rate / 1000
    inside = min(round((FOOT_MS - SEARCH_MS[0]) * ms), silence[1] - silence[0])
    outside, spans = round(FULL_MS[1] * ms), np.array([silence])
    rows = audio.samples.numpy()
    sides = np.stack([towards_edges(row, spans, outside, inside)[:, 0, ::-1] for row in rows], 1)
    if in_hiss:
        sides = ndimage.gaussian_filter1d(sides, HISS_BLUR_MS * ms)
    return min(_height(outward, inside, ms) for outward in sides)


def _height(outward: Array, edge: int, ms: float) -> float:
    """`outward` is (channels, length), and leads out of the silence, which ends near `edge`."""
    outward = outward - outward[:, : max(1, edge // 2)].mean(1, keepdims=True)
    # A tone's value and slope take turns, so that their powers add up to a steady envelope.
    powers = np.stack([outward[:, 1:] ** 2, np.diff(outward) ** 2]).sum(1)
    full = powers[:, edge + round(FULL_MS[0] * ms) :].mean(1, keepdims=True)
    envelope = (powers / (full + np.finfo(float).tiny)).mean(0)
    energy = np.concatenate([[0], envelope.cumsum()])
    top, foot = round(TOP_MS * ms), round(FOOT_MS * ms)
    places = np.arange(min(foot, edge - 1), edge + round(SEARCH_MS[1] * ms)).clip(min=1)
    tops = (energy[places + top] - energy[places]) / top
    feet = np.maximum(
        (energy[places] - energy[(places - foot).clip(min=0)]) / foot, energy[places] / places
    )
    tops, feet = 10 * np.log10(np.stack([tops, feet]) + 1e-12)
    return float(
        ((tops - feet).clip(max=HIGHEST_DB) + 3 * (tops - LOWEST_TOP_DB).clip(max=0)).max()
    )
