"""The predicted treble, and the filling of a codec's holes."""

import io
import math

import pytest
import soundfile
import torch

from geodesic_guidance.audio.damage.bandwidth import TASK, envelope
from geodesic_guidance.audio.damage.bandwidth.codec import CodecHoles
from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.dsp.spectra import Stft, low_pass, power
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.restore.diagnosis import examine, explain

RATE = 44_100
STFT = Stft.at(RATE, 0.032)


def band(samples, low, high):
    return power(STFT(samples))[(STFT.hertz > low) & (STFT.hertz < high), 4:-4]


def level(samples, low, high=20_000):
    return 10 * math.log10(band(samples, low, high).sum())


def repaired(samples, **typed):
    audio = Recording(samples, RATE)
    return explain(Measurement(audio), examine(audio, TASK, **typed)).estimate()


def noise(slope, seconds=2):
    """Stereo noise whose spectrum falls by so many dB an octave."""
    hertz = torch.fft.rfftfreq(seconds * RATE, 1 / RATE).clamp(min=100)
    white = torch.fft.rfft(torch.randn(2, seconds * RATE))
    return 0.3 * torch.fft.irfft(white * 10 ** (-slope * torch.log2(hertz / 100) / 20))


@pytest.fixture(scope="module")
def music(song):
    return song.samples[:, RATE : 4 * RATE].float()


@pytest.fixture(scope="module")
def coded(music):
    file = io.BytesIO()
    options = {"compression_level": 0.9, "bitrate_mode": "CONSTANT"}
    soundfile.write(file, music.T, RATE, format="MP3", **options)
    file.seek(0)
    return torch.from_numpy(soundfile.read(file, dtype="float32")[0].T)[:, : music.shape[1]]


def test_a_band_that_splits_bins_weighs_them_by_their_shares():
    means = envelope.band_means(torch.tensor([[1.0], [2], [4], [8]]), torch.tensor([0, 1.5, 2.75]))
    torch.testing.assert_close(means[:, 0], torch.tensor([2.5 / 1.5, 6 / 1.25]))


@pytest.mark.parametrize("cutoff", [3000, 5500, 11_000])
def test_the_new_band_of_music_has_about_its_true_level(music, cutoff):
    result = repaired(low_pass(music, RATE, cutoff))
    assert -6 < level(result, 1.05 * cutoff) - level(music, 1.05 * cutoff) < 6


def test_the_new_band_follows_the_colour_and_the_rhythm_but_not_the_gain():
    beats = torch.exp(-(torch.arange(2 * RATE) % (RATE // 4)) / 2000)
    lost = Bandwidth(4000)
    bright, dark = (lost.apply(noise(slope) * beats, RATE) for slope in (5, 13))
    new = [lost.estimate(x, RATE) for x in (bright, dark, bright / 1000)]
    rises = [level(x, 4200) - level(x, 2000, 3800) for x in new]
    assert rises[0] > rises[1] + 4
    assert rises[0] == pytest.approx(rises[2], abs=0.1)
    envelopes = [band(new[0], *hertz).sum(0).log() for hertz in ((2000, 3800), (6000, 12_000))]
    assert torch.corrcoef(torch.stack(envelopes))[0, 1] > 0.9


def test_a_recording_on_which_the_prediction_overshoots_gets_less(monkeypatch):
    """Its top half octave is 20 dB weaker than the band below would suggest."""
    pink = noise(3)
    dull = low_pass(0.1 * pink + 0.9 * low_pass(pink, RATE, 4000), RATE, 5700)
    checked = level(Bandwidth(5700).estimate(dull, RATE), 6000)
    monkeypatch.setattr(envelope, "CHECK_SHARE", 0)
    assert checked < level(Bandwidth(5700).estimate(dull, RATE), 6000) - 3


def test_a_bright_recording_gets_no_glare_and_no_pulses():
    cut = low_pass(noise(0), RATE, 4000)
    new = Bandwidth(4000).estimate(cut, RATE) - cut
    assert level(new, 8000) < level(cut, 0) - 12
    assert new.abs().max() < 7 * new.std()


def test_a_bass_gains_no_broadband_noise(music):
    bass = low_pass(music, RATE, 250) * torch.hann_window(music.shape[1])
    assert level(repaired(bass), 1000) < level(bass, 0) - 50


def test_the_treble_setting_moves_the_new_band_and_nothing_else(music):
    cut = low_pass(music, RATE, 4000)
    usual, lower = repaired(cut), repaired(cut, treble=-6)
    assert level(usual, 4500) - level(lower, 4500) == pytest.approx(6, abs=0.1)
    assert level(usual - lower, 0, 3500) < level(usual, 0, 3500) - 80


def test_what_survives_above_a_found_cutoff_is_kept():
    time = torch.arange(2 * RATE) / RATE
    bell = 0.05 * torch.sin(2 * torch.pi * 9000 * time) * torch.exp(-200 * (time - 1) ** 2)
    result = repaired(low_pass(noise(6), RATE, 4000) + bell)
    assert level(result, 5000, 7000) > level(result, 2000, 3800) - 30
    assert (result * bell).sum(1) / bell.square().sum() == pytest.approx([1, 1], abs=0.02)


def test_an_mp3s_holes_are_filled_and_none_of_its_treble_is_lost(music, coded):
    lost, holes = examine(Recording(coded, RATE), TASK).chain
    assert isinstance(holes, CodecHoles)
    true, before, after = (band(x, 4000, lost.cutoff) for x in (music, coded, repaired(coded)))
    errors = [(own.log10() - true.log10()).mean(1).abs().mean() for own in (before, after)]
    assert errors[1] < 0.5 * errors[0]
    assert (after.sum(1) > 0.95 * before.sum(1)).all()


def test_holes_are_filled_where_the_music_is_in_the_stereo_image(coded):
    left = coded * torch.tensor([[1.0], [0]])
    filling = CodecHoles(10_000, 0.1).estimate(left, RATE) - left
    assert filling[1].norm() < 1e-4 * filling[0].norm()


def test_a_plain_filter_leaves_no_holes_and_full_band_noise_no_damage():
    assert len(examine(Recording(low_pass(noise(3), RATE, 9000), RATE), TASK).chain) == 1
    assert not examine(Recording(noise(3), RATE), TASK).chain
