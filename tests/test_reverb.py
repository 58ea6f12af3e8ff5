"""Rooms: telling them from notes, and using a response only as far as it fits."""

import pytest
import torch
from declared import RATE, music

from geodesic_guidance.audio.damage.reverb.operations import find
from geodesic_guidance.audio.damage.reverb.room import Room
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.evaluate.audio_metrics import lsd, snr
from geodesic_guidance.restore.diagnosis import explain
from geodesic_guidance.restore.music import needs_prior, restore
from geodesic_guidance.restore.recipes import Choices


def response(seed=0, direct=0.5):
    """A direct sound after 10 ms, and a tail that has died away well before the end."""
    tail = Room.synthetic(RATE, 0.7, 0.98, seed).response.samples
    tail[0, 0] = direct
    return torch.nn.functional.pad(tail, (RATE // 100, 0))


def played(samples, room):
    dry = Recording(samples, RATE)
    return Room.measured(Recording(room, RATE), dry).apply(samples, RATE)


def repaired(samples, room=None, **typed):
    audio = Recording(samples, RATE)
    finding = find(audio, None if room is None else Recording(room, RATE), **typed)
    done = restore([Term(explain(Measurement(audio), finding))], None, Choices())
    return done.result.samples, f"{finding.report} {done.report}"


def likeness(clean, result):
    """The SNR at the best gain, since a repair keeps the level of the wet audio."""
    return snr(clean, result * (clean * result).sum() / result.square().sum())


def chord(envelope):
    time = torch.arange(6 * RATE).double() / RATE
    tones = sum(torch.sin(2 * torch.pi * hertz * time) for hertz in (440, 550, 660))
    return ((3000 * tones * envelope(time)).round() / 32768).float()[None]


DRY = {
    "held chord": lambda: chord(torch.ones_like),
    "plucked chord": lambda: chord(lambda time: torch.exp(-4 * (time % 0.5))),
    "noise": lambda: 0.1 * torch.randn(2, 4 * RATE),
    "music": lambda: music().samples,
    "silence": lambda: torch.zeros(1, RATE),
    "the shortest audio": lambda: music().samples[:, : RATE // 10],
}


@pytest.mark.parametrize("name", DRY)
def test_dry_sound_is_unchanged_even_with_a_decay_time(name):
    samples = DRY[name]()
    assert find(Recording(samples, RATE)).degradation is None
    result, report = repaired(samples, decay_time=1.5)
    assert torch.equal(result, samples)
    assert name == "silence" or "impulse response" in report


def test_an_unknown_room_is_found_and_reduced_at_the_same_level():
    clean = music().samples
    wet = played(clean, response(direct=1.2))
    result, report = repaired(wet)
    assert "Estimated" in report
    assert lsd(clean, result) < 0.95 * lsd(clean, wet)
    assert result.norm() == pytest.approx(float(wet.norm()), rel=0.02)


@pytest.mark.parametrize("rate", [RATE, 16_032, 14_700], ids=["exact", "0.2%", "44.1 for 48 kHz"])
def test_a_clock_offset_is_found_and_undone(rate):
    clean = music(1).samples
    result, report = repaired(played(clean, response()), resample(response(), RATE, rate))
    assert likeness(clean, result) > 15
    assert ("to fit" in report) == (rate != RATE)


def test_noise_is_taken_out_of_a_response():
    clean, room = music(1).samples, response()
    result, report = repaired(played(clean, room), room + 0.003 * torch.randn_like(room))
    assert "Noise was taken out" in report
    assert likeness(clean, result) > 10


@pytest.mark.parametrize(
    "heard_in", [response(seed=1), torch.ones(1, 1)], ids=["another room", "dry"]
)
def test_a_wrong_response_changes_nothing_and_says_so(heard_in):
    wet = played(music(1).samples, heard_in)
    result, report = repaired(wet, response())
    assert torch.equal(result, wet)
    assert "does not fit" in report


def test_a_response_is_used_only_in_the_bands_that_it_fits():
    def split(samples, hertz):
        below = low_pass(samples, RATE, hertz, width=0.1)
        return below, samples - below

    clean = music(1).samples
    wet = played(clean, response())
    half_right = split(response(), 2000)[0] + split(response(seed=1), 2000)[1]
    result, report = repaired(wet, half_right)
    assert "only between" in report
    middle = (split(split(x, 1500)[0], 600)[1] for x in (clean, result))
    assert likeness(*middle) > 12
    assert snr(split(wet, 3500)[1], split(result, 3500)[1]) > 40


def test_a_room_that_favours_the_music_leaves_its_level_as_it_came():
    room = low_pass(response(), RATE, 1000, width=0.5).lerp(response(), 0.1)
    clean = music(1).samples
    wet = played(clean, room)
    assert wet.norm() > 1.5 * clean.norm()
    assert repaired(wet, room)[0].norm() == pytest.approx(float(wet.norm()), rel=0.03)


def test_a_decay_time_beside_a_response_is_reported_as_unused():
    wet = played(music(1).samples, response())
    assert "decay time is not used" in repaired(wet, response(), decay_time=2)[1]


@pytest.mark.parametrize("room", [None, Recording(response(), RATE)], ids=["blind", "response"])
def test_a_room_gets_a_model_only_if_one_is_asked_for(room):
    wet = Recording(played(music(1).samples, response()), RATE)
    measurement = explain(Measurement(wet), find(wet, room))
    assert not needs_prior(measurement, Choices(), RATE)
    assert needs_prior(measurement, Choices(keep="model"), RATE)


def test_a_response_works_at_192_khz():
    clean = music(1).samples[:, : 2 * RATE]
    wet = resample(played(clean, response()), RATE, 192_000)[:, :-1]
    room = find(Recording(wet, 192_000), Recording(response(), RATE)).degradation
    assert likeness(clean, resample(room.estimate(wet, 192_000), 192_000, RATE)) > 10
