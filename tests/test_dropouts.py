"""Glitches, dips and hissing dropouts, and the silences that music means."""

import numpy as np
import pytest
import torch

from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.dips import Dip
from geodesic_guidance.audio.damage.gaps.operations import find
from geodesic_guidance.audio.degradation import Region
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr

RATE = 44_100
TIME = torch.arange(4 * RATE, dtype=torch.float64) / RATE


def in_16_bits(samples):
    return Recording((torch.atleast_2d(samples) * 2**15).round().float() / 2**15, RATE)


@pytest.fixture(scope="module")
def clean(song):
    return in_16_bits(song.samples[:, RATE : 5 * RATE] / 2).samples


def repaired(audio, times=""):
    measurement = Measurement(audio).explained_by(find(audio, times).degradation).prepared
    return measurement.put_back(measurement.estimate())


def with_glitches(clean, kind, spans, rows=slice(None)):
    damaged = clean.clone()
    for start, stop in spans:
        stand_in = {
            "zeros": 0,
            "offset": 0.01,
            "held": clean[rows, start - 1 : start],
            "repeated": clean[rows, 2 * start - stop : start],
        }
        damaged[rows, start:stop] = stand_in[kind]
    return in_16_bits(damaged)


def scattered(clean, share):
    is_lost = torch.from_numpy(np.random.default_rng(0).random(clean.shape) < share)
    return Recording(clean * ~is_lost, RATE)


def stopped(samples, start, stop, fade):
    outside = torch.maximum(start - TIME, TIME - stop)
    return samples * (outside / fade).clamp(0, 1)


def staccato(release, pitches=(220, 262, 330, 392)):
    """A note every quarter of a second, which sounds for 150 ms."""
    age, hertz = TIME % 0.25, torch.tensor(pitches)[(TIME * 4).long() % len(pitches)]
    tone = sum(torch.sin(2 * torch.pi * k * hertz * age + k) / k for k in (1, 2, 3))
    return 0.3 * tone * ((0.15 - age) / release).clamp(0, 1)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("zeros", (4, 16, 128, 512)),
        ("held", (4, 16, 128, 512)),
        ("repeated", (128, 256, 441, 1024)),
        ("offset", (16, 512, 2000, 4000)),
    ],
)
@pytest.mark.parametrize("channels", [None, (1,)])
def test_glitches_are_found_to_the_sample_and_improved(clean, kind, sizes, channels):
    spans = [(30_011 * i, 30_011 * i + size) for i, size in enumerate(sizes, start=1)]
    audio = with_glitches(clean, kind, spans, slice(1, 2) if channels else slice(None))
    found = find(audio).degradation.lost
    assert [region.channels for region in found] == [channels] * len(spans)
    assert np.abs(np.subtract([region[:2] for region in found], spans)).max() <= 1
    assert snr(clean, repaired(audio)) > snr(clean, audio.samples) + 1


@pytest.mark.parametrize("share", [0.0005, 0.05])
def test_scattered_zeros_are_interpolated_together(clean, share):
    audio = scattered(clean, share)
    result = repaired(audio)
    assert snr(clean, result) > snr(clean, audio.samples) + 25
    assert torch.equal(result[audio.samples != 0], audio.samples[audio.samples != 0])


def test_specks_in_tones_are_filled_exactly_whatever_lay_there():
    tones = (torch.sin(2000 * TIME) + torch.sin(7000 * TIME))[None, :6000].float() / 3
    gaps = Gaps(tuple(Region(at, at + 3) for at in range(1000, 5000, 37)), RATE)
    assert snr(tones, gaps.estimate(gaps.apply(tones - 1, RATE) + 1, RATE)) > 55


def test_a_dropout_under_hiss_is_found_and_a_stop_under_hiss_is_not(clean):
    hiss = 10 ** (-45 / 20) * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    [found] = find(in_16_bits(stopped(clean, 2, 2.2, 1e-9) + hiss)).degradation.ranges
    assert found == pytest.approx((2 * RATE, 2.2 * RATE), abs=0.004 * RATE)
    assert find(in_16_bits(stopped(clean, 2, 2.2, 0.02) + hiss)).degradation is None


@pytest.mark.parametrize(("slope", "channels"), [(0, None), (220, None), (0, (0,))])
def test_a_dip_is_turned_up_again_and_not_replaced(clean, slope, channels):
    dip = Dip(80_000, 88_000, 20, slope, slope, channels)
    audio = in_16_bits(Gaps((), RATE, dips=(dip,)).apply(clean, RATE))
    gaps, inside = find(audio).degradation, slice(dip.start, dip.stop)
    assert (gaps.lost, [found.channels for found in gaps.dips]) == ((), [channels])
    assert snr(clean[:, inside], repaired(audio)[:, inside]) > 12


def test_a_typed_dip_is_undone_exactly_in_any_window(clean):
    gaps = find(Recording(clean, RATE), "1-1.5 right dip of 12 dB, slopes of 100 ms").degradation
    damaged, part = gaps.apply(clean, RATE), slice(46_000, 64_000)
    assert damaged[1, 55_000] == pytest.approx(clean[1, 55_000] * 10 ** (-12 / 20))
    result = gaps.excerpt(part.start, part.stop).estimate(damaged[:, part], RATE)
    torch.testing.assert_close(result, clean[:, part])
    with pytest.raises(GeodesicError, match="up to 60 dB"):
        find(Recording(clean, RATE), "1-2 dip of 90 dB")


@pytest.mark.parametrize("times", ["1-1.5 right # dip of 12 dB", "1-1.5 right dip of 12 dB\n" * 2])
def test_a_typed_dip_is_undone_once_and_only_in_its_own_channel(clean, times):
    gaps = find(Recording(clean, RATE), times).degradation
    assert (gaps.lost, gaps.dips) == ((), (Dip(RATE, 3 * RATE // 2, 12, channels=(1,)),))


INTACT = {
    "clipped": lambda x: x.clamp(-0.3 * x.max(), 0.2 * x.max()),
    "quiet": lambda x: x / 1000,
    "eight bits": lambda x: (x * 128).round() / 128,
    "crushed": lambda x: x[:, ::8].repeat_interleave(8, 1),
    "stop with fades": lambda x: stopped(x, 2, 2.5, 0.02),
    "stop with fades and an offset": lambda x: stopped(x, 2, 2.5, 0.02) + 0.01,
    "loop": lambda x: x[:, 50_000:51_024].repeat(1, 100),
    "staccato": lambda x: staccato(0.01),
    "gated staccato": lambda x: staccato(1e-9),
    "staccato over a pad": lambda x: (
        staccato(0.01) + 0.03 * torch.sin(2000 * TIME + 3 * torch.sin(2000 * TIME))
    ),
    "bass staccato": lambda x: staccato(0.01, (41, 49, 55, 62, 44, 52, 58)),
    "sine": lambda x: torch.sin(2 * torch.pi * 441 * TIME) / 2,
    "square": lambda x: torch.sin(2 * torch.pi * 49 * TIME).sign() / 2,
    "saw": lambda x: (torch.arange(4 * RATE) % 256) / 512,
    "arpeggio": lambda x: (TIME * (441 * (1 + (TIME * 60).long() % 3)) % 1) - 0.5,
    "rectified": lambda x: torch.sin(2 * torch.pi * 441 * TIME).relu() / 2,
}


@pytest.mark.parametrize("name", INTACT)
def test_what_is_no_dropout_is_left_alone(clean, name):
    assert find(in_16_bits(INTACT[name](clean))).degradation is None


def test_the_pause_between_two_hard_cut_tracks_is_a_doubt(clean):
    other = torch.sin(2 * torch.pi * 330 * TIME + 3 * torch.sin(40 * TIME) + 1).expand(2, -1) / 4
    finding = find(in_16_bits(torch.cat([clean, torch.zeros(2, RATE), other], dim=1)))
    assert finding.degradation is None
    assert "0:04.000, for 1000 ms" in finding.doubts[0]
    assert "different music" in finding.report
    same = in_16_bits(torch.cat([clean, torch.zeros(2, RATE), clean], dim=1))
    assert find(same).degradation.ranges == ((4 * RATE, 5 * RATE),)


def test_a_stop_that_the_song_repeats_is_meant_unless_it_also_plays_on(clean):
    verse = stopped(clean, 2, 2.1, 1e-9)
    assert "comes round" in find(in_16_bits(torch.cat([verse, verse], dim=1))).report
    assert len(find(in_16_bits(torch.cat([verse, clean, verse], dim=1))).degradation.lost) == 2


def test_a_quickly_faded_stop_is_meant_only_on_the_beat():
    noise = torch.randn(len(TIME), generator=torch.Generator().manual_seed(0))
    drums = 0.2 * noise * torch.exp(-6 * (TIME % 0.25))
    on, off = (find(in_16_bits(stopped(drums, at, at + 0.25, 0.003))) for at in (2, 2.1))
    assert on.degradation is None
    assert "keeps the beat" in on.report
    assert len(off.degradation.lost) == 1


def test_typed_times_replace_found_ones_unless_found_is_typed_too(clean):
    audio = with_glitches(clean, "zeros", [(1000, 1064)])
    assert find(audio, "2-3").degradation.ranges == ((2 * RATE, 3 * RATE),)
    assert find(audio, "Found\r\n2-3").degradation.ranges == ((1000, 1064), (2 * RATE, 3 * RATE))
    assert find(audio, "found").degradation == find(audio).degradation
    assert find(Recording(clean, RATE), "found\n2-3").degradation.ranges == ((2 * RATE, 3 * RATE),)


@pytest.mark.parametrize("count", [3, 300])
def test_a_report_stays_short_and_gives_the_same_repair_when_it_is_pasted(clean, count):
    dipped = Gaps(((150_000, 152_000),), RATE, dips=(Dip(130_000, 138_000, 20, 220, 220),))
    spans = [(at, at + 16) for at in range(1000, 1000 + 400 * count, 400)]
    audio = with_glitches(dipped.apply(clean, RATE), "zeros", spans)
    finding = find(audio)
    assert (len(finding.degradation.lost), len(finding.degradation.dips)) == (count + 1, 1)
    assert len(finding.report.splitlines()) <= 6
    assert find(audio, finding.report).degradation == finding.degradation
    edited = "\n".join(line for line in finding.report.splitlines() if "dip" not in line)
    assert find(audio, edited).degradation == Gaps(finding.degradation.lost, RATE)


def test_only_the_events_that_are_kept_stay_and_are_listed():
    glitches = tuple(Region(at, at + 4) for at in range(100, 3100, 100))
    gaps = Gaps(glitches, RATE, dips=(Dip(5000, 6000, 20),), glitches=glitches)
    regions = gaps.regions(RATE)
    assert gaps.only(regions[-1:]) == Gaps((), RATE, dips=gaps.dips)
    assert gaps.only(regions[1:-1]) == Gaps(glitches[1:], RATE)
    assert "found" in gaps.only(regions[:-1]).describe()
    assert "found" not in gaps.only(regions[1:]).describe()
    assert gaps.only([]) is None
