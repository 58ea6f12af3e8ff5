"""Guiding a model whose latent decodes to full-band stereo: Stable Audio and ACE-Step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import adaptive_max_pool1d, pad

from ...core.guide import Part, Space, latent_distance, weighted_loss
from ...core.norms import Objective
from ..dsp import mel
from ..recording import Recording
from . import render
from .distances import known_in_mel, output_distance
from .excerpt import Excerpt
from .losses import Term
from .view import View


@dataclass(frozen=True)
class WaveCodec:
    """The VAE of a model that works on stereo waveforms, with `hop` samples to a position."""

    window_seconds: ClassVar[float] = 12.0
    """They were trained on clips of many lengths; the decoder's backward pass sets this one."""
    has_usable_waveform: ClassVar[bool] = True

    encode: Callable[[Tensor], Tensor]
    """(B, 2, hop·T) → latent (B, ..., T)."""
    decode: Callable[[Tensor], Tensor]
    """Latent → waveform. Differentiable."""
    rate: int
    hop: int

    def view(self, recording: Recording) -> View:
        return View.full(recording, self.rate)

    def guide(self, excerpt: Excerpt) -> "WaveGuide":
        return WaveGuide(self, excerpt)


class WaveGuide:
    """The `Guide` for one window under a `WaveCodec`: its warm start, and a latent's loss."""

    project = shortcut = None

    def __init__(self, codec: WaveCodec, excerpt: Excerpt) -> None:
        self.codec, self.view, self.estimate = codec, excerpt.view, excerpt.estimate
        heard = self.view.waveform(self.estimate).expand(2, -1)
        self._length = heard.shape[-1] + -heard.shape[-1] % codec.hop
        self.latent = codec.encode(pad(heard, (0, self._length - heard.shape[-1]))[None])
        self._parts = [Part(t.weight, *self._distance(t, excerpt)) for t in excerpt.terms]

    def _distance(self, term: Term, excerpt: Excerpt) -> tuple[Space, Objective]:
        """These latents have only a time axis, so gaps are the damage that they can express."""
        measurement = term.measurement
        regions = measurement.regions()
        only_gaps = regions == measurement.hidden() and all(r.is_full_band for r in regions)
        if not only_gaps or term.space(excerpt.space) != "latent":
            return "output", output_distance(term, excerpt, 2, self.latent.device)
        per_second = mel.RATE // mel.HOP
        unknown = ~known_in_mel(measurement, self._length * per_second // self.codec.rate)[:, 0]
        unknown[: excerpt.settled_for_prior * per_second // self.codec.rate] = False
        known = 1 - adaptive_max_pool1d(unknown[None].float(), self.latent.shape[-1])
        return "latent", latent_distance(self.latent, known)

    def loss(self, latent: Tensor) -> Tensor:
        return weighted_loss(self._parts, latent, {"output": self.codec.decode})

    def render(self, latent: Tensor) -> Callable[[bool], Tensor]:
        """The window's audio, given whether the decoder's own waveform is wanted."""
        waveform = self.codec.decode(latent)[0]
        return lambda use_waveform: render.by_waveform(
            self.estimate, waveform, self.view, use_waveform
        )

    def frames(self, latent: Tensor) -> Tensor:
        """(time, features) of the first item."""
        return latent[0].flatten(0, -2).T
