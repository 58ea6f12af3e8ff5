"""Finding clicks in a damaged recording, and adding them to a clean one."""

import numpy as np
import torch

from ....core.findings import Finding, absent
from ...recording import Recording
from .degradation import Clicks
from .detection import detect
from .synthesis import crackle

SENSITIVITY_RANGE = 4.0
"""Either end of the sensitivity moves the strength that a click must have by this factor."""


def find(audio: Recording, sensitivity: float = 0.5) -> Finding[Clicks]:
    found = detect(audio, SENSITIVITY_RANGE ** (1 - 2 * sensitivity))
    if not any(len(spans) for spans in found.spans):
        return absent("No clicks found.")
    clicks = Clicks.at(found.spans, audio)
    return Finding(clicks, "Found:", found.confidence, may_be_meant=not found.is_plain)


def scratch(clean: Recording, seed: int, density: float, click_snr: float) -> Clicks:
    """`density` clicks a second, whose energy is `click_snr` dB under the music's."""
    clean.require_short("damaged on purpose")
    channels, count = len(clean.samples), max(round(density * clean.seconds), 1)
    shapes, spans = crackle(channels, clean.length, clean.rate, count, np.random.default_rng(seed))
    clicks = torch.from_numpy(shapes).to(clean.samples)
    gain = 10 ** (-click_snr / 20) * clean.samples.norm() / clicks.norm()
    return Clicks.at([spans] * channels, Recording(clean.samples + gain * clicks, clean.rate))
