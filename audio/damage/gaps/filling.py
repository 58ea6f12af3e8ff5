"""The fill of one stretch, from its neighbours and from passages that are like it."""

import math
from itertools import compress

import torch
from torch import Tensor

from ....core.windows import Span
from ...dsp.autoregression import predict, predictions
from ...dsp.hearing import opinion
from ...dsp.spectra import TINY, Stft, fade_in, power, smooth
from .blending import give_way
from .mixing import Mixer, Spectrum
from .tracks import Passage

TRUST_POWER = 2
"""A way of predicting has the weight (the variance between its models)^−TRUST_POWER."""
MOST_LOG_GAIN = 4
"""Shaping raises no band's log power by more than this, which is 17 dB."""
DEFICIT_BANDS, DEFICIT_FRAMES = 5, 3
"""What the prediction lacks of the expected power is averaged over these spans."""
MIRROR_WINDOW_SECONDS = 0.01
"""With no passages, that lack is measured under a window this long."""
PROBE_SECONDS = 0.25
"""So much on each side of a gap is hidden and filled, to see how good a fill is there."""


def from_passages(own: Passage, mixer: Mixer, spectrum: Spectrum, gap: Span, rate: int) -> Tensor:
    """Fill the `gap` in `own` with the waveform as far as it can be told, and texture beyond that.

    The waveform is the passages' mix, plus the continuation from both edges of what that mix
    misses there. The texture then makes up the power that is still lacking in each band.
    """
    predicted = _predicted(own, mixer.waveform(gap), gap, rate)
    plausible = _shaped(own.samples, predicted, gap, mixer, spectrum)
    return give_way(predicted, plausible, rate, _edges(own, gap))


def from_neighbours(own: Passage, gap: Span, rate: int) -> Tensor:
    """Fill the `gap` with no passage to go by: mirrored neighbours stand in for the texture."""
    length, (before, after) = gap[1] - gap[0], (own.samples[:, s] for s in own.neighbours(*gap))
    predicted = predict(before, after, length, rate)
    rise = fade_in(length) if before.numel() and after.numel() else torch.tensor(after.numel() > 0)
    texture = _mirror(before.flip(-1), length) * (1 - rise.float()).sqrt()
    texture += _mirror(after, length).flip(-1) * rise.float().sqrt()
    stft = Stft.at(rate, MIRROR_WINDOW_SECONDS)
    ours, theirs = stft(predicted), stft(texture)
    present, wanted = (smooth(power(s), DEFICIT_BANDS, DEFICIT_FRAMES) for s in (ours, theirs))
    lacking = stft.inverse(theirs * (1 - present / wanted).relu().sqrt(), length)
    return give_way(predicted, predicted + lacking, rate, _edges(own, gap))


def probe(
    own: Passage, mixer: Mixer, gap: Span, rate: int, sides: tuple[bool, bool]
) -> list[float]:
    """Fill the audio on those `sides` of the `gap` as if it were lost too, and score each."""
    width = min(round(PROBE_SECONDS * rate), gap[0] // 2)
    wider = gap[0] - width, gap[1] + width
    parts = compress((slice(wider[0], gap[0]), slice(gap[1], wider[1])), sides)
    hidden = [part for part in parts if own.intact[part].all()]
    if not (hidden and mixer.has_surroundings(wider)):
        return []
    silence = torch.zeros(len(own.samples), wider[1] - wider[0])
    filled = own.samples.clone()
    filled[:, slice(*wider)] = _shaped(own.samples, silence, wider, mixer, mixer.spectrum(wider))
    return [opinion(own.samples[:, part], filled[:, part], rate) for part in hidden]


def _predicted(own: Passage, mix: Tensor, gap: Span, rate: int) -> Tensor:
    """Return the gap's expected waveform, from its edges with the passages' `mix` and without it.

    A mix of other notes can spoil the prediction of a held one. So each way counts for more, the
    better its two autoregressive models agree.
    """
    (before, after), length = own.neighbours(*gap), gap[1] - gap[0]

    def around(base: Tensor) -> Tensor:
        missed = own.samples - base
        return base[:, slice(*gap)] + predictions(missed[:, before], missed[:, after], length, rate)

    if len(with_mix := around(mix)) == 1:
        return with_mix[0]
    ways = torch.stack([with_mix, around(0 * mix)])
    trust = (-TRUST_POWER * (ways.var(1).sum((1, 2)) + TINY).log()).softmax(0)
    return torch.tensordot(trust, ways.mean(1), dims=1)


def _shaped(own: Tensor, predicted: Tensor, gap: Span, mixer: Mixer, wanted: Spectrum) -> Tensor:
    """Return the gap, as `predicted` with texture added and brought to the `wanted` levels."""
    stft, frames = mixer.stft, wanted.frames
    first, last = int(frames[0]) * stft.hop, int(frames[-1]) * stft.hop
    audio, inside = own[:, first : last + 1].clone(), slice(gap[0] - first, gap[1] - first)
    audio[:, inside] = predicted
    spectrum, texture = stft(audio), wanted.texture
    present = smooth((mixer.levels(spectrum) - wanted.levels).exp(), DEFICIT_BANDS, DEFICIT_FRAMES)
    lacking = (1 - present).relu().log() + _shortfall(mixer, texture, wanted)
    spectrum = spectrum + texture * mixer.gains(lacking)
    spectrum = spectrum * mixer.gains(_shortfall(mixer, spectrum, wanted))
    return stft.inverse(spectrum, audio.shape[-1])[:, inside]


def _shortfall(mixer: Mixer, spectrum: Tensor, wanted: Spectrum) -> Tensor:
    return (wanted.levels - mixer.levels(spectrum)).clamp(max=MOST_LOG_GAIN)


def _edges(own: Passage, gap: Span) -> tuple[bool, bool]:
    return bool(own.intact[gap[0] - 1]), bool(own.intact[gap[1]])


def _mirror(inward: Tensor, length: int) -> Tensor:
    """Return `length` samples that run back and forth through `inward`, or silence for none."""
    if not (inward := inward[:, :length]).numel():
        return torch.zeros(len(inward), length)
    turns = math.ceil(length / (2 * inward.shape[-1]))
    return torch.cat([inward, inward.flip(-1)], dim=-1).repeat(1, turns)[:, :length]
