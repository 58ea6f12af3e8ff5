"""What restoration needs of a model. The command and ComfyUI each supply one."""

from collections.abc import Callable, Sequence
from typing import Protocol

from torch import Tensor

from ..audio.losses import Decoder
from ..guidance.loop import Denoiser
from ..guidance.schedule import Level


class Prior(Decoder, Protocol):
    @property
    def levels(self) -> Sequence[Level]:
        """The noise levels it was trained on, quietest first."""

    @property
    def window_seconds(self) -> float:
        """The length of the clips it was trained on."""

    @property
    def has_good_vocoder(self) -> bool:
        """Whether its own waveform is a better fill than a shaped classical estimate."""

    def encode(self, log_mel: Tensor) -> Tensor:
        """(B, F, 64) on any device → the latent that the denoiser works on, on its device."""

    def run(self, loop: Callable[[Denoiser], Tensor], like: Tensor) -> Tensor:
        """Call `loop` with a denoiser for latents shaped `like`. It exists only for that call."""
