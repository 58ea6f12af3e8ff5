"""How far a sampled latent is from a measurement, in the latent, the mel or the waveform."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal, Protocol

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d
from torchaudio.functional import melscale_fbanks

from ..guidance.errors import GeodesicError
from . import mel
from .degradation import Measurement
from .spectra import Stft
from .view import FRAMES_PER_LATENT, View

Space = Literal["latent", "mel", "waveform"]


class Decoder(Protocol):
    def decode(self, latent: Tensor) -> Tensor:
        """(B, 8, F/4, 16) → log-mel (B, F, 64). Differentiable."""

    def vocode(self, log_mel: Tensor) -> Tensor:
        """(B, F, 64) → (B, 160·F). Differentiable."""


@dataclass
class Decoded:
    """A latent, decoded only as far as somebody asks, and only once."""

    latent: Tensor
    decoder: Decoder

    @cached_property
    def log_mel(self) -> Tensor:
        return self.decoder.decode(self.latent)

    @cached_property
    def waveform(self) -> Tensor:
        return self.decoder.vocode(self.log_mel)


Distance = Callable[[Decoded], Tensor]


def paper_log_mel(waveform: Tensor) -> Tensor:
    """ψ of the DGG authors' code: decibels of a power mel on the HTK scale."""
    spectrum = torch.view_as_real(Stft(mel.RATE, mel.N_FFT, mel.HOP)(waveform))
    filters = melscale_fbanks(mel.N_FFT // 2 + 1, 0, mel.RATE / 2, mel.BANDS, mel.RATE)
    return 10 * (spectrum.square().sum(-1).mT @ filters.to(waveform)).clamp(min=1e-10).log10()


def multi_resolution(waveform: Tensor) -> Tensor:
    """Log magnitudes under three window lengths, side by side."""
    spectra = (Stft(mel.RATE, size, size // 4)(waveform) for size in (256, 1024, 2048))
    return torch.cat([(spectrum.abs() + 1e-3).log().flatten(1) for spectrum in spectra], dim=1)


FEATURES: dict[str, Callable[[Tensor], Tensor]] = {
    "log-mel": paper_log_mel,
    "waveform": lambda waveform: waveform,
    "multi-resolution STFT": multi_resolution,
}


@dataclass(frozen=True)
class Term:
    """weight · ‖feature(A(x)) − feature(y)‖. A loss is a sum of these."""

    measurement: Measurement
    distance: str = "log-mel"
    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.distance == "waveform" and not self.measurement.keeps_phase:
            raise GeodesicError(
                "The waveform distance needs the phase, which this task has lost. "
                "Choose log-mel or multi-resolution STFT."
            )

    def space(self, wanted: Space) -> Space:
        """The cheapest space, down to `wanted`, in which this term can be measured."""
        if self.distance != "log-mel":
            return "waveform"
        if wanted == "latent" and not all(d.is_mask for d in self.measurement.degradations):
            return "mel"
        return wanted


def _norm(difference: Tensor) -> Tensor:
    return torch.linalg.vector_norm(difference.flatten(1), dim=1)


def in_waveform(term: Term, observed: Tensor) -> Distance:
    """`observed` is (1, length) at 16 kHz."""
    degradations, feature = term.measurement.degradations, FEATURES[term.distance]

    def conceal(waveform: Tensor) -> Tensor:
        # A real dropout or stopband holds noise, not zeros.
        return reduce(lambda x, d: d.apply(x, mel.RATE) if d.is_mask else x, degradations, waveform)

    target = feature(conceal(observed))

    def distance(decoded: Decoded) -> Tensor:
        waveform = decoded.waveform[:, : observed.shape[-1]]
        degraded = reduce(lambda x, d: d.apply(x, mel.RATE), degradations, waveform)
        return _norm(feature(conceal(degraded)) - target)

    return distance


@dataclass(frozen=True)
class Context:
    """A window's starting point: finished audio in its first frames, then the classical estimate."""

    log_mel: Tensor
    latent: Tensor
    settled_frames: int

    @property
    def settled(self) -> Tensor:
        frames = torch.arange(self.log_mel.shape[1], device=self.latent.device)
        return frames[:, None] < self.settled_frames

    def known(self, measurement: Measurement) -> Tensor:
        masks = (d.known(self.log_mel.shape[1]) for d in measurement.degradations)
        everything = torch.ones(self.log_mel.shape[1:], dtype=torch.bool)
        return reduce(torch.logical_and, masks, everything).to(self.latent.device) | self.settled


def in_mel(term: Term, observed: Tensor, context: Context) -> Distance:
    """`observed` is a log-mel. Where the audio is finished, the sample must match that instead."""
    known, settled = context.known(term.measurement), context.settled
    target = torch.where(settled, context.log_mel, observed)

    def distance(decoded: Decoded) -> Tensor:
        degraded = reduce(lambda x, d: d.apply_mel(x), term.measurement.degradations, decoded.log_mel)
        return _norm(known * (torch.where(settled, decoded.log_mel, degraded) - target))

    return distance


def in_latent(term: Term, context: Context) -> Distance:
    """Against the encoded estimate: the encoder would spread the damage itself far and wide."""
    unknown = ~context.known(term.measurement)
    known = 1 - max_pool2d(unknown[None].float(), FRAMES_PER_LATENT)
    return lambda decoded: _norm(known * (decoded.latent - context.latent))


def total(terms: list[Term], space: Space, view: View, context: Context) -> Distance:
    """The weighted sum of one window's terms."""
    device = context.latent.device

    def build(term: Term) -> Distance:
        samples = term.measurement.observed.samples
        match term.space(space):
            case "latent":
                return in_latent(term, context)
            case "mel":
                return in_mel(term, view.log_mel(samples).to(device), context)
            case "waveform":
                return in_waveform(term, view.waveform(samples).to(device))

    parts = [(term.weight, build(term)) for term in terms]
    return lambda decoded: torch.stack([weight * part(decoded) for weight, part in parts]).sum(0)
