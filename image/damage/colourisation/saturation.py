"""Tempering the saturation of sampled colour, which varies tenfold from one seed to the next."""

from torch import Tensor

TYPICAL_COLOURFULNESS = 0.09
"""The deviation between a pixel's channels, averaged over the CID22 photographs."""
MOST_GAIN = 2
"""More would turn a nearly grey sample's noise into colour."""


def tempered(colour: Tensor) -> Tensor:
    """Scale `colour`, (3, H, W) with no brightness, halfway in ratio to a typical photograph's."""
    gain = (TYPICAL_COLOURFULNESS / colour.std(0).mean()).sqrt()
    return colour * gain.clamp(1 / MOST_GAIN, MOST_GAIN)
