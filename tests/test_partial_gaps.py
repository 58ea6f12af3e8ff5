"""Gaps in some channels or in a band: their words, their finding, their fill and their losses."""

import math

import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from geodesic_guidance import cli
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.operations import cut, find
from geodesic_guidance.audio.degradation import Region
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.extents import WHOLE, Extent
from geodesic_guidance.audio.guide.distances import mel_distance, output_distance
from geodesic_guidance.audio.guide.excerpt import Excerpt
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.guide.view import View
from geodesic_guidance.audio.labels import parse_labels
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr

RATE = 8000
GAP = slice(16_000, 18_000)
LEFT = Region(GAP.start, GAP.stop, channels=(0,))


def noise(channels, seed=0, seconds=4):
    generator = torch.Generator().manual_seed(seed)
    return 0.1 * torch.randn(channels, seconds * RATE, generator=generator)


def mix(channels=2):
    """One sound in all channels, and a fainter one of its own in each."""
    return Recording(noise(1) + 0.3 * noise(channels, seed=1), RATE)


def damaged(audio, *regions):
    return Recording(Gaps(regions, audio.rate).apply(audio.samples, audio.rate), audio.rate)


def repaired(clean, *regions):
    gaps = Gaps(regions, RATE)
    return gaps.estimate(gaps.apply(clean, RATE), RATE)


@st.composite
def regions(draw):
    start, length = draw(st.integers(0, 6000)), draw(st.integers(1, 2000))
    band = draw(st.sampled_from([(0, math.inf), (0, 300.5), (500, 2000), (1234.567891, math.inf)]))
    channels = draw(st.sampled_from([None, (0,), (1,), (2,), (0, 2)]))
    return Region(start, start + length, *band, channels)


@pytest.mark.parametrize(
    ("text", "extent"),
    [
        ("2.5-3 left", Extent(channels=(0,))),
        ("2.5 s to 3 s: Right channel # a bad cable", Extent(channels=(1,))),
        ("2.5-3 channels 3 and 1", Extent(channels=(0, 2))),
        ("2.5-3 500-4000 Hz", Extent(500, 4000)),
        ("2.5 3 channel 3, 0.5 to 4 kHz", Extent(500, 4000, (2,))),
        ("2.5-3, 500 Hz - 4 kHz left", Extent(500, 4000, (0,))),
        ("2.5-3 above 2 kHz", Extent(2000)),
        ("2.5-3 below 200 Hz", Extent(0, 200)),
        ("2.5\t3\tcough\n\\\t500.000000\t4000.000000", Extent(500, 4000)),
        ("2.5\t3\tleft\n\\\t500,5\t-1,000000", Extent(500.5, channels=(0,))),
        ("2.5\t3\t\n\\\t-1.000000\t200.0", Extent(0, 200)),
        ("#,Name,Start,End\nR1,right,2.5,3", Extent(channels=(1,))),
        ("2.5\t3\t\n\\\t-1.000000\t-1.000000", WHOLE),
        ("2.5\t3\t\n\\\t440.0\t440.0", WHOLE),
        ("2.5-3 left hand slips", WHOLE),
        ("2.5-3 take 2 left", WHOLE),
        ("2.5\t3\tclick on the right", WHOLE),
        ("2.5-3 # left", WHOLE),
    ],
)
def test_words_choose_channels_or_a_band_only_if_they_say_nothing_else(text, extent):
    [label] = parse_labels(text)
    assert (label.start, label.stop, label.extent) == (2.5, 3, extent)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1-2 channel 3", "channel 3, and the audio has only 2"),
        ("1-2 channel 0", "count from 1"),
        ("1-2 900-100 Hz", "lower edge first"),
        ("1-2 above 5 kHz", "audio stops at 4000 Hz"),
        ("\\\t100\t200", "Line 1.*label above it"),
        ("1\t2\n\\\tlow\thigh", "Line 2.*label above it"),
    ],
)
def test_an_impossible_extent_is_refused(text, message):
    with pytest.raises(GeodesicError, match=message):
        find(mix(), text)


@pytest.mark.parametrize(("channels", "words"), [(1, "right"), (2, "channels 1+2 0-4000 Hz")])
def test_words_that_name_everything_make_a_whole_gap(channels, words):
    assert find(mix(channels), f"1-2 {words}").degradation == Gaps(((RATE, 2 * RATE),), RATE)


@given(st.lists(regions(), min_size=1, max_size=5))
def test_a_report_reads_back_as_the_same_regions(lost):
    gaps = Gaps(tuple(lost), RATE)
    assert cut(mix(3), 0, gaps.describe()) == gaps


@settings(max_examples=10, deadline=None)
@given(st.lists(regions(), min_size=1, max_size=4))
def test_whatever_overlaps_only_what_is_lost_changes_and_what_was_there_is_ignored(lost):
    clean, gaps = mix(3).samples[:, :12_000], Gaps(tuple(lost), RATE)
    touched, silenced = torch.zeros(2, *clean.shape, dtype=torch.bool)
    for region in lost:
        place = list(region.channels or range(3)), slice(region.start, region.stop)
        touched[place] = True
        silenced[place] |= region.is_full_band
    observed = gaps.apply(clean, RATE)
    estimate = gaps.estimate(observed, RATE)
    assert not observed[silenced].any()
    assert estimate.isfinite().all()
    for result in (observed, estimate, gaps.put_back(observed, clean.flip(-1), RATE)):
        assert torch.equal(result[~touched], clean[~touched])
    assert snr(estimate, gaps.estimate(observed + silenced, RATE)) > 60


@given(st.lists(regions(), min_size=1, max_size=4), st.integers(0, 500))
def test_an_excerpt_that_holds_the_gaps_is_damaged_as_that_part_of_the_whole(lost, start):
    gaps = Gaps(tuple(r._replace(start=r.start + 500, stop=r.stop + 500) for r in lost), RATE)
    clean = noise(3, seconds=2)
    part = gaps.excerpt(start, 9000).apply(clean[:, start:9000], RATE)
    torch.testing.assert_close(part, gaps.apply(clean, RATE)[:, start:9000])


def test_a_measurement_fills_the_gaps_of_two_descriptions_as_one_list():
    one, other = Gaps(((100, 200), LEFT), RATE), Gaps(((150, 300),), RATE)
    measurement = Measurement(mix()).explained_by(one).explained_by(other)
    assert measurement.degradations == (Gaps(((100, 300), LEFT), RATE),)


def test_a_channel_that_is_a_filtered_sum_of_the_others_is_recovered():
    one, other = noise(2)
    clean = torch.stack([one.roll(5) - 0.5 * other.roll(-3), one, other])
    assert snr(clean[0, GAP], repaired(clean, LEFT)[0, GAP]) > 18


def test_the_prediction_nears_the_wiener_bound_whatever_a_model_renders():
    """With y = s + n and x = s + m, the least error is a share 1 − ρ² of x's power."""
    clean, gaps, correlation = mix().samples, Gaps((LEFT,), RATE), 1 / (1 + 0.3**2)
    bound = -10 * math.log10(1 - correlation**2)
    for result in (
        repaired(clean, LEFT),
        gaps.put_back(gaps.apply(clean, RATE), noise(2, seed=5), RATE),
    ):
        assert snr(clean[0, GAP], result[0, GAP]) == pytest.approx(bound, abs=1)


def test_a_fill_that_is_right_in_the_intact_channel_is_trusted_in_the_lost_one():
    clean, gaps = noise(2), Gaps((LEFT,), RATE)
    assert snr(clean[0, GAP], gaps.put_back(gaps.apply(clean, RATE), clean, RATE)[0, GAP]) > 40


@pytest.mark.parametrize("seconds", [0.1, 1])
def test_a_tone_that_only_the_lost_channel_holds_is_carried_in_from_the_edges(seconds):
    clean = noise(1).repeat(2, 1) / 10
    clean[0] += 0.3 * (0.3 * torch.arange(4 * RATE)).sin()
    gaps = Gaps((LEFT._replace(stop=GAP.start + int(seconds * RATE)),), RATE)
    result = gaps.put_back(gaps.apply(clean, RATE), noise(2, seed=5) / 10, RATE)
    edge = slice(GAP.start, GAP.start + 100)
    assert snr(clean[0, edge], result[0, edge]) > 10


@pytest.mark.parametrize(("other", "least"), [(0, 0.8), (1, 0.45)])
def test_a_channel_that_the_other_says_nothing_of_is_not_left_silent(other, least):
    clean = noise(2) * torch.tensor([[1], [other]])
    gaps = Gaps((LEFT,), RATE)
    result = gaps.put_back(
        gaps.apply(clean, RATE), noise(2, 5) * torch.tensor([[1], [other]]), RATE
    )
    assert least < result[0, GAP].norm() / clean[0, GAP].norm() < 1.2


def test_removing_a_cough_keeps_the_bass():
    bass = low_pass(noise(2), RATE, 300, 0.2)
    cough = noise(2, seed=1)[:, GAP]
    cough = low_pass(cough, RATE, 2900) - low_pass(cough, RATE, 600)
    observed = bass.clone()
    observed[:, GAP] += cough * torch.hann_window(cough.shape[-1])
    result = Gaps((Region(GAP.start, GAP.stop, 500, 3000),), RATE).estimate(observed, RATE)
    assert snr(bass[:, GAP], observed[:, GAP]) < 0
    assert snr(bass[:, GAP], result[:, GAP]) > 25


def test_a_lost_band_is_filled_to_its_level():
    clean, lost = noise(2), Region(GAP.start, GAP.stop, 500, 3000)
    observed = Gaps((lost,), RATE).apply(clean, RATE)
    added, missing = (x[:, GAP] - observed[:, GAP] for x in (repaired(clean, lost), clean))
    assert 0.6 < added.norm() / missing.norm() < 1.4


def test_dropouts_are_found_in_their_own_channels():
    lost = LEFT, Region(4000, 4400), Region(24_000, 24_080, channels=(1, 2))
    assert find(damaged(mix(3), *lost)).degradation == Gaps(lost, RATE)


def test_a_silent_channel_and_a_hard_panned_rest_are_no_dropouts():
    assert find(damaged(Recording(noise(2), RATE), LEFT)).degradation is None
    assert find(damaged(mix(), LEFT._replace(start=0, stop=4 * RATE))).degradation is None


@pytest.mark.parametrize(
    ("lost", "typed", "channels"),
    [
        ([LEFT], "1.9-2.4", (0,)),
        ([LEFT._replace(stop=4 * RATE)], "2-4", (0,)),
        ([LEFT], "1.9-2.4 both", None),
        ([LEFT], "1-1.5", None),
        ([LEFT, Region(18_400, 18_800)], "1.9-2.4", None),
        ([LEFT._replace(start=0)], "1-1.5", None),
    ],
)
def test_a_plain_range_spares_the_channels_that_play_on_beside_a_dead_one(lost, typed, channels):
    finding = find(damaged(mix(), *lost), typed)
    assert [region.channels for region in finding.degradation.lost] == [channels]
    assert ("play on" in finding.report) == bool(channels)
    assert len(parse_labels(finding.report)) == 1


@pytest.mark.parametrize("region", [LEFT, Region(GAP.start, GAP.stop, 500, 3000)])
def test_the_losses_ignore_what_is_lost_and_see_what_survives_beside_it(region):
    clean = mix()
    measurement = Measurement(clean).degraded_by(Gaps((region,), RATE))
    view, cpu = View.full(clean, RATE), torch.device("cpu")
    term, other = Term(measurement, "waveform"), noise(2, seed=5)
    distance = output_distance(term, Excerpt([term], "output", view, clean.samples), 2, cpu)
    in_lost = other - measurement.apply(other, RATE)
    beside = other - Gaps(((GAP.start, GAP.stop),), RATE).apply(other, RATE) - in_lost
    lost, seen = (distance(view.waveform(clean.samples + x)[None]) for x in (in_lost, beside))
    assert lost < 0.2 * seen

    view = View.mono(clean)
    distance = mel_distance(term, Excerpt([term], "mel", view, clean.samples), 0, cpu)
    assert distance(view.log_mel(clean.samples)) < distance(view.log_mel(other)) / 10
    assert measurement.invented().any() == (region.channels is None)


@pytest.mark.parametrize("model", ["none", "starter"])
def test_the_command_finds_a_dead_channel_and_keeps_the_other(model, song, tmp_path, capsys):
    clean, gap = song.samples[:, : 3 * song.rate], slice(song.rate, song.rate * 5 // 4)
    lost = damaged(Recording(clean, song.rate), Region(gap.start, gap.stop, channels=(0,)))
    paths = [tmp_path / name for name in ("in.wav", "out.wav")]
    soundfile.write(paths[0], lost.samples.T, song.rate, "FLOAT")
    options = ["--task", "gaps", "--model", model, "--steps", "2"]
    assert cli.main(["restore", *map(str, paths), *options]) == 0
    result = torch.tensor(soundfile.read(paths[1], dtype="float32")[0].T)
    assert "0:01.000 - 0:01.250 left\n" in capsys.readouterr().out
    assert torch.equal(result[1], clean[1])
    assert snr(clean[0, gap], result[0, gap]) > snr(clean[0, gap], clean[1, gap]) + 1
