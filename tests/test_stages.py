"""What the stages of an audio job see, and in which order they undo damage."""

from dataclasses import dataclass, field, replace
from itertools import permutations

import torch
from declared import RATE, music

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.reverb.unknown_room import UnknownRoom
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.findings import absent, given
from geodesic_guidance.restore.diagnosis import explain
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import Choices
from geodesic_guidance.restore.walk import plan_windows


@dataclass(frozen=True)
class Watched(Bandwidth):
    prepared_on: list = field(default_factory=list)
    estimated_with: list = field(default_factory=list)
    whole_length: int | None = None

    def prepare(self, whole, later):
        self.prepared_on.append(whole)
        return replace(self, whole_length=whole.length)

    def estimate(self, observed, rate):
        self.estimated_with.append((self.whole_length, observed.shape[-1]))
        return super().estimate(observed, rate)


def test_prepare_sees_the_whole_recording_once_for_all_windows_and_seeds(starter):
    damage = Watched(3000)
    measurement = Measurement(music()).degraded_by(damage)
    for seed, prior in enumerate((None, starter, starter)):
        restore([Term(measurement)], prior, Choices(steps=1, seed=seed, window_seconds=2))
    assert damage.prepared_on == [measurement.observed]
    windows = plan_windows(measurement, 2, everything=False)
    assert len(windows) > 1
    assert damage.estimated_with == [(music().length, 2 * RATE)] * 3 * len(windows)


def test_damage_described_in_any_order_gives_the_same_result():
    struck = UnknownRoom(0.8), Bandwidth(3000), Gaps(((8000, 11_000),), RATE)
    damaged = Measurement(Recording(music(1).samples[:, :RATE], RATE), struck)
    observed = Recording(damaged.apply(damaged.observed.samples, RATE), RATE)
    expected = restore([Term(Measurement(observed, struck))], None, Choices()).result.samples
    for order in permutations(struck):
        measurement = explain(Measurement(observed), absent("None."), *map(given, order))
        assert measurement.degradations == struck
        assert torch.equal(restore([Term(measurement)], None, Choices()).result.samples, expected)
    backwards = restore([Term(Measurement(observed, struck[::-1]))], None, Choices())
    assert not torch.equal(backwards.result.samples, expected)


def test_with_bandwidth_chained_a_gap_from_8_to_11_s_lies_in_one_window():
    audio = Recording(torch.randn(1, 30 * RATE), RATE)
    muffled = Measurement(audio).explained_by(Bandwidth(3000))

    def holds_the_gap(measurement):
        kept = (window.keep for window in plan_windows(measurement, 10.24, everything=False))
        return any(first <= 8 * RATE and last >= 11 * RATE for first, last in kept)

    assert not holds_the_gap(muffled)
    assert holds_the_gap(muffled.explained_by(Gaps.at([(8, 11)], audio)))
