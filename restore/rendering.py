"""The three sources of a window's lost audio, once a model has sampled it."""

from collections.abc import Callable
from enum import Enum
from functools import cache

from torch import Tensor

from ..audio.dsp.seams import mix_in
from ..audio.measurement import Measurement
from ..priors.prior import AudioCodec
from .recipes import Recipe


class Source(Enum):
    """Each has less of the model in it than the one before. The values are for the report."""

    SOUND = "the model's own sound"
    ENVELOPE = "the model's envelope"
    ESTIMATE = "the estimate"


Renderings = Callable[[Source], Tensor]
"""Gives a window's audio, (channels, length), from any source."""


def sources(measurement: Measurement, recipe: Recipe, codec: AudioCodec) -> list[Source]:
    """The source that the recipe asks for, and then those that it may give way to."""
    suits_sound = codec.has_usable_waveform and bool(measurement.invented_regions())
    has_sound = suits_sound if recipe.render == "auto" else recipe.render == "decoder"
    return list(Source) if has_sound else [Source.ENVELOPE, Source.ESTIMATE]


def renderings(
    audio: Callable[[bool], Tensor], estimate: Tensor, measurement: Measurement, recipe: Recipe
) -> Renderings:
    """`audio` is a guide's rendering of the window, by the decoder's waveform or its envelope.

    Unless the recipe asks for all of it, the model's own sound goes only where much is lost.
    """
    audio = cache(audio)

    def render(source: Source) -> Tensor:
        if source is Source.ESTIMATE:
            return estimate
        invented = measurement.invented() | (recipe.render == "decoder")
        if source is Source.ENVELOPE or not invented.any():
            return audio(False)
        if invented.all():
            return audio(True)
        return mix_in(audio(False), audio(True), invented, measurement.observed.rate)

    return render
