"""Guiding a model whose latent decodes to a mono 16 kHz mel: AudioLDM2 and MusicLDM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import max_pool2d

from ...core.guide import Part, Space, latent_distance, weighted_loss
from ...core.norms import Objective
from ..dsp import mel
from ..recording import Recording
from . import render
from .distances import known_in_mel, mel_distance, output_distance
from .excerpt import Excerpt
from .linearised import Linearised
from .losses import Term
from .view import FRAMES_PER_LATENT, View


@dataclass(frozen=True)
class MelCodec:
    """The VAE and vocoder of a model that works on log-mel spectrograms."""

    rate: ClassVar[int] = mel.RATE

    encode: Callable[[Tensor], Tensor]
    """Log-mel (B, F, 64) → latent (B, 8, F/4, 16)."""
    decode: Callable[[Tensor], Tensor]
    """Latent → log-mel. Differentiable."""
    vocode: Callable[[Tensor], Tensor]
    """Log-mel → (B, 160·F). Differentiable."""
    window_seconds: float
    """The length of the clips that the model was trained on."""
    has_usable_waveform: bool
    """Its own waveform is a better fill than a shaped classical estimate."""

    def view(self, recording: Recording) -> View:
        return View.mono(recording)

    def guide(self, excerpt: Excerpt) -> "MelGuide":
        return MelGuide(self, excerpt)


class MelGuide:
    """The `Guide` for one window under a `MelCodec`: its warm start, and a latent's loss."""

    project = None

    def __init__(self, codec: MelCodec, excerpt: Excerpt) -> None:
        self.codec, self.view, self.estimate = codec, excerpt.view, excerpt.estimate
        self.log_mel = self.view.log_mel(self.estimate)
        self.latent = codec.encode(self.log_mel)
        spaces = [(term, term.space(excerpt.space)) for term in excerpt.terms]
        self._parts = [Part(t.weight, s, self._distance(t, s, excerpt)) for t, s in spaces]
        self._decoder = Linearised(codec.decode)
        self.shortcut = self._shortcut if {s for _, s in spaces} - {"latent"} == {"mel"} else None

    def _distance(self, term: Term, space: Space, excerpt: Excerpt) -> Objective:
        settled_frames = max(0, excerpt.settled_for_prior - mel.N_FFT // 2) // mel.HOP
        match space:
            case "latent":
                unknown = ~known_in_mel(term.measurement, self.log_mel.shape[1])
                unknown[:settled_frames] = False
                known = 1 - max_pool2d(unknown[None].float(), FRAMES_PER_LATENT)
                return latent_distance(self.latent, known)
            case "mel":
                return mel_distance(term, excerpt, settled_frames, self.latent.device)
            case "output":
                return output_distance(term, excerpt, 1, self.latent.device)

    def loss(self, latent: Tensor) -> Tensor:
        def vocode(log_mel: Tensor) -> Tensor:
            return self.codec.vocode(log_mel)[:, None]

        return weighted_loss(self._parts, latent, {"mel": self._decoder.exact, "output": vocode})

    def _shortcut(self, latent: Tensor) -> Tensor:
        return weighted_loss(self._parts, latent, {"mel": self._decoder.approximate})

    def render(self, latent: Tensor) -> Callable[[bool], Tensor]:
        """The window's audio, given whether the decoder's own waveform is wanted."""
        log_mel = self._decoder.recalled(latent)

        def audio(use_waveform: bool) -> Tensor:
            if use_waveform:
                return render.by_waveform(
                    self.estimate, self.codec.vocode(log_mel), self.view, True
                )
            return render.by_mel(self.estimate, log_mel, self.view)

        return audio

    def frames(self, latent: Tensor) -> Tensor:
        """(time, features) of the first item."""
        return latent[0].transpose(0, 1).flatten(1)
