"""Reports agree in number, list nothing that is not there, and explain their figures."""

import re

import pytest
import torch

from geodesic_guidance.audio.damage.bandwidth import operations as bandwidth
from geodesic_guidance.audio.damage.gaps import operations as gaps
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.labels import is_report, parse_labels
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, require_within_limits
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.core.words import counted
from geodesic_guidance.image import degradation as image
from geodesic_guidance.image.damage import TASKS
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.restore import music, picture_diagnosis
from geodesic_guidance.restore.recipes import Choices


@pytest.mark.parametrize(
    ("count", "words"),
    [(0, "0 steps"), (1, "1 step"), (1.0, "1 step"), (1.5, "1.5 steps"), (10**7, "10000000 steps")],
)
def test_only_one_takes_the_singular(count, words):
    assert counted(count, "step") == words


def test_one_of_anything_is_singular_in_reports_and_messages(clip, starter):
    damaged = Measurement(clip).degraded_by(Gaps.at([(1, 1.5)], clip))
    report = music.restore([Term(damaged)], starter, Choices(steps=1)).report
    assert "1 gap, " in report and "1 step in 1 window." in report
    assert "covers 1 pixel," in Hole(torch.arange(64).view(1, 8, 8) == 9).describe()
    assert Blur(1.0).describe().endswith("1 pixel.")
    with pytest.raises(GeodesicError, match="With 1 channel at"):
        require_within_limits(1, 7000 * 192_000, 192_000)


def test_no_gaps_is_a_sentence_that_can_be_pasted_back(clip):
    report = gaps.cut_at_random(clip, 0, ratio=0, duration=0.1).describe()
    assert report == "No gaps."
    assert is_report(report) and parse_labels(report) == []


def test_a_gap_of_a_few_samples_does_not_last_zero_seconds(clip):
    glitch = Gaps(((8000, 8004),), clip.rate)
    assert glitch.describe().startswith("1 gap, 0.25 ms in all:")
    assert gaps.cut(clip, 0, glitch.describe()) == glitch


@pytest.mark.parametrize("typed", [None, 4000])
def test_a_soft_filters_report_says_what_each_frequency_is(song, typed):
    soft = Recording(low_pass(song.samples.float(), song.rate, 4000, 0.1), song.rate)
    finding = bandwidth.find(soft, typed)
    cutoff, start = map(int, re.findall(r"(\d+) Hz", finding.report))
    assert start == round(finding.degradation.cutoff) < cutoff
    assert f"above the cutoff of {cutoff} Hz" in finding.report
    assert f"so the repair starts at {start} Hz" in finding.report


def test_a_cutoff_at_which_the_repair_starts_is_named_once(song):
    assert re.findall(r"\d+ Hz", bandwidth.find(song, 2000).report) == ["2000 Hz"]


def test_a_pictures_noise_is_reported_only_where_it_was_measured(photo):
    def report(task, **settings):
        given = image.Measurement(photo)
        return picture_diagnosis.describe(given, [TASKS[task]], {task: settings})[1]

    assert "Noise" not in report("super-resolution")
    assert "Noise" in report("deblurring", sigma=1.0)
