"""Gaps, filled from the whole recording."""

import pytest
import torch
from declared import RATE, music
from hypothesis import given, settings
from hypothesis import strategies as st

from geodesic_guidance.audio.damage.gaps.baseline import textbook_fill
from geodesic_guidance.audio.damage.gaps.borrowing import NEAR_EXACT, borrow
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.operations import find
from geodesic_guidance.audio.dsp.autoregression import LONGEST_JOINT_SECONDS, predict
from geodesic_guidance.audio.dsp.hearing import opinion
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.labels import parse_labels
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.evaluate.audio_metrics import snr

PASSAGE = 48_000
GAP = (20_000, 28_000)


def noise(length, seed=0):
    return 0.05 * torch.randn(2, length, generator=torch.Generator().manual_seed(seed))


def filled(samples, *gaps):
    return Gaps(gaps, RATE).estimate(Gaps(gaps, RATE).apply(samples, RATE), RATE)


def fills(samples, *gaps):
    return borrow(Recording(Gaps(gaps, RATE).apply(samples, RATE), RATE), gaps, None)


def passage():
    return music().samples[:, :PASSAGE]


def repeated(between=0, again=None):
    """A passage of 3 s, then so many samples of noise, and then the passage again."""
    return torch.cat([passage(), noise(between), passage() if again is None else again], dim=1)


@settings(max_examples=4)
@given(st.integers(0, 20 * RATE), st.integers(19_500, 20_500), st.booleans())
def test_a_repeat_is_found_anywhere_and_aligned_to_the_sample(between, start, is_first):
    song, other = repeated(between), start + PASSAGE + between
    start, other = (start, other) if is_first else (other, start)
    [fill] = fills(song, (start, start + 8000))
    assert snr(song[:, start : start + 8000], fill.samples) > 25
    assert round(fill.sources[0].seconds * RATE) == other
    assert fill.expected > NEAR_EXACT


def test_a_repeat_is_matched_in_level_and_colour():
    duller = 4 * (passage() - 0.7 * (passage() - low_pass(passage(), RATE, 1500, 1.0)))
    song = repeated(RATE, duller)
    assert snr(song, filled(song, GAP), [GAP]) > 18


def test_several_repeats_are_mixed_where_each_has_something_else_over_it():
    """Six copies, each under noise at 0 dB, average to 7.8 dB. One alone gives 3 dB at best."""
    clean = noise(PASSAGE)
    song = torch.cat([clean, *(clean + noise(PASSAGE, seed) for seed in range(1, 7))], dim=1)
    assert snr(song, filled(song, GAP), [GAP]) > 4


def test_a_passage_that_leaves_the_left_is_joined_to_one_that_leads_into_the_right():
    clean, gap = music().samples[:, :64_000], (16_000, 48_000)
    first = torch.cat([clean[:, :32_000], noise(32_000, 1)], dim=1)
    second = torch.cat([noise(32_000, 2), clean[:, 32_000:]], dim=1)
    [fill] = fills(torch.cat([clean, first, second], dim=1), gap)
    assert {round(source.seconds, 1) for source in fill.sources[:2]} == {5.0, 9.0}
    for part in (slice(0, 6000), slice(-6000, None)):
        assert opinion(clean[:, slice(*gap)][:, part], fill.samples[:, part], RATE) > 3.5


@pytest.mark.parametrize("other", [(68_000, 76_000), (71_000, 72_000), (75_000, 82_000)])
def test_nothing_is_borrowed_from_another_gap(other):
    """The repeat is the best match, and some or all of it is lost too."""
    song, gaps = repeated(), (GAP, other)
    silent = Gaps(gaps, RATE).apply(song, RATE)
    marked = silent + (song - silent).sign() / 10
    plain, other_fills = (borrow(Recording(x, RATE), gaps, None) for x in (silent, marked))
    assert all(
        a.samples.allclose(b.samples, atol=1e-3) for a, b in zip(plain, other_fills, strict=True)
    )


def test_nothing_is_borrowed_from_a_dropout_that_was_not_typed():
    song = torch.cat([noise(PASSAGE), noise(PASSAGE), noise(3 * RATE, 1)], dim=1)
    song[:, 71_000:73_000] = 0
    levels = filled(song, GAP)[:, slice(*GAP)].unfold(1, 400, 200).std((0, 2))
    assert levels.min() > 0.025


@pytest.mark.parametrize("seconds", [0.3, 1.0, 2.0, 9.0])
def test_with_no_repeat_the_fill_has_the_level_around_it(seconds):
    gap = 3 * RATE, round((3 + seconds) * RATE)
    [fill] = fills(noise(gap[1] + 2 * RATE), gap)
    for part in fill.samples.split(RATE // 10, dim=1):
        assert part.std() == pytest.approx(0.05, rel=0.2)
    assert fill.expected < NEAR_EXACT


def test_a_source_that_is_too_loud_is_turned_down():
    """Only the first 3 s have room for the gap's source, and they are 12 dB louder."""
    song = noise(5 * RATE)
    song[:, : 3 * RATE] *= 4
    assert filled(song, (58_000, 74_000))[:, 58_000:74_000].std() == pytest.approx(0.05, rel=0.3)


def test_with_no_room_for_a_source_the_neighbours_fill_the_gap_at_their_level():
    [fill] = fills(noise(2 * RATE), (1000, 31_000))
    assert not fill.sources
    for part in fill.samples.split(5000, dim=1):
        assert part.std() == pytest.approx(0.05, rel=0.2)


@pytest.mark.parametrize(("rate", "channels", "gain"), [(RATE, 2, 1), (44_100, 1, -0.1)])
def test_a_reference_is_searched_too_whatever_its_rate_level_and_channels(rate, channels, gain):
    clean = music().samples.mean(0).expand(2, -1)
    copy = resample(gain * clean[:channels, 1234:].contiguous(), RATE, rate)
    damaged = Recording(Gaps.at([(2, 3)], music()).apply(clean, RATE), RATE)
    gaps = find(damaged, "2-3", Recording(copy, rate)).degradation.prepare(damaged)
    assert snr(clean, gaps.estimate(damaged.samples, RATE), gaps.ranges) > 20
    assert "0:01.9 in the reference" in gaps.remarks()[0]


def test_the_remarks_name_the_source_and_can_be_pasted_back():
    gaps = Gaps((GAP, (50_000, 50_100)), RATE).prepare(Recording(repeated(RATE), RATE))
    [line] = gaps.remarks()
    assert line.startswith("The gap at 0:01.250 is borrowed from 0:05.2 (")
    assert line.endswith("a near-exact repeat.")
    assert len(parse_labels(f"{gaps.describe()}\n{line}")) == 2


def chord(length):
    time = torch.arange(length) / RATE
    return sum(0.1 * (2 * torch.pi * hertz * time).sin() for hertz in (196, 247.3, 293.7))[None]


def test_a_held_chord_has_no_cliff_at_any_length_of_gap():
    song = chord(2 * RATE) + noise(2 * RATE) / 50
    for milliseconds in (5, 11, 13, 55, 65, 80, 145, 155, 300):
        gap = RATE, RATE + milliseconds * RATE // 1000
        assert snr(song, filled(song, gap), [gap]) > 15


def test_prediction_from_each_side_agrees_with_that_from_both():
    song, longest = chord(RATE) + noise(RATE)[:1] / 50, round(LONGEST_JOINT_SECONDS * RATE)
    for length in (longest, longest + 1):
        predicted = predict(song[:, :6000], song[:, 6000 + length :], length, RATE)
        assert snr(song[:, 6000 : 6000 + length], predicted) > 15


def test_short_gaps_in_music_beat_janssen(song):
    clean, rate = song.samples[:1].float(), song.rate
    gaps = Gaps.at(
        [(1 + 0.7 * i, 1 + 0.7 * i + s) for i, s in enumerate((0.02, 0.05, 0.08) * 2)], song
    )
    ours, theirs = gaps.estimate(clean, rate), textbook_fill(clean, rate, gaps.ranges)
    assert sum(snr(clean, ours, [g]) - snr(clean, theirs, [g]) for g in gaps.ranges) / 6 > 0.5
