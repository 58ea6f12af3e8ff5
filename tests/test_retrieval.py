"""Borrowed passages guide the model, set its start, and spare it where they are near-exact."""

from dataclasses import replace

import pytest
import torch
from declared import RATE, music

from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.guidance.methods import DGG, DPS, MPGD
from geodesic_guidance.restore import retrieval, starts
from geodesic_guidance.restore.music import needs_prior, restore, whole_guide
from geodesic_guidance.restore.recipes import Choices
from geodesic_guidance.restore.sampling import Sampler

REPEATED, UNIQUE = (20_000, 28_000), (150_000, 158_000)


def damaged(*gaps):
    """Three seconds twice over, and then noise that never repeats."""
    passage = music(1).samples[:, :48_000] / 2
    noise = 0.05 * torch.randn(1, 90_000, generator=torch.Generator().manual_seed(0))
    cause = Gaps(gaps, RATE)
    song = cause.apply(torch.cat([passage, passage, noise], dim=1), RATE)
    return Measurement(Recording(song, RATE), (cause,))


@pytest.mark.parametrize("method", [DGG(), DPS(), MPGD()])
def test_the_pull_brings_a_sample_from_noise_nearer_the_passage(starter, method, monkeypatch):
    measurement = damaged(REPEATED).prepared.excerpt(0, 48_000)
    choices = Choices(method=method, steps=20, start=1, render="decoder")
    view = starter.codec.view(measurement.observed)

    def distance():
        result = restore([Term(measurement)], starter, choices).result.samples
        return (view.log_mel(result) - view.log_mel(measurement.estimate()))[:, 135:165].norm()

    pulled = distance()
    monkeypatch.setattr(retrieval, "pull", lambda term, estimate: [])
    assert pulled < 0.95 * distance()


@pytest.mark.parametrize(("recipe", "pulls"), [("default", True), ("fast", True), ("paper", False)])
def test_a_stock_sampler_gets_the_pull_too(starter, recipe, pulls, monkeypatch):
    terms, recipe = (
        [Term(damaged(REPEATED).prepared.excerpt(0, 48_000))],
        Choices(recipe).for_music(),
    )
    guide = whole_guide(terms, starter.codec, recipe)
    monkeypatch.setattr(retrieval, "pull", lambda term, estimate: [])
    plain = whole_guide(terms, starter.codec, recipe)
    other = guide.latent.roll(5, dims=2)
    assert bool(guide.loss(other) > plain.loss(other)) == pulls


def test_the_worse_the_match_the_higher_the_start(starter, monkeypatch):
    seen, sample = [], Sampler.sample

    def record(sampler, guide, place, start, is_trial):
        seen.append(start)
        return sample(sampler, guide, place, start, is_trial)

    monkeypatch.setattr(Sampler, "sample", record)
    choices = Choices(steps=1, keep="model", window_seconds=3)
    restore([Term(damaged(REPEATED, UNIQUE))], starter, choices)
    assert seen[0] < starts.AUDIO / 2 and seen[0] < seen[1]


def test_a_near_exact_repeat_or_a_short_gap_needs_no_model_unless_it_is_asked_for():
    for gap in (REPEATED, (150_000, 150_800)):
        assert not needs_prior(damaged(gap), Choices(), RATE)
        assert needs_prior(damaged(gap), Choices(keep="model"), RATE)
    assert needs_prior(damaged(REPEATED, UNIQUE), Choices(), RATE)


def test_a_model_that_is_kept_for_one_gap_leaves_a_near_exact_one_alone(starter):
    terms, choices = [Term(damaged(REPEATED, UNIQUE))], Choices(steps=2, window_seconds=12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("geodesic_guidance.restore.music.is_checkable", lambda measurement: False)
        ours = restore(terms, starter, choices).result.samples
    plain = restore(terms, None, replace(choices, steps=0)).result.samples
    assert ours[:, slice(*REPEATED)].equal(plain[:, slice(*REPEATED)])
    assert not ours[:, slice(*UNIQUE)].equal(plain[:, slice(*UNIQUE)])
