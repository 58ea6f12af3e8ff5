"""Gentle filters: their responses, their inverse, and telling them from dark music."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import signal

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.bandwidth.operations import find
from geodesic_guidance.audio.damage.bandwidth.slope import detection
from geodesic_guidance.audio.damage.bandwidth.slope.degradation import Slope
from geodesic_guidance.audio.damage.bandwidth.slope.filters import Butterworth, OnePole
from geodesic_guidance.audio.damage.bandwidth.slope.finding import DARK_SOLO, with_slopes
from geodesic_guidance.audio.damage.bandwidth.slope.prior import DEGREES_OF_FREEDOM, Prior
from geodesic_guidance.audio.damage.bandwidth.slope.profile import CENTRES, profile
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.findings import given
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore.diagnosis import explain

RATE, SECONDS = 44_100, 4
TIME = np.arange(SECONDS * RATE) / RATE
STEP = 2.0**-15
TWO_POLES = signal.butter(2, 2000, fs=RATE, output="sos")


@cache
def band():
    """Bursts of noise with a rock band's spectrum, which falls by 5 dB an octave from 80 Hz."""
    hertz = np.fft.rfftfreq(len(TIME), 1 / RATE)
    colour = np.maximum(hertz / 80, 1) ** (-5 / 6) * (hertz > 35) * (hertz < 16_000)
    white = np.random.default_rng(0).standard_normal((2, len(TIME)))
    music = np.fft.irfft(np.fft.rfft(white) * colour) * (0.3 + np.exp(-6 * (TIME % 0.43)))
    return 0.1 * music / music.std()


def plucked(pitches, fall):
    """Decaying notes, whose partial k has an amplitude of k to the power of −`fall`."""
    music, rest = np.zeros(len(TIME)), TIME[:RATE]
    for index, pitch in enumerate(pitches):
        partials = np.arange(1, min(40, 12_000 // pitch))[:, None]
        note = (np.sin(2 * np.pi * pitch * partials * rest) / partials**fall).sum(0)
        start = index * (len(TIME) - RATE) // (len(pitches) - 1)
        music[start : start + RATE] += note * np.exp(-4 * rest) * (1 - rest) * np.tanh(300 * rest)
    return 0.1 * music[None] / music.std()


@cache
def dark_solo():
    return plucked([262, 330, 196, 392, 294, 523, 220, 440], fall=3)


def stored(samples):
    """With 16 bits and triangular dither."""
    dither = np.random.default_rng(1).triangular(-1, 0, 1, samples.shape)
    return Recording(torch.tensor((samples / STEP + dither).round() * STEP).float(), RATE)


def repaired(audio):
    measurement = explain(Measurement(audio), find(audio)).prepared
    return measurement.put_back(measurement.estimate())


def level(samples, low, high):
    hertz, density = signal.welch(np.asarray(samples), RATE, nperseg=4096)
    return 10 * np.log10(density[..., (hertz > low) & (hertz < high)].mean())


@pytest.mark.parametrize("poles", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", ["lowpass", "highpass"])
def test_responses_are_those_of_scipys_filters(poles, kind):
    hertz = np.geomspace(20, 20_000, 30)
    digital = signal.freqz(*signal.butter(poles, 900, kind, fs=RATE), hertz, fs=RATE)[1]
    analogue = signal.freqs(*signal.butter(poles, 900, kind, analog=True), hertz)[1]
    for rate, expected in ((RATE, digital), (None, analogue)):
        found = Butterworth(900, poles, rate, kind == "highpass").response(hertz)
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_forward_map_is_the_recursion_and_has_its_gradient():
    pole, clean = np.exp(-2 * np.pi * 800 / RATE), torch.tensor(band()[:, :RATE]).requires_grad_()
    dull = Slope(OnePole(800, RATE), None, 15_000).apply(clean, RATE)
    expected = signal.lfilter([1 - pole], [1, -pole], band()[:, :RATE])
    np.testing.assert_allclose(dull.detach()[:, 500:], expected[:, 500:], atol=1e-6)
    dull[0, 1000].backward()
    assert clean.grad[0, 995].item() == pytest.approx((1 - pole) * pole**5, rel=1e-4)


def test_a_known_filter_is_undone_in_gain_and_phase():
    dull = torch.tensor(signal.sosfilt(TWO_POLES, band())).float()
    restored = Slope(Butterworth(2000, 2, RATE), None, 16_000).estimate(dull, RATE)
    assert snr(torch.tensor(band()).float()[:, 500:-500], restored[:, 500:-500]) > 50


def test_a_file_that_was_cut_after_the_filter_does_not_click_at_its_ends():
    chord = sum(np.sin(2 * np.pi * pitch * TIME[None]) for pitch in (440, 660, 1100)) / 6
    dull = signal.sosfilt(signal.butter(4, 1000, fs=RATE, output="sos"), chord)[:, 1020:9999]
    slope = Slope(Butterworth(1000, 4, RATE), None, 16_000)
    assert slope.estimate(torch.tensor(dull).float(), RATE).abs().max() < 1.1 * chord.max()


def test_the_floor_is_not_raised_in_a_pause():
    dull = stored(signal.sosfilt(TWO_POLES, band() * (TIME < 3)))
    pause = slice(-RATE * 3 // 4, None)
    before, after = (level(x[:, pause], 6000, 14_000) for x in (dull.samples, repaired(dull)))
    assert after < before + 3
    assert profile(dull).floor == pytest.approx(STEP**2 / 4, rel=0.2)


def test_the_likelihood_ignores_the_level_and_what_is_hidden():
    size = len(CENTRES)
    prior = Prior(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
    features, gains = np.full(size, np.nan), np.zeros((2, size))
    features[:2], gains[1, 1:] = (-40, -46), -6
    unfiltered, filtered = prior.log_likelihood(features, gains)
    expected = (DEGREES_OF_FREEDOM + 2) / 2 * np.log1p(6**2 / 2 / DEGREES_OF_FREEDOM)
    assert filtered - unfiltered == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("poles", "corner"), [(2, 700), (2, 2000), (4, 3000)])
def test_a_low_pass_is_found_and_undone(poles, corner):
    dull = stored(signal.sosfilt(signal.butter(poles, corner, fs=RATE, output="sos"), band()))
    restored = repaired(dull)
    for low, high in ((2000, 4000), (4000, 8000)):
        assert level(restored, low, high) == pytest.approx(level(band(), low, high), abs=6)


def test_treble_is_invented_only_above_where_the_noise_takes_over():
    sos = signal.butter(4, 1500, fs=RATE, output="sos")
    lost, *_, slope = find(stored(signal.sosfilt(sos, band()))).chain
    assert isinstance(lost, Bandwidth)
    assert isinstance(slope, Slope)
    assert 5000 < lost.cutoff < 9000


def test_a_telephones_bass_comes_back():
    thin = signal.sosfilt(signal.butter(2, 300, "highpass", fs=RATE, output="sos"), band())
    restored = repaired(stored(signal.sosfilt(signal.butter(2, 3400, fs=RATE, output="sos"), thin)))
    assert level(thin, 60, 120) < level(band(), 60, 120) - 18
    assert level(restored, 60, 120) == pytest.approx(level(band(), 60, 120), abs=6)


def test_bass_that_is_gone_is_reported_and_not_raised():
    sos = signal.butter(8, 300, "highpass", fs=RATE, output="sos")
    thin = low_pass(torch.tensor(signal.sosfilt(sos, band())), RATE, 3400)
    finding = find(stored(thin.numpy()))
    assert "is gone" in finding.report
    assert not any(isinstance(part, Slope) for part in finding.chain)


def test_a_typed_cutoff_is_all_that_is_repaired():
    [lost] = find(stored(signal.sosfilt(TWO_POLES, band())), cutoff=5000).chain
    assert isinstance(lost, Bandwidth)


def test_no_filter_is_found_in_bright_music_a_steep_cut_a_bass_line_or_a_dark_solo():
    cut = low_pass(torch.tensor(band()), RATE, 8000).numpy()
    bass = plucked([55, 73, 49, 65, 55, 82], fall=2.5)
    findings = [find(stored(music)) for music in (band(), cut, bass, dark_solo())]
    assert not any(isinstance(part, Slope) for finding in findings for part in finding.chain)
    assert DARK_SOLO in findings[-1].doubts


def test_a_dark_solo_keeps_the_band_under_its_cliff():
    solo = stored(low_pass(torch.tensor(dark_solo()), RATE, 5000).numpy())
    end = profile(solo).end
    assert with_slopes(solo, given(Bandwidth(end / 2))).degradation is None
    assert with_slopes(solo, given(Bandwidth(end))).degradation == Bandwidth(end)


def test_audio_too_short_to_measure_is_left_alone():
    audio = stored(band())
    assert profile(replace(audio, samples=audio.samples[:, : RATE // 10])) is None


@pytest.mark.parametrize(("poles", "corner", "cliff"), [(2, 1000, 10_000), (4, 450, 16_000)])
def test_a_filter_with_a_rival_explanation_needs_plain_evidence(poles, corner, cliff, monkeypatch):
    """On middling evidence, dark piano through a starved codec would be raised by 50 dB."""
    dull = signal.sosfilt(signal.butter(poles, corner, fs=RATE, output="sos"), band())
    spectrum = profile(stored(low_pass(torch.tensor(dull), RATE, cliff).numpy()))
    monkeypatch.setattr(detection, "PLAIN_EVIDENCE", 0)
    found = detection.find_filters(spectrum, RATE)
    assert found.low_pass
    monkeypatch.setattr(detection, "PLAIN_EVIDENCE", found.evidence + 1)
    assert detection.find_filters(spectrum, RATE).low_pass is None
