"""Plan windows → classical estimate → guided sampling → render → put the measured data back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import torch
from torch import Tensor

from ..audio import losses, mel, render
from ..audio.degradation import Measurement
from ..audio.gaps import Gaps
from ..audio.losses import Context, Decoded, Term
from ..audio.recording import Recording
from ..audio.times import clock
from ..audio.view import View
from ..audio.windows import Window, longest_span, plan, splice
from ..guidance.errors import GeodesicError
from ..guidance.loop import Denoiser, Observer, Problem
from ..guidance.schedule import descend, seeded_noise
from ..priors.prior import Prior
from .recipes import Recipe

Progress = Callable[[int, int], None]
"""Told the passes done and the passes in all, over every window."""

BEYOND_THE_PRIOR = (
    "This model stops at 8 kHz, so the band above is continued from the one below, with no prior. "
    "Stable Audio Open and ACE-Step are models that cover it."
)
NOTHING_TO_REPAIR = "Nothing to repair: the audio is unchanged."


@dataclass(frozen=True)
class Restoration:
    audio: Recording
    report: str
    loss: float | None = None
    """Of the sample, before measured data is put back; the mean over windows."""


def needs_repair(measurement: Measurement) -> bool:
    return bool(measurement.spans()) and measurement.observed.peak > 0


def needs_prior(measurement: Measurement) -> bool:
    beyond = all(d.intact_below >= render.DECODER_HERTZ for d in measurement.degradations)
    return needs_repair(measurement) and not beyond


@torch.inference_mode(False)
@torch.no_grad()
def restore(
    terms: Sequence[Term],
    prior: Prior | None,
    recipe: Recipe,
    seed: int = 0,
    progress: Progress = lambda done, total: None,
) -> Restoration:
    """Restore the first term's measurement. With no prior, by the classical estimate alone."""
    measurement = terms[0].measurement
    observed = measurement.observed
    _require_alike(terms)
    if not needs_repair(measurement):
        return Restoration(observed, NOTHING_TO_REPAIR)

    prior = prior if needs_prior(measurement) else None
    size = round((prior.window_seconds if prior else 10.24) * observed.rate)
    _require_short_gaps(measurement, size)
    spans = measurement.spans() if recipe.keeps_measured else [(0, observed.length)]
    windows = plan(spans, observed.length, size)

    view, output, passes = View.of(observed), observed.samples.clone(), count(1)
    total = len(windows) * recipe.method.passes(recipe.steps)
    window_losses = []
    for index, window in enumerate(windows):
        local = [replace(t, measurement=t.measurement.excerpt(window.start, window.stop)) for t in terms]
        here, so_far = local[0].measurement, output[:, window.start : window.stop].float()
        restored = splice(so_far, here.estimate(), window.settled, observed.rate)
        if prior is None:
            progress(index + 1, len(windows))
        else:
            job = _Job(prior, recipe, view, seed + index)
            decoded, loss = job.sample(
                local, restored, window.settled, lambda *_: progress(next(passes), total)
            )
            window_losses.append(loss)
            rendered = job.render(here, restored, decoded)
            restored = splice(so_far, rendered, window.settled, observed.rate)
        if recipe.keeps_measured:
            restored = here.put_back(restored)
        _write(output, window, restored, observed.rate)

    loss = sum(window_losses) / len(window_losses) if window_losses else None
    report = _report(measurement, recipe, len(windows), loss)
    return Restoration(Recording(output, observed.rate), report, loss)


@dataclass(frozen=True)
class _Job:
    """The prior's part in one window."""

    prior: Prior
    recipe: Recipe
    view: View
    seed: int

    def sample(
        self, terms: list[Term], estimate: Tensor, settled: int, observe: Observer
    ) -> tuple[Decoded, float]:
        prior, recipe = self.prior, self.recipe
        log_mel = self.view.log_mel(estimate)
        latent = prior.encode(log_mel)
        settled_frames = (settled * mel.RATE // self.view.rate - mel.N_FFT // 2) // mel.HOP
        context = Context(log_mel.to(latent.device), latent, settled_frames)
        distance = losses.total(terms, recipe.space, self.view, context)

        def loop(denoise: Denoiser) -> Tensor:
            problem = Problem(
                denoise,
                objective=lambda x: distance(Decoded(x, prior)),
                levels=descend(prior.levels, recipe.steps, recipe.start),
                noise=seeded_noise(latent, self.seed),
                warm=latent if recipe.start < 1 else None,
                observe=observe,
            )
            return recipe.method.solve(problem)

        decoded = Decoded(prior.run(loop, latent), prior)
        return decoded, distance(decoded).item()

    def render(self, measurement: Measurement, estimate: Tensor, decoded: Decoded) -> Tensor:
        if self.recipe.render == "decoder":
            return render.by_decoder(estimate, decoded.waveform.cpu(), self.view)
        shaped = render.by_envelope(estimate, decoded.log_mel.cpu(), self.view)
        if self.recipe.render == "envelope" or not self.prior.has_good_vocoder:
            return shaped
        times = torch.arange(estimate.shape[-1]) / self.view.rate
        invented = torch.zeros_like(times, dtype=torch.bool)
        for degradation in measurement.degradations:
            invented |= degradation.invented(times)
        if not invented.any():
            return shaped
        voiced = render.by_decoder(estimate, decoded.waveform.cpu(), self.view)
        return render.mix_in(shaped, voiced, invented, self.view.rate)


def _write(output: Tensor, window: Window, restored: Tensor, rate: int) -> None:
    """The seam lies inside the finished part, where this window and the last still agree."""
    if not restored.isfinite().all():
        raise GeodesicError(
            f"The result near {clock(window.keep[0] / rate)} is not finite. "
            "Lower the method's strength; if the model runs in fp16, try fp32."
        )
    old = output[:, window.start : window.keep[1]]
    seam = max(window.settled // 2, window.settled - rate // 2)
    new = splice(old.float(), restored[:, : old.shape[-1]], seam, rate)
    # Untouched samples keep any precision beyond float32.
    old.copy_(torch.where(new == old.float(), old, new))


def _require_alike(terms: Sequence[Term]) -> None:
    shapes = {(t.measurement.observed.samples.shape, t.measurement.observed.rate) for t in terms}
    if len(shapes) > 1:
        raise GeodesicError(
            "The added losses measure audio of different lengths, rates or channel counts. "
            "Give each a version of the same recording."
        )


def _require_short_gaps(measurement: Measurement, size: int) -> None:
    rate, longest = measurement.observed.rate, longest_span(size)
    for gaps in (d for d in measurement.degradations if isinstance(d, Gaps)):
        for start, stop in gaps.ranges:
            where = f"The gap from {clock(start / rate)} to {clock(stop / rate)}"
            if stop - start > longest:
                raise GeodesicError(
                    f"{where} is too long: this model fills at most {longest / rate:.2f} s. "
                    "Shorten it, or cut that stretch out."
                )
            if stop - start == measurement.observed.length:
                raise GeodesicError(f"{where} is the whole audio. Leave some to restore it from.")


def _report(measurement: Measurement, recipe: Recipe, windows: int, loss: float | None) -> str:
    lines = [degradation.describe() for degradation in measurement.degradations]
    if measurement.observed.rate > mel.RATE and any(d.intact_below for d in measurement.degradations):
        lines.append(BEYOND_THE_PRIOR)
    if loss is not None:
        lines.append(
            f"Restored with {recipe.method.name}, recipe {recipe.name}: {recipe.steps} steps in "
            f"{windows} window{'s' * (windows != 1)}. Loss {loss:.4g}."
        )
    lines.append(
        "What was measured is kept." if recipe.keeps_measured else "All of it is re-synthesised."
    )
    return "\n".join(lines)
