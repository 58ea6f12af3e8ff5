"""Audio in memory, and the limits of what is accepted."""

import math
from dataclasses import dataclass

import soxr
import torch
from torch import Tensor

from ..core.errors import GeodesicError
from ..core.words import counted

RATES = range(8_000, 192_001)
MOST_CHANNELS = 8
SHORTEST_SECONDS = 0.1
LONGEST_SECONDS = 2 * 3600
MOST_BYTES = 2 * 48_000 * LONGEST_SECONDS * 4
"""Two hours of stereo at 48 kHz. A job holds it up to three times, which fits in 16 GB."""
MOST_WORKING_BYTES = 8 * 10**9
"""A step that transforms all of a recording at once may take this much memory."""
PROBES = 256
"""An excerpt's peak is judged from about so many of its samples, to spare reading them all."""
SILENT_PEAK = 1e-3
"""An excerpt is silent if its peak is under this share of the loudest one's, which is −60 dB."""
SILENT_ENERGY = 1e-4
"""A channel is silent if its energy is under this share of the loudest one's, which is −40 dB."""
OPPOSED_CORRELATION = -0.5
"""A channel that correlates less than this with the loudest is taken to be in opposite phase."""


def require_within_limits(channels: int, length: int, rate: int, sample_bytes: int = 4) -> None:
    """Refuse audio whose rate, channels, length or size in memory is out of range.

    `sample_bytes` is a sample's size in memory: 8 where float32 would lose bits.
    """
    if rate not in RATES:
        raise GeodesicError(f"The sample rate is {rate} Hz. Resample to between 8 and 192 kHz.")
    if not 1 <= channels <= MOST_CHANNELS:
        raise GeodesicError(f"The audio has {channels} channels. Bring 1 to {MOST_CHANNELS}.")
    if length < int(SHORTEST_SECONDS * rate):
        state = f"only {1000 * length / rate:.1f} ms long" if length else "empty"
        raise GeodesicError(f"The audio is {state}. Bring at least {SHORTEST_SECONDS} s.")
    if length > LONGEST_SECONDS * rate:
        raise GeodesicError("The audio is over two hours long. Split it into parts.")
    if channels * length * sample_bytes > MOST_BYTES:
        minutes = MOST_BYTES // (channels * rate * sample_bytes * 60)
        raise GeodesicError(
            f"The audio is too large to hold in memory. With {counted(channels, 'channel')} at "
            f"{rate} Hz, split it into parts of at most {minutes} minutes."
        )


@dataclass(frozen=True, eq=False)
class Recording:
    """A waveform and its sample rate in Hz."""

    samples: Tensor
    """(channels, length) on the CPU, full scale at ±1. Never changed in place."""
    rate: int

    @property
    def length(self) -> int:
        """The number of samples in each channel."""
        return self.samples.shape[-1]

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    @property
    def peak(self) -> float:
        """The largest magnitude of any sample, found without copying them."""
        return max(self.samples.max().item(), -self.samples.min().item())

    def at(self, rate: int) -> "Recording":
        """Return this recording at another sample rate, unless it would be out of limits there."""
        if rate == self.rate:
            return self
        if rate not in RATES:
            raise GeodesicError(f"{rate} Hz is no output rate. Give one from 8000 to 192000 Hz.")
        length = self.length * rate // self.rate
        require_within_limits(len(self.samples), max(length, rate), rate, self.samples.itemsize)
        return Recording(resample(self.samples, self.rate, rate), rate)

    def like(self, other: "Recording") -> "Recording":
        """Return this at the rate of `other`. If the channels differ, each gets their mix."""
        samples = self.checked().samples.float()
        if len(samples) != len(other.samples):
            samples = (downmix_weights(samples) @ samples)[None]
        samples = resample(samples, self.rate, other.rate)
        return Recording(samples.expand(len(other.samples), -1), other.rate)

    def minus(self, other: "Recording") -> "Recording":
        """Return the difference, at the rate of `other`. Of an input and its repair, that is the
        part that was removed."""
        return Recording(self.at(other.rate).samples - other.samples, other.rate)

    def excerpts(self, size: int, most: int) -> list[Tensor]:
        """Return up to `most` views, (channels, size), spread evenly over the audible parts."""
        pieces = self.samples.unfold(1, size, size // 2).transpose(0, 1)
        probes = pieces[..., :: max(1, size // PROBES)].abs().amax((1, 2))
        sounding = (probes >= SILENT_PEAK * probes.max()).nonzero()[:, 0]
        return [pieces[i] for i in sounding[:: math.ceil(len(sounding) / most)]]

    def require_short(self, to_be: str, sample_bytes: int = 32) -> None:
        """Refuse audio too long for a step that needs so many bytes for each sample at once."""
        seconds = MOST_WORKING_BYTES // (sample_bytes * len(self.samples) * self.rate)
        if self.seconds > seconds:
            raise GeodesicError(f"The audio is too long to be {to_be}. Trim it to {seconds} s.")

    def checked(self) -> "Recording":
        """Return this recording, after refusing it if it is out of limits or not finite."""
        require_within_limits(len(self.samples), self.length, self.rate, self.samples.itemsize)
        for second, block in enumerate(self.samples.split(self.rate, dim=-1)):
            if not block.isfinite().all():
                first = second + (~block.isfinite()).any(0).nonzero()[0].item() / self.rate
                raise GeodesicError(
                    f"The audio has NaN or infinite samples, the first at {first:.3f} s. "
                    "Export it again, or silence those samples and repair them as gaps."
                )
        return self


def resample(samples: Tensor, rate: int, new_rate: int) -> Tensor:
    """Resample (channels, length) with soxr, with no delay. It is not differentiable."""
    if rate == new_rate:
        return samples
    return torch.from_numpy(soxr.resample(samples.T.numpy(), rate, new_rate, "VHQ")).T.contiguous()


def downmix_weights(samples: Tensor) -> Tensor:
    """Return the weights, (channels,), of a mono mix in which the channels do not cancel.

    Silent channels are left out, and those in opposite phase to the loudest are inverted.
    """
    products = samples @ samples.T
    energies = products.diagonal()
    loudest = energies.argmax()
    opposed = products[loudest] < OPPOSED_CORRELATION * (energies * energies[loudest]).sqrt()
    sounding = energies >= SILENT_ENERGY * energies[loudest]
    return torch.where(opposed, -1.0, 1.0) * sounding / sounding.sum()
