import io

import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from torchaudio.functional import resample

from geodesic_guidance.audio.damage.bandwidth.cutoff import find_cutoff
from geodesic_guidance.audio.damage.bandwidth.operations import find as find_bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.detection.silences import find_dropouts
from geodesic_guidance.audio.damage.gaps.operations import find as find_gaps
from geodesic_guidance.audio.damage.reverb.decay_time import estimate_decay
from geodesic_guidance.audio.damage.reverb.operations import find as find_reverb
from geodesic_guidance.audio.damage.reverb.room import Room
from geodesic_guidance.audio.damage.reverb.unknown_room import UnknownRoom
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.recording import Recording


def like(song, samples):
    return Recording(samples, song.rate)


@given(st.floats(0.3, 5.5), st.floats(0.005, 2))
def test_a_dropout_is_found_to_the_sample(song, start, seconds):
    gaps = Gaps.at([(start, start + seconds)], song)
    [found] = find_dropouts(like(song, gaps.apply(song.samples, song.rate)))
    assert found == pytest.approx(gaps.ranges[0], abs=1)


def test_dropouts_are_found_after_mp3(song):
    gaps, coded = Gaps.at([(1, 1.05), (3, 3.3), (5, 6)], song), io.BytesIO()
    soundfile.write(coded, gaps.apply(song.samples, song.rate).T, song.rate, format="MP3")
    coded.seek(0)
    found = find_dropouts(like(song, torch.tensor(soundfile.read(coded, dtype="float32")[0].T)))
    assert len(found) == 3
    assert (torch.tensor(found) - torch.tensor(gaps.ranges)).abs().max() < 0.01 * song.rate


def test_rests_fades_and_leading_silence_are_left_alone(song):
    time = torch.arange(song.length) / song.rate
    plucked = torch.exp(-40 * (time % 1)) * (time % 1 < 0.4)
    faded = ((time - 4).abs() - 0.5).clamp(0, 1) ** 2
    for envelope in (1, plucked, faded, (time > 1) & (time < 7)):
        assert find_dropouts(like(song, song.samples * envelope)) == []


def test_digital_silence_in_the_hiss_between_two_tracks_is_no_dropout(song):
    hiss, silence = torch.randn(2, song.rate).sign() / 32768, torch.zeros(2, 2000)
    faded = song.samples * torch.hann_window(song.length) ** 4
    assert find_dropouts(like(song, torch.cat([faded, hiss, silence, hiss, faded], dim=1))) == []


@pytest.mark.parametrize("cutoff", [250, 2000, 5500, 11_000])
@pytest.mark.parametrize("silence", [0, 10])
def test_a_cutoff_is_found(song, cutoff, silence):
    samples = torch.nn.functional.pad(
        low_pass(song.samples, song.rate, cutoff), (silence * song.rate, 0)
    )
    sixteen_bits = (samples * 32768).round() / 32768
    assert find_cutoff(like(song, sixteen_bits)).corner == pytest.approx(cutoff, rel=0.05)


def test_a_resamplers_slope_is_repaired_from_its_knee_but_never_far_below(song):
    soft = signal.resample_poly(signal.resample_poly(song.samples, 80, 441, 1), 441, 80, 1)
    dull = like(song, torch.tensor(soft).float())
    assert find_cutoff(dull).corner == pytest.approx(4000, rel=0.05)
    assert 3600 <= find_bandwidth(dull, 4000).degradation.cutoff < 3950


@pytest.mark.parametrize("low_rate", [4000, 8000, 11_025, 16_000])
def test_a_leaky_resamplers_rate_is_found_exactly_from_its_mirror_image(song, low_rate):
    soft = resample(resample(song.samples, song.rate, low_rate), low_rate, song.rate)
    assert find_cutoff(like(song, soft)).corner == pytest.approx(low_rate / 2, abs=3)


def test_one_resampled_instrument_in_a_full_mix_is_no_cutoff():
    sampled = resample(torch.randn(1, 40_000), 8000, 32_000)
    assert find_cutoff(Recording(sampled + torch.randn(1, 160_000), 32_000)) is None


def test_a_gentle_filter_is_found_roughly(song):
    soft = signal.sosfilt(signal.butter(8, 4000, fs=song.rate, output="sos"), song.samples)
    assert find_cutoff(like(song, torch.tensor(soft))).corner == pytest.approx(4000, rel=0.1)


def test_full_band_audio_has_no_cutoff(song, clip):
    assert find_cutoff(clip) is None
    assert find_cutoff(like(song, torch.randn(1, 44_100))) is None


def test_typed_values_override(song):
    damaged = like(
        song, Gaps.at([(1, 2)], song).apply(low_pass(song.samples, song.rate, 3000), song.rate)
    )
    assert find_gaps(damaged, "4-5").degradation.ranges == ((4 * song.rate, 5 * song.rate),)
    assert find_bandwidth(damaged, 2000).degradation.cutoff == 2000
    assert find_reverb(damaged, decay_time=1.5).degradation == UnknownRoom(1.5)


def test_a_longer_room_gets_a_longer_estimate():
    bursts = torch.randn(1, 160_000) * (torch.arange(160_000) % 16_000 < 800)
    short, long = (
        estimate_decay(Recording(UnknownRoom(s).apply(bursts, 16_000), 16_000)) for s in (0.5, 2)
    )
    assert short < 1 < long


def test_confidence_is_1_for_what_is_typed_and_0_for_none(song, clip):
    room = Recording(torch.tensor([[1, 0, 0.3]]), song.rate)
    typed = find_gaps(song, "1-2"), find_bandwidth(song, 2000), find_reverb(song, decay_time=3.9)
    for finding in (*typed, find_reverb(song, room)):
        assert finding.confidence == 1
        assert "confidence" not in finding.report
    for finding in (find_gaps(song), find_bandwidth(clip)):
        assert (finding.degradation, finding.confidence) == (None, 0)
        assert finding.report.startswith("No ")


def dropout(noise, depth_db):
    inside = (torch.arange(160_000) - 80_000).abs() < 2000
    return noise * torch.where(inside, 0.1 ** (depth_db / 20), 1)


def shelf(noise, depth_db):
    return low_pass(noise, 16_000, 3000).lerp(noise, 0.1 ** (depth_db / 20))


def ringing(noise, wet_share):
    notes = noise * 0.01 ** (torch.arange(160_000) % 16_000 / 16_000)
    return notes.lerp(Room.synthetic(16_000, 0.4, 0.98, seed=1).apply(notes, 16_000), wet_share)


@pytest.mark.parametrize(
    ("find", "damage", "faint", "plain"),
    [
        (find_gaps, dropout, 40, 90),
        (find_bandwidth, shelf, 30, 90),
        (find_reverb, ringing, 0.325, 0.8),
    ],
    ids=["gaps", "bandwidth", "reverb"],
)
def test_confidence_ranks_a_faint_case_under_a_plain_one(find, damage, faint, plain):
    noise = 0.2 * torch.randn(1, 160_000)
    doubtful, sure = (find(Recording(damage(noise, x), 16_000)) for x in (faint, plain))
    assert 0.5 <= doubtful.confidence < 0.9
    assert 0.9 < sure.confidence <= 1
    assert f"The confidence in this is {doubtful.confidence:.2f}." in doubtful.report


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("floor", [0, 1e-4])
def test_white_noise_and_dry_clicks_have_no_reverb(rate, floor):
    noise = torch.randn(1, 5 * rate)
    clicks = (torch.arange(5 * rate) % (rate // 2) == 100) + floor * noise
    for samples in (0.1 * noise, clicks):
        finding = find_reverb(Recording(samples, rate))
        assert (finding.degradation, finding.confidence) == (None, 0)
        assert finding.report.startswith("No reverb found")
