"""Finding clipping, and restoring the peaks."""

import math

import numpy as np
import pytest
import soundfile
import torch
from declared import MEDIA, RATE, made, music
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.clipping.degradation import Clipping
from geodesic_guidance.audio.damage.clipping.operations import find
from geodesic_guidance.audio.damage.clipping.plateaus import Plateau, find_plateaus
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore.music import ESTIMATE_WINDOW_SECONDS
from geodesic_guidance.restore.walk import plan_estimates, walk

TIME = np.arange(2 * RATE) / RATE


def clipped(clean, sdr):
    return made("clipping", clean, clip_sdr=sdr).apply(clean.samples, clean.rate)


def repaired(samples, rate=RATE):
    return find(Recording(samples, rate)).degradation.estimate(samples, rate)


def tone(hertz):
    return np.sin(2 * np.pi * hertz * TIME)


def mono(samples):
    return Recording(torch.from_numpy(samples)[None].float(), RATE)


@pytest.mark.parametrize("sdr", [3, 10, 20, 30])
def test_degrade_leaves_the_sdr_that_is_asked_and_the_finding_estimates_it(sdr):
    damaged = clipped(music(), sdr)
    assert snr(music().samples, damaged) == pytest.approx(sdr, abs=0.01)
    finding = find(Recording(damaged, RATE))
    assert float(finding.source.split("about ")[1].split()[0]) == pytest.approx(sdr, abs=3)
    assert finding.may_be_meant == (sdr > 25)


@settings(max_examples=15)
@given(st.lists(st.floats(0.1, 0.4), min_size=4, max_size=4), st.floats(0.01, 5))
def test_each_channel_and_sign_has_its_own_level_after_any_gain(levels, gain):
    top, bottom = torch.tensor(levels).view(2, 2).split(1, dim=1)
    damaged = gain * music().samples.clamp(-bottom, top)
    ends = torch.stack([damaged.amax(1), -damaged.amin(1)], dim=1).tolist()
    assert find_plateaus(Recording(damaged, RATE)) == tuple(tuple(map(Plateau, e)) for e in ends)


def test_one_sign_of_one_channel_is_found_under_clicks_and_a_dropout():
    damaged = music().samples.clone()
    damaged[1].clamp_(max=0.25)
    damaged[1, ::1000], damaged[:, 5000:9000] = 0.9, 0
    intact = Plateau()
    assert find_plateaus(Recording(damaged, RATE)) == ((intact, intact), (Plateau(0.25), intact))


def test_a_lone_clipped_sample_takes_the_level_of_the_other_channel():
    damaged = torch.stack([music().samples[0].clamp(-0.25, 0.25), 0.1 * music().samples[1]])
    damaged[1, 100] = 0.25
    assert find_plateaus(Recording(damaged, RATE))[1] == (Plateau(0.25), Plateau())


INTACT = {
    "silence": 0 * TIME,
    "offset": 0 * TIME + 0.5,
    "sine": tone(441.3),
    "bass": tone(41.2),
    "chord": (tone(220) + tone(277) + tone(330)) / 3,
    "square": signal.square(2 * np.pi * 220 * TIME),
    "band-limited square": sum(tone(110.3 * k) / k for k in range(1, 70, 2)),
    "filtered square": signal.lfilter([0.2], [1, -0.8], signal.square(2 * np.pi * 110 * TIME)),
    "music": music(1).samples[0].numpy(),
    "coarse music": (music(1).samples[0].numpy() * 30).round() / 30,
    "limited music": np.tanh(2 * music(1).samples[0].numpy()),
}


@pytest.mark.parametrize("name", INTACT)
def test_intact_sound_is_not_clipped(name):
    assert find(mono((INTACT[name] * 2**14).round() / 2**15)).degradation is None


def test_a_chord_comes_back_almost_exactly():
    clean = mono((tone(220) + tone(277) + tone(1330)) * np.hanning(len(TIME)) / 3)
    assert snr(clean.samples, repaired(clipped(clean, 10))) > 45


def test_music_gains_far_more_than_by_a_spline_and_the_rest_is_exact():
    clean, damaged = music().samples, clipped(music(), 10)
    restored, kept = repaired(damaged), damaged.abs() < damaged.max()
    spline = made("clipping", music()).baseline(damaged, RATE)
    assert snr(clean, restored) > max(17, snr(clean, spline) + 4)
    assert torch.equal(restored[kept], damaged[kept])
    assert (restored.abs() >= damaged.abs()).all()


def test_an_intact_channel_tells_of_a_clipped_one():
    """Noise cannot be predicted from its own past."""
    noise = torch.randn(RATE, generator=torch.Generator().manual_seed(0))
    clean = torch.stack([0.2 * noise, 0.05 * noise])
    damaged = clean.clamp(-0.3, 0.3)
    clipping = Clipping.of(Recording(damaged, RATE), ((Plateau(damaged.max().item()),) * 2,) * 2)
    assert snr(clean, clipping.estimate(damaged, RATE)) > snr(clean, damaged) + 15


def test_plateaus_that_ripple_after_an_mp3_are_found_and_repaired(tmp_path):
    song = files.read(MEDIA / "example.flac").recording
    clean = Recording(song.samples[:, : 2 * song.rate].float(), song.rate)
    soundfile.write(tmp_path / "coded.mp3", clipped(clean, 10).T, clean.rate, compression_level=0.2)
    coded = files.read(tmp_path / "coded.mp3").recording.samples.float()
    assert snr(clean.samples, repaired(coded, clean.rate)) > snr(clean.samples, coded) + 3


def test_windows_leave_out_the_context_that_the_repair_does_not_use(clip, monkeypatch):
    clean = Recording(clip.samples.repeat(1, 4), clip.rate)
    damaged = Recording(clipped(clean, 20), clean.rate)
    measurement = Measurement(damaged).explained_by(find(damaged).degradation)

    def run():
        windows = plan_estimates(measurement, ESTIMATE_WINDOW_SECONDS)
        result = walk(measurement, windows, lambda _, estimate: estimate, keep_measured=True)
        return sum(w.stop - w.start for w in windows), snr(clean.samples, result.samples)

    work, quality = run()
    monkeypatch.setattr(Clipping, "reach_seconds", None)
    whole_work, whole_quality = run()
    assert work < 0.8 * whole_work
    assert quality > max(25, whole_quality - 0.5)


def test_only_the_stretches_that_are_kept_are_repaired():
    burst = clipped(music(), 10)[:, : RATE // 2]
    damaged = torch.cat([burst, torch.zeros(2, 2 * RATE), burst], dim=1)
    clipping = find(Recording(damaged, RATE)).degradation
    _, second = clipping.regions(damaged.shape[-1])
    changed = (clipping.only([second]).estimate(damaged, RATE) != damaged).nonzero()[:, 1]
    assert second.start <= changed.min() < changed.max() < second.stop
    assert clipping.only([]) is None


def test_a_typed_level_is_used_and_one_that_nothing_reaches_is_explained():
    damaged = Recording(music().samples.clamp(-0.3, 0.3), RATE)
    assert find(damaged, 0.3).degradation == find(damaged).degradation
    assert "the peak is 0.3" in find(damaged, 0.5).report


def test_silence_cannot_be_clipped():
    with pytest.raises(GeodesicError, match="silent"):
        made("clipping", mono(0 * TIME))


@pytest.mark.parametrize("subtype", ["FLOAT", "PCM_16"])
def test_peaks_past_full_scale_reach_the_file_with_at_most_one_gain(tmp_path, subtype):
    """The silence makes the damage local, which a limiter would otherwise hold to full scale."""
    clean = torch.nn.functional.pad(3 * music().samples[:, :RATE], (RATE, 0))
    source, result = tmp_path / "in.wav", tmp_path / "out.wav"
    soundfile.write(source, clean.clamp(-1, 1).T, RATE, subtype)
    assert not cli.main(["restore", str(source), str(result)])
    restored, kept = files.read(result).recording.samples, clean.abs() < 0.99
    gain = float(restored[kept].norm() / clean[kept].norm())
    assert math.isclose(gain, 1) if subtype == "FLOAT" else gain < 0.7
    assert snr(clean[kept][None], restored[kept][None] / gain) > 70
    assert snr(clean, restored / gain) > snr(clean, clean.clamp(-1, 1)) + 5
