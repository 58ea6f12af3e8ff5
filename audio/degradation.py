"""What every kind of damage to audio must say about itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from torch import Tensor

from ..core.guide import Space
from ..core.tasks import Task
from ..core.windows import Span
from .recording import Recording

PREDICTABLE_SECONDS = 0.06
"""Up to this length, a lost waveform can be predicted from both sides of it."""


class Region(NamedTuple):
    """A stretch of samples, a band of frequencies in Hz, and some of the channels."""

    start: int
    stop: int
    low: float = 0.0
    high: float = math.inf
    channels: tuple[int, ...] | None = None
    """None stands for all of them."""

    @property
    def is_full_band(self) -> bool:
        return (self.low, self.high) == (0, math.inf)


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the losses may assume. Nothing has a default, since a wrong one would fail silently."""

    linear: bool
    """A linear map of all channels commutes with gain, mixing and resampling, so its loss can be
    measured on what the model hears. Any other is applied at the file's own level and rate."""
    hides: bool
    """Nothing survives in its regions, so whatever is observed there is ignored."""
    phase: Literal["kept", "unknown", "lost"]
    """It is unknown where `apply` is only typical of the true map, and lost where only the
    magnitudes were measured."""
    noise: float
    """The deviation, in full scale, of the white noise that comes with it."""
    spaces: tuple[Space, ...]
    """Where its loss can be measured. "output" always works; "mel" needs `hides` or `apply_mel`;
    "latent" needs the mel outside its hidden regions to be unchanged."""


class Degradation(ABC):
    """The map A in y = A(x) + noise, with the ways to undo it that need no model.

    Waveforms are (channels, length), and `rate` is their sample rate.
    """

    wants_model: ClassVar[bool] = True
    """Whether a model may add to its estimate. If not, it gets one only where the user asks."""
    is_final: ClassVar[bool] = False
    """Whether `put_back` only returns its estimate, which then need not be worked out twice."""
    noise_seed: int = 0
    """Draws the noise that its traits name, when the damage is made on purpose."""
    raises_peaks: ClassVar[bool] = False
    """Whether its repair is meant to pass full scale, so that no limiter may hold it there."""
    reach_seconds: ClassVar[float | None] = None
    """How far from a sample its estimate looks, unless it uses all of a window."""

    @property
    @abstractmethod
    def task(self) -> Task:
        """The declaration of the task that it belongs to."""

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @abstractmethod
    def describe(self) -> str:
        """A sentence for the report."""

    @abstractmethod
    def regions(self, length: int) -> list[Region]:
        """All that it changes in a recording of that length, in order of time."""

    @abstractmethod
    def apply(self, samples: Tensor, rate: int) -> Tensor:
        """The forward map. It is differentiable, and works on any device."""

    @abstractmethod
    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """The best repair of one window without a model."""

    @abstractmethod
    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """`restored`, changed as little as it takes to agree with what was measured."""

    @abstractmethod
    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """The textbook's repair of a study's clip, which is mono at 16 kHz: the row to beat."""

    def prepare(self, whole: Recording, later: Sequence["Degradation"] = ()) -> Self:
        """With what its estimate needs to know of the whole recording, worked out once.

        `whole` still has the damage that struck `later`, which is undone before that estimate.
        """
        return self

    def merged(self, other: "Degradation") -> Self | None:
        """This and `other` as one, if they are best undone together, and otherwise None.

        Damage that needs no model is measured from the file. Described twice, it is the same
        damage, and must not be taken out twice.
        """
        return other if isinstance(other, type(self)) and not self.wants_model else None

    def gaps(self) -> list[Span]:
        """The stretches that it fills from the audio around them, which no window may split."""
        return []

    def only(self, kept: Collection[Region]) -> Self | None:
        """With just those of its `regions`, which a user has left in a list of what was found.

        Damage that comes as separate events overrides this. Any other stays or goes as a whole.
        """
        return self if kept else None

    def remarks(self) -> list[str]:
        """Sentences for the report on how it is repaired, once it is prepared."""
        return []

    def with_probes(self, within: Span, audio: Recording) -> Self:
        """Widened to hide intact audio `within` that is like what it lost, where it can be."""
        return self

    def excerpt(self, start: int, stop: int) -> Self | None:
        """As it acts on that stretch alone, or None if it does not. Local damage overrides this."""
        return self

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        """The forward map on (batch, frames, bands), for damage that does not just hide."""
        raise NotImplementedError(f"{type(self).__name__} cannot be measured in the mel.")

    def audible(self, observed: Tensor, rate: int) -> Tensor:
        """What the measurement sounds like, where that is not the observed waveform."""
        return observed
