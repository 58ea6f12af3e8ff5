"""A damaged recording, and the chain of degradations that explains it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import torch
from torch import Tensor

from ..core.chain import in_order, put_back_through
from ..core.errors import GeodesicError
from ..core.windows import Span, merge
from .degradation import PREDICTABLE_SECONDS, Degradation, Region
from .first_guess import matched
from .recording import Recording

FRAME_MARGIN_SECONDS = 0.02
"""A frame of 64 ms centred this far from a gap has under 1% of its window's energy inside it."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """The y in y = A(x) + noise, with A as degradations in the order in which they struck."""

    observed: Recording
    degradations: tuple[Degradation, ...] = ()
    noise: float = 0.0
    """The deviation of the white noise in `observed`, in full scale."""
    is_made: bool = False
    """Whether some of the damage was made on purpose, as an experiment."""
    resampled: "Measurement | None" = None
    """The same audio at the output's rate, if that differs, with the damage that only shows there.
    It is undone last, since resampling would smear clicks, dropouts and clipped peaks."""
    guess: Recording | None = None
    """Another tool's repair of `observed`, which takes the place of our own estimates."""

    def explained_by(self, degradation: Degradation) -> "Measurement":
        """The same audio with one more cause, which takes its task's place in the order."""
        for index, known in enumerate(self.degradations):
            if both := known.merged(degradation):
                chain = *self.degradations[:index], both, *self.degradations[index + 1 :]
                # Its noise takes the place of what was known of it, and does not add to that.
                other = math.sqrt(max(0, self.noise**2 - known.traits.noise**2))
                return replace(self, degradations=chain, noise=math.hypot(other, both.traits.noise))
        noise = math.hypot(self.noise, degradation.traits.noise)
        return replace(self, degradations=in_order(self.degradations, degradation), noise=noise)

    def degraded_by(self, degradation: Degradation) -> "Measurement":
        """The audio after one more degradation has struck it."""
        if not self.has_phase:
            raise GeodesicError("No damage can follow lost phase. Put the phase task last.")
        self.observed.require_short("damaged on purpose")
        rate = self.observed.rate
        damaged = Recording(degradation.apply(self.observed.samples, rate), rate)
        chained = Measurement(damaged, (*self.degradations, degradation), self.noise, is_made=True)
        noise = degradation.traits.noise
        return chained.with_noise(noise, degradation.noise_seed) if noise else chained

    def guessed(self, guess: Recording) -> "Measurement":
        """With another tool's repair as the estimate. Its rate, level and delay may differ."""
        resampled = self.resampled.guessed(guess) if self.resampled else None
        own = matched(guess, self.observed, self.degradations)
        return replace(self, guess=own, resampled=resampled)

    def with_noise(self, deviation: float, seed: int) -> "Measurement":
        """With white Gaussian noise of that deviation added to the audio."""
        noisy = self.observed.samples + deviation * self.unit_noise(seed)
        observed = Recording(noisy, self.observed.rate)
        return replace(self, observed=observed, noise=math.hypot(self.noise, deviation))

    def with_probes(self, within: Span) -> "Measurement":
        """With intact audio `within` hidden too, by each degradation that can hide its like.

        A first guess has heard what the probes hide, so it is dropped.
        """
        (start, stop), rate = within, self.observed.rate
        chain = tuple(d.with_probes(within, self.observed) for d in self.degradations)
        samples = self.observed.samples.clone()
        for real, probed in zip(self.degradations, chain, strict=True):
            if probed is not real and (local := probed.excerpt(start, stop)):
                samples[:, start:stop] = local.apply(samples[:, start:stop], rate)
        return replace(self, observed=Recording(samples, rate), degradations=chain, guess=None)

    def unit_noise(self, seed: int) -> Tensor:
        """Standard normal noise in the shape of the audio."""
        generator = torch.Generator().manual_seed(seed)
        return torch.randn(self.observed.samples.shape, generator=generator)

    @cached_property
    def prepared(self) -> "Measurement":
        """With all that the estimates need of the whole recording. A new seed reuses it."""
        chain = self.degradations
        ready = (
            # With a first guess, no passage is borrowed.
            d if self.guess and d.gaps() and d.wants_model else d.prepare(self.observed, chain[i:])
            for i, d in enumerate(chain, start=1)
        )
        return replace(self, degradations=tuple(ready))

    def excerpt(self, start: int, stop: int) -> "Measurement":
        parts = (d.excerpt(start, stop) for d in self.degradations)
        observed, rate = self.observed.samples[:, start:stop].float(), self.observed.rate
        guess = Recording(self.guess.samples[:, start:stop], rate) if self.guess else None
        chain = tuple(part for part in parts if part)
        return Measurement(Recording(observed, rate), chain, self.noise, guess=guess)

    @property
    def has_phase(self) -> bool:
        """Whether the observed waveform means anything beyond its magnitudes."""
        return all(d.traits.phase != "lost" for d in self.degradations)

    @property
    def is_local(self) -> bool:
        """Whether the damage leaves some stretch of the audio untouched."""
        return self.spans() != [(0, self.observed.length)]

    def regions(self) -> list[Region]:
        """All that is damaged."""
        return [region for d in self.degradations for region in d.regions(self.observed.length)]

    def hidden(self) -> list[Region]:
        """The regions in which nothing survives."""
        hiding = tuple(d for d in self.degradations if d.traits.hides)
        return replace(self, degradations=hiding).regions()

    def spans(self) -> list[Span]:
        """The stretches that need repair, in order."""
        return merge([(region.start, region.stop) for region in self.regions()])

    def gaps(self) -> list[Span]:
        """The stretches that are filled from the audio around them, in any channel or band."""
        return merge([span for degradation in self.degradations for span in degradation.gaps()])

    def known(self, times: Tensor, bands: Tensor) -> Tensor:
        """(frames, bands): where a spectrogram of the channels' mix can be trusted.

        `times` holds each frame's centre in seconds, and `bands` each band's two edges in Hz.
        """
        known = torch.ones(len(times), len(bands), dtype=torch.bool)
        for region in self.hidden():
            overlaps = (bands[:, 1] > region.low) & (bands[:, 0] < region.high)
            known &= ~(self._near(region, times)[:, None] & overlaps)
        return known

    def invented(self) -> Tensor:
        """(length,): the samples that lie in or beside an invented region."""
        times = torch.arange(self.observed.length) / self.observed.rate
        near = (self._near(region, times) for region in self.invented_regions())
        return reduce(torch.logical_or, near, times < 0)

    def invented_regions(self) -> list[Region]:
        """Those in which so much is lost that a decoder is the best source.

        Where a channel survives, it is a better one.
        """
        longest = PREDICTABLE_SECONDS * self.observed.rate
        return [r for r in self.hidden() if r.channels is None and r.stop - r.start > longest]

    def _near(self, region: Region, times: Tensor) -> Tensor:
        """A region that reaches the end also covers the padding that a model needs after it."""
        rate = self.observed.rate
        stop = region.stop / rate if region.stop < self.observed.length else math.inf
        after_start = times > region.start / rate - FRAME_MARGIN_SECONDS
        return after_start & (times < stop + FRAME_MARGIN_SECONDS)

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        """The forward map of the whole chain."""
        return reduce(lambda x, d: d.apply(x, rate), self.degradations, samples)

    def audible(self) -> Recording:
        """What the damaged audio sounds like, which for lost phase is not `observed`."""
        rate = self.observed.rate
        heard = reduce(lambda x, d: d.audible(x, rate), self.degradations, self.observed.samples)
        return Recording(heard, rate)

    def estimate(self) -> Tensor:
        """Each degradation's estimate in turn, the last to strike first, or else the first guess
        with the measured data put back."""
        if self.guess:
            return self.put_back(self.guess.samples)
        rate, (samples, chain) = self.observed.rate, self._undecided
        return reduce(lambda x, d: d.estimate(x, rate), reversed(chain), samples)

    @cached_property
    def _undecided(self) -> tuple[Tensor, tuple[Degradation, ...]]:
        """The audio after the first repairs in which no model has a say, and the damage left."""
        samples, chain = self.observed.samples, self.degradations
        while chain and chain[-1].is_final:
            samples, chain = chain[-1].estimate(samples, self.observed.rate), chain[:-1]
        return samples, chain

    def baseline(self) -> Tensor:
        """Each degradation's textbook repair in turn, the last to strike first."""
        rate, last_first = self.observed.rate, reversed(self.degradations)
        return reduce(lambda x, d: d.baseline(x, rate), last_first, self.observed.samples)

    def put_back(self, restored: Tensor) -> Tensor:
        """`restored`, made to agree with what was measured through the whole chain."""
        rate, (samples, chain) = self.observed.rate, self._undecided
        return put_back_through(
            chain,
            samples,
            restored,
            apply=lambda d, samples: d.apply(samples, rate),
            put_back=lambda d, observed, own: d.put_back(observed, own, rate),
        )
