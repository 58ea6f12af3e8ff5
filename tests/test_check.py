"""The check vetoes a bad model, keeps a good one, and never shows either what it hid."""

from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.probes import place_probes
from geodesic_guidance.audio.damage.phase.operations import find as find_phase
from geodesic_guidance.audio.degradation import Region
from geodesic_guidance.audio.dsp.spectra import Stft, low_pass, smooth
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.guide.wave_guide import WaveCodec
from geodesic_guidance.audio.labels import parse_labels
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.core.windows import merge
from geodesic_guidance.guidance.methods import DGG
from geodesic_guidance.guidance.schedule import Level
from geodesic_guidance.restore import report
from geodesic_guidance.restore.check import Comparison
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import Choices
from geodesic_guidance.restore.rendering import Source
from geodesic_guidance.restore.trial import Trial
from tools.bench import veto

RATE = 16_000
SOUND, ENVELOPE, ESTIMATE = Source


@dataclass
class Player:
    """A prior that plays the window's part of one `take`, whatever it is guided to."""

    take: Recording
    codec = WaveCodec(lambda x: x, lambda x: x, RATE, hop=1)
    levels = tuple(Level(1.0, s / 10) for s in range(1, 20))

    def run(self, loop, like, levels, place):
        start = round(place.start * RATE)
        return self.take.samples[:, start : start + like.shape[-1]].expand_as(like)


def performance(clip, seed):
    """Ten times the same bar, whose notes are never quite as loud, or in the same phase."""
    stft, generator = Stft.at(RATE), torch.Generator().manual_seed(seed)
    spectrum = stft(clip.samples[:, : 2 * RATE].repeat(1, 10))
    gain, phase = (smooth(torch.randn(spectrum.shape, generator=generator), 9, 15) for _ in "gp")
    samples = stft.inverse(spectrum * torch.complex(4 * gain, 8 * phase).exp(), 20 * RATE)
    return Recording(0.1 * samples / samples.std(), RATE)


def found(clean, *damage):
    """As a user brings it: damaged already, and then described."""
    made = Measurement(clean)
    for cause in damage:
        made = made.degraded_by(cause)
    return Measurement(made.observed, made.degradations)


def gap(start, seconds):
    return Gaps(((round(start * RATE), round((start + seconds) * RATE)),), RATE)


def silence(seconds):
    """Its samples count milliseconds."""
    return Recording(torch.zeros(1, 1000 * seconds), 1000)


def repaired(measurement, prior, **choices):
    return restore([Term(measurement)], prior, Choices(**choices))


@pytest.fixture(scope="module")
def piece(clip):
    return performance(clip, 0)


@pytest.fixture(scope="module")
def hiss(piece):
    noise = torch.randn(piece.samples.shape, generator=torch.Generator().manual_seed(0))
    return Player(Recording(0.1 * noise, RATE))


@pytest.fixture(scope="module")
def scrambled(tmp_path_factory):
    return str(veto.scrambled_starter(tmp_path_factory.mktemp("models") / "scrambled"))


@pytest.mark.parametrize("task", ["1 s gap", "4 kHz"])
def test_through_the_command_a_weak_or_scrambled_model_does_no_harm(
    song, piece, task, scrambled, tmp_path
):
    # A gap's estimate needs music that repeats, and a band's needs a real treble.
    clean = song if task in veto.CUTOFFS else Recording(piece.samples[:, : 8 * RATE] / 2, RATE)

    def run(model, *options):
        return veto.repair(clean, task, tmp_path, "--steps", "4", "--model", model, *options)

    none, checked, unchecked = run("none"), run(scrambled), run(scrambled, "--keep", "model")
    assert unchecked.mos < none.mos - 0.1
    assert checked.mos == pytest.approx(none.mos, abs=0.1)
    assert "Kept the estimate" in checked.report and "--keep model" in checked.report
    assert "Kept" not in unchecked.report
    assert run("starter").mos > none.mos - 0.1


@pytest.mark.parametrize("damage", [gap(9, 0.3), gap(9, 1), gap(9, 3), Bandwidth(4000)])
@pytest.mark.parametrize("seed", [1, 2])
def test_another_equally_fitting_passage_is_kept(clip, piece, damage, seed):
    measurement, player = found(piece, damage), Player(performance(clip, seed))
    checked = repaired(measurement, player)
    assert "Kept the model's own sound" in checked.report
    assert report.HOW_TO_HEAR not in checked.report
    assert checked.result.samples.equal(repaired(measurement, player, keep="model").result.samples)


@pytest.mark.parametrize("seconds", [0.3, 1])
def test_another_passage_of_real_music_is_kept(song, seconds):
    """The player is out of step with the example, by as far as the gap's best passage lies."""
    clean = resample(song.samples.float().mean(0, keepdim=True), song.rate, RATE)
    measurement = found(Recording(clean, RATE), gap(song.seconds / 2, seconds))
    [fill] = measurement.prepared.degradations[0].fills
    shift = fill.start - round(fill.sources[0].seconds * RATE)
    player = Player(Recording(clean.roll(shift, dims=1), RATE))
    assert "Kept the model's own sound" in repaired(measurement, player).report


def test_in_a_lost_band_an_envelope_is_kept_only_if_it_is_plainly_better():
    def kept(gain, **rule):
        scores = {ENVELOPE: torch.full((8,), 4.0 + gain), ESTIMATE: torch.full((8,), 4.0)}
        return Comparison(scores, 8, **rule).kept

    assert kept(0) is kept(0.3, envelope_must_win=True) is ENVELOPE
    assert kept(0.05, envelope_must_win=True) is ESTIMATE


def test_a_model_that_is_kept_gives_what_it_would_unchecked_for_one_more_window(
    clip, starter, monkeypatch
):
    monkeypatch.setattr(Comparison, "kept", ENVELOPE)
    measurement, choices = found(clip, Bandwidth(4000)), Choices(steps=2)
    passes = {"best": [], "model": []}
    best, model = (
        restore([Term(measurement)], starter, replace(choices, keep=keep), seen.append)
        for keep, seen in passes.items()
    )
    assert "Kept the model's envelope" in best.report
    assert best.result.samples.equal(model.result.samples) and best.curves == model.curves
    assert [(u.done, u.total) for u in passes["best"]] == [(done, 4) for done in (1, 2, 3, 4)]


def test_a_rejected_model_leaves_exactly_the_estimate_and_a_report_that_pastes(piece, hiss):
    measurement = found(piece, gap(9, 1))
    checked, plain = repaired(measurement, hiss), repaired(measurement, None)
    assert checked.result.samples.equal(plain.result.samples)
    assert report.HOW_TO_HEAR in checked.report
    assert [(label.start, label.stop) for label in parse_labels(checked.report)] == [(9, 10)]


def test_in_a_chain_each_damage_has_its_own_verdict(piece, hiss):
    """This model knows the treble exactly, and under it plays noise."""
    noise = low_pass(3 * hiss.take.samples - piece.samples, RATE, 2500)
    player = Player(Recording(piece.samples + noise, RATE))
    measurement = found(piece, Bandwidth(4000), gap(9, 1))
    checked, plain = (repaired(measurement, prior, window_seconds=12) for prior in (player, None))
    assert "Kept the estimate for the gaps" in checked.report
    assert "Kept the model's own sound for the lost band" in checked.report
    ours, theirs = checked.result.samples[0], plain.result.samples[0]
    inside, outside = slice(9 * RATE + 800, 10 * RATE - 800), slice(0, 8 * RATE)
    assert (ours - theirs)[inside].norm() < 0.05 * theirs[inside].norm()
    assert (ours - piece.samples[0])[outside].norm() < (theirs - piece.samples[0])[outside].norm()


@pytest.mark.parametrize(
    ("choices", "is_checked"),
    [
        ({}, True),
        ({"recipe": "fast", "seed": 3, "steps": 5}, True),
        ({"keep": "model"}, False),
        ({"recipe": "paper"}, False),
        ({"method": DGG()}, False),
        ({"is_prompted": True}, False),
        ({"start": 0.5}, False),
        ({"render": "decoder"}, False),
        ({"render": "decoder", "keep": "best"}, True),
        ({"recipe": "paper", "keep": "best"}, True),
    ],
)
def test_left_alone_an_experiment_is_not_checked(piece, hiss, choices, is_checked):
    assert ("Kept the" in repaired(found(piece, gap(9, 1)), hiss, **choices).report) == is_checked


def test_damage_that_was_made_on_purpose_is_checked_only_on_request(piece, hiss):
    made = Measurement(piece).degraded_by(gap(9, 1)).explained_by(gap(3, 1))
    assert "Kept the" not in repaired(made, hiss).report
    assert "Kept the" in repaired(made, hiss, keep="best").report


def test_with_no_room_for_probes_the_model_is_kept_and_the_report_says_so(piece, hiss):
    measurement = found(Recording(piece.samples[:, :RATE], RATE), gap(0.1, 0.8))
    checked = repaired(measurement, hiss)
    assert report.NO_ROOM in checked.report
    assert checked.result.samples.equal(repaired(measurement, hiss, keep="model").result.samples)


def test_without_phase_there_is_nothing_to_score_against(clip, hiss):
    measurement = found(clip, gap(1, 0.3), find_phase(clip).degradation)
    assert "check" not in repaired(measurement, hiss).report


def test_neither_the_preparation_nor_any_term_hears_what_the_probes_hide(piece, monkeypatch):
    prepared, prepare = [], Gaps.prepare

    def record(gaps, whole, later):
        prepared.append((gaps, whole))
        return prepare(gaps, whole, later)

    monkeypatch.setattr(Gaps, "prepare", record)
    measurement = found(piece, gap(9, 1))
    trial = Trial.of(measurement, 10)
    (real, _), (gaps, whole) = prepared  # The job's own preparation lends only its survey.
    assert len(real.ranges) == 1 and not gaps.fills
    assert len(gaps.ranges) > 2 and (9 * RATE, 10 * RATE) in gaps.ranges
    assert not any(whole.samples[:, start:stop].any() for start, stop in gaps.ranges)
    for term in trial.terms([Term(measurement), Term(replace(measurement), "waveform")]):
        assert not any(term.measurement.observed.samples[:, a:b].any() for a, b in trial.in_gaps)


def test_probes_keep_off_silence(piece):
    late = Recording(torch.cat([torch.zeros(1, 60 * RATE), piece.samples], dim=1), RATE)
    assert Trial.of(found(late, Bandwidth(4000)), 10).window.start > 58 * RATE


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 3000)), min_size=1, max_size=6))
def test_probes_are_like_the_gaps_and_touch_nothing(gaps):
    spans = merge([(start, start + length) for start, length in gaps])
    lost = [Region(*span, low=100, channels=(1,)) for span in spans]
    probes = place_probes(lost, (500, 10_500), silence(12))
    assert len(merge([*spans, *(probe[:2] for probe in probes)])) == len(lost) + len(probes)
    assert all(500 < p.start < p.stop < 10_500 and p[2:] == lost[0][2:] for p in probes)


def test_probes_have_the_gaps_own_length_where_there_is_room():
    def lengths(window, recording):
        probes = place_probes([Region(0, 3000)], (3000, 3000 + 1000 * window), silence(recording))
        return [probe.stop - probe.start for probe in probes]

    assert lengths(window=10, recording=60) == [3000, 3000]
    assert lengths(window=5, recording=60) == [1500, 1500]
    assert lengths(window=10, recording=14) == [1050, 1050]


@pytest.mark.parametrize(
    ("sound", "envelope", "kept"),
    [
        ([0.3, -0.4, -0.5, 0.0], [0, 0, 0, 0], SOUND),  # It loses, but within the spread.
        ([0, 0, 0, 0], [0.12] * 4, SOUND),
        ([-0.05] * 4, [0, 0, 0, 0], SOUND),
        ([-0.3, -0.4, -0.5, -0.2], [0, 0, 0, 0], ENVELOPE),
        ([-0.3] * 4, [-0.3] * 4, ESTIMATE),
        ([0, 0, 0, 0], [-0.3] * 4, SOUND),
        ([-3, -0.3, -0.2, -0.3], [-3, -0.3, -0.2, -0.3], ESTIMATE),  # One exact repeat.
    ],
)
def test_a_source_gives_way_only_where_it_loses_by_more_than_the_spread(sound, envelope, kept):
    gains = {SOUND: sound, ENVELOPE: envelope, ESTIMATE: [0.0] * 4}
    assert Comparison({s: 4 + torch.tensor(g) for s, g in gains.items()}, 4).kept is kept


def test_without_a_model_a_gap_may_be_longer_than_a_window(piece):
    result = repaired(found(piece, gap(5, 11)), None).result.samples
    assert result[:, : 5 * RATE].equal(piece.samples[:, : 5 * RATE])
    assert result[0, 5 * RATE : 16 * RATE].view(11, -1).std(1).min() > 0.02
