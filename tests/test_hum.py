"""Hum is found under music and subtracted, and notes, loops and silence are left alone."""

import numpy as np
import pytest
import torch
from declared import MEDIA, RATE
from hypothesis import given, settings
from hypothesis import strategies as st

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.hum.baseband import LockIn
from geodesic_guidance.audio.damage.hum.operations import add, find
from geodesic_guidance.audio.damage.hum.tone import Tone
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.evaluate.audio_metrics import snr

_SONG = files.read(MEDIA / "example.flac").recording
MUSIC = Recording(0.5 * resample(_SONG.samples.float(), _SONG.rate, RATE), RATE)
CLEAN, TIME = MUSIC.samples, torch.arange(MUSIC.length, dtype=torch.float64) / RATE


def hum(mains=50.0, level=15, drift=0.03, seed=0):
    return add(MUSIC, seed, mains, level, drift).apply(torch.zeros_like(CLEAN), RATE)


def found(samples, **typed):
    return find(Recording(samples, RATE), **typed)


def repaired(samples, **typed):
    return found(samples, **typed).degradation.estimate(samples, RATE)


def test_a_tone_is_its_sum_of_harmonics():
    amplitudes = np.array([0.5, 0, 0.2j])[None, :, None] * np.array([1, 0.5])
    tone = Tone(np.array([0.0, 8]), np.array([0.0, 402]), np.ones(2), amplitudes)
    time = TIME.numpy()[1000:100_000]
    turn = 2 * np.pi * 50.25 * time
    expected = (0.5 * np.cos(turn) - 0.2 * np.sin(3 * turn)) * (1 - time / 16)
    np.testing.assert_allclose(tone.render(1000, 100_000, RATE)[0], expected, atol=1e-5)


def test_the_lock_in_reads_a_harmonics_amplitude_and_phase_and_nothing_beside_it():
    samples = 0.1 * torch.cos(2 * torch.pi * 150 * TIME + 1)[None].float()
    samples[0, :2] = torch.tensor([1, -1])  # Otherwise the tone's own crests look clipped.
    lock_in = LockIn(Recording(samples, RATE))
    values = lock_in(lock_in.steady(50), 8).values[0, :, 10:-10]
    expected = np.zeros_like(values)
    expected[2] = 0.1 * np.exp(1j)
    np.testing.assert_allclose(values, expected, atol=1e-3)


@settings(max_examples=6)
@given(
    mains=st.sampled_from([50, 60]),
    offset=st.floats(-0.2, 0.2),
    drift=st.floats(0, 0.1),
    seed=st.integers(0, 99),
)
def test_drifting_hum_is_found_and_subtracted(mains, offset, drift, seed):
    damaged = CLEAN + hum(mains + offset, 10, drift, seed)
    finding = found(damaged)
    assert not finding.may_be_meant
    assert finding.degradation.mains == pytest.approx(mains + offset + 0.67 * drift, abs=0.02)
    assert snr(CLEAN, finding.degradation.estimate(damaged, RATE)) > 24


@pytest.mark.parametrize("note", [49.0, 51.91, 58.27, 61.74, 349.23])
def test_a_synthesised_note_that_is_held_throughout_is_not_hum(note):
    saw = sum(torch.sin(2 * torch.pi * k * note * TIME) / k for k in range(1, 20)).float()
    for backing in (0, 1):
        assert found(backing * CLEAN + 0.1 * saw).degradation is None


@pytest.mark.parametrize("beats_a_second", [2, 6, 10])
def test_a_loop_with_lines_on_the_mains_is_not_hum(beats_a_second):
    since = TIME % (1 / beats_a_second)
    drum = (
        sum(torch.sin(2 * torch.pi * f * since) for f in (57, 115, 178, 245)) * (-20 * since).exp()
    )
    assert found(0.01 * CLEAN + 0.2 * drum.float()).degradation is None


def test_music_silence_and_a_short_clip_have_no_hum():
    for samples in (CLEAN, 0 * CLEAN, (CLEAN + hum())[:, : RATE // 5]):
        assert found(samples).degradation is None


def test_nothing_is_subtracted_where_the_hum_is_absent():
    """That stretch is the quietest too, so it has the most weight in a fit."""
    clean = CLEAN * torch.where(TIME > 3, 1, 0.1)
    damaged = clean + hum(level=10) * (TIME > 3)
    result, before = repaired(damaged), round(2.8 * RATE)
    assert torch.equal(result[:, :before], clean[:, :before])
    assert snr(clean, result) > snr(clean, damaged) + 10


def test_hum_is_measured_through_clipping_and_a_dropout_which_stays_silent():
    humming, gap = CLEAN + hum(level=10), slice(4 * RATE, 4 * RATE + 2000)
    level = 1.1 * humming.std()
    damaged = humming.clamp(-level, level)
    damaged[:, gap] = 0
    degradation = found(damaged).degradation
    assert snr(CLEAN, degradation.estimate(humming, RATE)) > 24
    assert not degradation.estimate(damaged, RATE)[:, gap].any()


def test_hum_from_a_tape_that_runs_off_speed_needs_its_frequency_typed():
    damaged = CLEAN + hum(53.0, level=10)
    assert found(damaged).degradation is None
    assert snr(CLEAN, repaired(damaged, mains=53.1)) > 24


def test_a_short_pure_tone_may_be_meant():
    finding = found(CLEAN + 0.1 * torch.sin(2 * torch.pi * 50 * TIME).float())
    assert finding.degradation
    assert finding.may_be_meant
