"""The floor is found or sampled, and hiss is lowered by what is asked, without warbling."""

import pytest
import torch
from scipy import signal

from geodesic_guidance.audio.damage.hiss import TASK
from geodesic_guidance.audio.damage.hiss.floor import Floor
from geodesic_guidance.audio.damage.hiss.operations import add
from geodesic_guidance.audio.damage.hiss.suppression import suppressed
from geodesic_guidance.audio.dsp.spectra import Stft, low_pass
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr

RATE, DEVIATION = 44_100, 0.01


def white(seconds=4, seed=0, channels=2):
    generator = torch.Generator().manual_seed(seed)
    return DEVIATION * torch.randn(channels, seconds * RATE, generator=generator)


def found(samples, **typed):
    return TASK.run(TASK.describe, Recording(samples, RATE), **typed)


def error_db(finding, *hertz):
    floor = finding.degradation.floor.at(torch.tensor(hertz))
    return (10 * (floor / DEVIATION**2).log10()).abs().max()


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_the_floor_of_white_noise_is_its_variance_despite_digital_silence(channels):
    samples = torch.cat([white(channels=channels), torch.zeros(channels, 3 * RATE)], dim=1)
    assert error_db(found(samples), 500.0, 3000, 15_000) < 0.7


def test_hiss_under_music_is_found_and_lowered(song):
    damaged = song.samples.float() + white(8)
    finding = found(damaged)
    assert error_db(finding, 3000.0, 8000, 15_000) < 2.5
    result = finding.degradation.estimate(damaged, RATE)
    assert snr(song.samples, result) > snr(song.samples, damaged) + 1


def test_clean_music_silence_and_a_short_clip_have_no_hiss(song):
    for samples in (song.samples, 0 * song.samples, white()[:, : RATE // 10]):
        assert found(samples).degradation is None


def test_a_steady_roar_that_falls_faster_than_hiss_is_not_the_floor():
    roar = signal.lfilter(*signal.butter(4, 3000, fs=RATE), 30 * white(seed=1))
    assert error_db(found(torch.from_numpy(roar).float() + white()), 2000.0, 15_000) < 3


@pytest.mark.parametrize("reduction", [6, 18])
def test_hiss_alone_is_lowered_by_the_reduction_and_does_not_warble(reduction):
    noise = white()
    result = suppressed(noise, RATE, Floor.white(DEVIATION**2, 2, RATE), reduction)
    assert 20 * (noise.norm() / result.norm()).log10() == pytest.approx(reduction, abs=0.5)
    power = Stft.at(RATE)(result).abs().double().square()
    # The power of Gaussian noise is exponential, so its second moment is twice its squared mean.
    assert power.square().mean() / power.mean() ** 2 < 2 * 1.3


def test_a_partial_and_an_attack_over_the_floor_keep_most_of_their_level():
    tone = 0.01 * torch.sin(2 * torch.pi * 3000 * torch.arange(4 * RATE) / RATE).expand(2, -1)
    burst = 5 * white(seed=1) * (torch.arange(4 * RATE) % RATE - RATE // 2).abs().lt(200)
    result = suppressed(tone + burst + white(), RATE, Floor.white(DEVIATION**2, 2, RATE), 18)
    for part in (tone, burst):
        assert (result * part).sum() / part.square().sum() > 0.75


def test_a_noise_sample_gives_the_floor_whatever_its_shape(song):
    noise = low_pass(white(9), RATE, 4000)
    finding = found(noise + torch.nn.functional.pad(song.samples, (RATE, 0)), noise_sample="0-1")
    assert error_db(finding, 500.0, 3000) < 1.5
    assert finding.degradation.floor.at(torch.tensor([8000.0])).max() < 1e-4 * DEVIATION**2
    assert not finding.doubts
    assert "may hold music" in found(song.samples, noise_sample="0-8").report


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("0-0.05", "too little"),
        ("20-21", "too little"),
        ("2.5", "too little"),
        ("0-1 left", "range of time alone"),
        ("4.2-5", "digital silence"),
    ],
)
def test_a_useless_noise_sample_is_refused(times, cause):
    with pytest.raises(GeodesicError, match=cause):
        found(torch.cat([white(), torch.zeros(2, RATE)], dim=1), noise_sample=times)


def test_made_hiss_has_its_level_and_follows_the_seed(song):
    one, other = (Measurement(song).degraded_by(add(song, seed, 20)).observed for seed in (0, 2))
    assert snr(song.samples, one.samples) == pytest.approx(20, abs=0.1)
    assert not torch.equal(one.samples, other.samples)
