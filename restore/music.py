"""The whole job for audio, after its diagnosis.

    prepare → check → for each window: estimate → guided sampling → render → put back

With no model, or none that has anything to add, the estimate goes straight to the last stage.
The check tries the model on one window first, so a model that it rejects costs no more than that.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import torch
from torch import Tensor

from ..audio.guide.excerpt import Excerpt
from ..audio.guide.losses import Term
from ..audio.guide.render import USABLE_SHARE
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.guide import Guide
from ..core.windows import Window
from ..priors.prior import AudioCodec, Place, Prior
from . import report, retrieval, starts
from .check import Verdict, is_checkable, judge
from .recipes import Choices, Recipe
from .rendering import Renderings, renderings, sources
from .sampling import NO_MODEL, Restoration, Sampler, Update, Watcher, unwatched
from .trial import Trial
from .walk import plan_estimates, plan_windows, walk

ESTIMATE_WINDOW_SECONDS = 10.24
"""Without a model the windows are AudioLDM2's, so that the estimates are much the same."""
LONGEST_WHOLE_SECONDS = 60
"""The longest audio that a stock sampler is given, since it differentiates all of it at once."""


@torch.inference_mode(False)
def needs_prior(measurement: Measurement, choices: Choices, prior_rate: float) -> bool:
    """Whether a model of that sample rate can hear any of the damage that is left to it."""
    if measurement.resampled and needs_prior(measurement.resampled, choices, prior_rate):
        return True
    if not _needs_repair(measurement):
        return False
    regions = _left_to_model(measurement, choices).regions()
    return any(region.low < USABLE_SHARE * prior_rate for region in regions)


def _left_to_model(measurement: Measurement, choices: Choices) -> Measurement:
    """Unless the user wants to hear the model, it gets nothing that the estimate has settled."""
    is_spared = choices.keeps_best(damage_is_made=measurement.is_made)
    if is_spared and choices.for_music().keeps_measured:
        return retrieval.open_damage(measurement.prepared)
    return measurement.prepared


def _needs_repair(measurement: Measurement) -> bool:
    return bool(measurement.spans()) and measurement.observed.peak > 0


@torch.inference_mode(False)
@torch.no_grad()
def restore(
    terms: Sequence[Term],
    prior: Prior[AudioCodec] | None,
    choices: Choices,
    watch: Watcher = unwatched,
    unloaded_rate: int | None = None,
) -> Restoration[Recording]:
    """Restore the first term's measurement. The other terms only steer the model.

    `unloaded_rate` is the rate of a model that was chosen, and not loaded since it cannot help.
    """
    _require_alike(terms)
    given, later = terms[0].measurement, terms[0].measurement.resampled
    own = replace(terms[0], measurement=replace(given, resampled=None)) if later else terms[0]
    done = _at_one_rate([own, *terms[1:]], prior, choices, watch, unloaded_rate)
    if later:
        if done.result is not given.observed:
            later = replace(later, observed=done.result.at(later.observed.rate))
        widened = _at_one_rate(
            [replace(own, measurement=later)], prior, choices, watch, unloaded_rate
        )
        done = done.then(widened, report.resampled(given.observed.rate, later.observed.rate))
    return replace(done, outcome=[*done.outcome, *report.change(given, done.result)])


def _at_one_rate(
    terms: Sequence[Term],
    prior: Prior[AudioCodec] | None,
    choices: Choices,
    watch: Watcher,
    unloaded_rate: int | None,
) -> Restoration[Recording]:
    if not _needs_repair(terms[0].measurement):
        return Restoration(terms[0].measurement.observed, [], [])
    measurement = terms[0].measurement.prepared
    damage = [degradation.describe() for degradation in measurement.degradations]
    notes = [line for degradation in measurement.degradations for line in degradation.remarks()]
    notes += [report.FIRST_GUESS] if measurement.guess else []
    notes += report.unheard_band(measurement, prior.codec.rate if prior else unloaded_rate)

    if prior is not None and needs_prior(terms[0].measurement, choices, prior.codec.rate):
        restored, sampler, verdict = _by_model(_narrowed(terms, choices), prior, choices, watch)
    else:
        restored, sampler, verdict = _by_estimate(measurement, choices, watch), None, []
    notes += verdict
    if sampler is None:
        return Restoration(restored, damage, [*notes, NO_MODEL])
    return sampler.finish(restored, damage, "window", *notes)


def _by_estimate(measurement: Measurement, choices: Choices, watch: Watcher) -> Recording:
    windows = plan_estimates(measurement, choices.window_seconds or ESTIMATE_WINDOW_SECONDS)
    done = count(1)

    def keep(window: Window, estimate: Tensor) -> Tensor:
        watch(Update(next(done), len(windows)))
        return estimate

    return walk(measurement, windows, keep, keep_measured=True, has_cores=True)


def _narrowed(terms: Sequence[Term], choices: Choices) -> list[Term]:
    """Repair all that is not left to the model, so that it takes that for intact audio."""
    given = terms[0].measurement
    left = _left_to_model(given, choices)
    if left.gaps() == given.gaps() and len(left.degradations) == len(given.degradations):
        return list(terms)
    first = tuple(d for d in given.prepared.degradations if d.gaps() or not d.wants_model)
    repaired = _by_estimate(replace(given, degradations=first), choices, unwatched)
    left = retrieval.reopened(replace(left, observed=repaired))
    return [
        replace(term, measurement=left) if term.measurement is given else term for term in terms
    ]


def _by_model(
    terms: Sequence[Term], prior: Prior[AudioCodec], choices: Choices, watch: Watcher
) -> tuple[Recording, Sampler | None, list[str]]:
    """Returns the result, its sampler unless the check rejected the model, and the verdict."""
    recipe, codec, given = choices.for_music(), prior.codec, terms[0].measurement
    measurement, observed = given.prepared, given.observed
    seconds = choices.window_seconds or codec.window_seconds
    windows = plan_windows(measurement, seconds, everything=not recipe.keeps_measured)
    is_checked = choices.keeps_best(damage_is_made=given.is_made) and is_checkable(given)
    trial = Trial.of(given, seconds) if is_checked else None
    sampler = Sampler(prior, recipe, choices.seed, len(windows), watch, has_trial=bool(trial))
    view = codec.view(observed)

    def sample(
        local: Sequence[Term], window: Window, estimate: Tensor, is_trial: bool = False
    ) -> Renderings:
        steering = _for_recipe(local, recipe, estimate)
        guide = codec.guide(Excerpt(steering, recipe.space, view, estimate, window.settled))
        start = starts.for_match(recipe.start, retrieval.expected(local[0].measurement))
        place = Place(window.start / observed.rate, observed.seconds)
        latent = sampler.sample(guide, place, start, is_trial)
        return renderings(guide.render(latent), estimate, local[0].measurement, recipe)

    candidates = sources(measurement, recipe, codec)
    verdict = Verdict(candidates[0])
    if trial:
        tried = sample(trial.terms(terms), trial.window, trial.probed.estimate(), is_trial=True)
        verdict = judge(trial, tried, candidates)
    notes = report.verdict(verdict) if is_checked else []
    if verdict.rejects_model(measurement):
        return _by_estimate(measurement, choices, watch), None, notes

    def sample_and_render(window: Window, estimate: Tensor) -> Tensor:
        prepared = replace(terms[0], measurement=measurement), *terms[1:]
        local = [term.excerpt(window.start, window.stop) for term in prepared]
        return verdict.render(sample(local, window, estimate), local[0].measurement)

    return walk(measurement, windows, sample_and_render, recipe.keeps_measured), sampler, notes


def _for_recipe(terms: Sequence[Term], recipe: Recipe, estimate: Tensor) -> list[Term]:
    """The paper's loss has no pull to borrowed passages, and makes no allowance for noise."""
    if not recipe.published:
        return [*terms, *retrieval.pull(terms[0], estimate)]
    return [replace(term, measurement=replace(term.measurement, noise=0)) for term in terms]


def whole_guide(terms: Sequence[Term], codec: AudioCodec, recipe: Recipe) -> Guide:
    """All of a clip as one window, for a sampler that knows nothing of windows."""
    _require_alike(terms)
    observed = terms[0].measurement.observed
    if terms[0].measurement.resampled:
        raise GeodesicError(
            "A stock sampler cannot change the sample rate. Set rate to 0 in Describe Damage, "
            "or use Guided Sampler."
        )
    if observed.seconds > LONGEST_WHOLE_SECONDS:
        raise GeodesicError(
            f"The audio is {observed.seconds:.0f} s long, and a stock sampler takes it whole. "
            f"Trim it to {LONGEST_WHOLE_SECONDS} s, or use Guided Sampler, which takes whole songs."
        )
    first = replace(terms[0], measurement=terms[0].measurement.prepared)
    estimate = first.measurement.estimate()
    steering = _for_recipe([first, *terms[1:]], recipe, estimate)
    return codec.guide(Excerpt(steering, recipe.space, codec.view(observed), estimate))


def _require_alike(terms: Sequence[Term]) -> None:
    shapes = {(t.measurement.observed.samples.shape, t.measurement.observed.rate) for t in terms}
    if len(shapes) > 1:
        raise GeodesicError(
            "The added losses measure audio of different lengths, rates or channel counts. "
            "Give each a version of the same recording."
        )
