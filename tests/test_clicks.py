"""Clicks are found and taken out, and attacks and pulses are not."""

import pytest
import torch

from geodesic_guidance.audio.damage.clicks.operations import find, scratch
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore.diagnosis import diagnose, explain
from geodesic_guidance.restore.music import needs_prior, restore
from geodesic_guidance.restore.recipes import Choices

RATE = 44_100


@pytest.fixture(scope="module")
def clean(song):
    return Recording(song.samples[:, : 3 * RATE].float() / 2, RATE)


def in_one_step(samples):
    audio = Recording(samples, RATE)
    measurement = explain(Measurement(audio), *diagnose(audio).to_repair)
    assert not needs_prior(measurement, Choices(), RATE)
    return restore([Term(measurement)], None, Choices()).result.samples


@pytest.mark.parametrize(("density", "decibels"), [(5, 20), (50, 20), (20, 30)])
def test_crackle_is_taken_out_and_little_else_changes(clean, density, decibels):
    damaged = scratch(clean, 1, density, decibels).apply(clean.samples, RATE)
    result = in_one_step(damaged)
    assert snr(clean.samples, result) > decibels + 6
    assert (result != damaged)[damaged == clean.samples].float().mean() < 0.02


def test_ticks_in_one_channel_leave_the_other_exact(clean):
    damaged = clean.samples.clone()
    damaged[0, 9000::17_001] += 0.4
    result = in_one_step(damaged)
    assert result[1].equal(damaged[1])
    assert snr(clean.samples, result) > snr(clean.samples, damaged) + 20


def notes(wave, envelope):
    """Twelve notes of a quarter of a second, whose `wave` takes cycles and `envelope` seconds."""
    time = torch.arange(RATE // 4, dtype=torch.float64) / RATE
    pitches = (110 * 2 ** (step / 12) for step in (0, 4, 7, 12, 9, 5) * 2)
    return 0.3 * torch.cat([wave(hertz * time) * envelope(time) for hertz in pitches])[None].float()


def sine(cycles):
    return (2 * torch.pi * cycles).sin()


def hiss(cycles):
    return torch.randn(len(cycles), generator=torch.Generator().manual_seed(int(cycles[-1]))) / 2


def staccato(time):
    return (time / 0.002).clamp(max=1) * ((0.15 - time) / 0.01).clamp(0, 1)


INTACT = {
    "drums": notes(hiss, lambda time: (-time / 0.02).exp()),
    "plucks": notes(
        lambda c: sum(sine(k * c) / k for k in range(1, 30)), lambda t: (-t / 0.04).exp()
    ),
    "sawtooth": notes(
        lambda cycles: 2 * (cycles % 1) - 1, lambda time: (4 * torch.pi * time).sin()
    ),
    "staccato": notes(lambda cycles: sine(cycles) + sine(3 * cycles) / 3, staccato),
}


@pytest.mark.parametrize("name", INTACT)
def test_attacks_and_pulses_stay(name):
    assert in_one_step(INTACT[name]).equal(INTACT[name])


def test_a_higher_sensitivity_takes_more(clean):
    damaged = Recording(scratch(clean, 1, 30, 30).apply(clean.samples, RATE), RATE)
    few, many = (find(damaged, s).degradation.regions(clean.length) for s in (0.2, 0.8))
    assert len(few) < len(many)
