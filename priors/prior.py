"""What restoration needs of a model. The command and ComfyUI each supply one."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from torch import Tensor

from ..guidance.loop import Denoiser
from ..guidance.schedule import Level

if TYPE_CHECKING:  # A picture's job would wait over a second for the audio code.
    from ..audio.guide.mel_guide import MelCodec
    from ..audio.guide.wave_guide import WaveCodec

type AudioCodec = MelCodec | WaveCodec


class Place(NamedTuple):
    """Where a window of audio lies: its start and the whole recording's length, in seconds."""

    start: float
    total: float


class Prior[Codec](Protocol):
    """A pretrained diffusion model, as a codec, a list of noise levels and a denoiser."""

    @property
    def codec(self) -> Codec:
        """The maps to and from the latents that the denoiser works on, on its device."""

    @property
    def levels(self) -> Sequence[Level]:
        """The noise levels it was trained on, quietest first."""

    def run(
        self,
        loop: Callable[[Denoiser], Tensor],
        like: Tensor,
        levels: Sequence[Level],
        place: Place | None = None,
    ) -> Tensor:
        """Return the result of `loop`, given a denoiser for latents such as `like` at `levels`.

        The denoiser is valid only during that call, since a host may load the model for it alone.
        """
