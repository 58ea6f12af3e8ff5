"""The blur's size is measured, unless the user gives it."""

import math
from dataclasses import replace

from ....core.findings import Finding, absent, confidence, given
from ...picture import Picture
from . import MOST_SIGMA
from .degradation import Blur
from .detection import Softness, measure, natural_variance

LEAST_VARIANCE = 0.45
"""A σ² this far over a sharp picture's counts as blur. It lies between none and 1 pixel."""
EVIDENCE_PER_VARIANCE, AMPLE_EVIDENCE, CERTAIN_EVIDENCE = 0.4, 1.0, 3.0
"""A sharp picture of smooth things can fit a wide blur, but hardly better than it fits none. So a
wider blur needs more evidence, up to what is ample for any."""
TOLERANCE = 1.2
"""A typed sigma is too large once it passes the measured one by this factor."""
LEAST_PLAUSIBLE = 0.5
"""A typed sigma of up to so many pixels is accepted, however sharp the picture."""


def describe(picture: Picture, sigma: float | None) -> Finding[Blur]:
    softness = measure(picture.pixels)
    if sigma is not None:
        return _typed(sigma, softness)
    if softness is None:
        return absent("The picture is too small for its blur to be measured. Type a sigma.")
    variance = softness.variance - natural_variance(picture.size)
    needed = min(EVIDENCE_PER_VARIANCE * softness.variance, AMPLE_EVIDENCE)
    if variance < LEAST_VARIANCE or softness.evidence < needed:
        return absent("No blur: the picture is sharp. Type a sigma to sharpen it all the same.")
    blur = Blur(min(round(math.sqrt(variance), 2), MOST_SIGMA))
    return Finding(blur, "Found:", confidence(softness.evidence, needed, CERTAIN_EVIDENCE))


def _typed(sigma: float, softness: Softness | None) -> Finding[Blur]:
    shown = math.inf if softness is None else math.sqrt(softness.variance)
    plausible = max(TOLERANCE * shown, LEAST_PLAUSIBLE)
    if sigma <= plausible:
        return given(Blur(sigma), source="")
    doubt = (
        f"The picture shows a blur of only {shown:.1f} pixels, so the sharpening is held back to "
        "limit halos. Leave sigma unset to use the measured blur."
    )
    return replace(given(Blur(sigma, plausible), source=""), doubts=(doubt,))


def degrade(clean: Picture, seed: int, sigma: float) -> Blur:
    return Blur(sigma)
