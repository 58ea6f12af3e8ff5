"""Another tool's repair of audio as the estimate."""

import pytest
import torch
from torch.nn.functional import pad

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore import report
from geodesic_guidance.restore.diagnosis import GAPS, diagnose
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import Choices
from geodesic_guidance.restore.trial import Trial

GAP = slice(16_000, 24_000)


@pytest.fixture
def holed(clip):
    return Measurement(clip).degraded_by(Gaps.at([(1, 1.5)], clip))


@pytest.mark.parametrize("delay", [0, 300, -300])
def test_a_guess_is_used_whatever_its_rate_level_delay_and_padding(clip, holed, delay):
    guess = Recording(0.4 * pad(clip.samples, (delay, 9000)).expand(2, -1), clip.rate).at(48_000)
    done = restore([Term(holed.guessed(guess))], None, Choices())
    assert snr(clip.samples[:, GAP], done.result.samples[:, GAP]) > 35
    assert done.result.samples[:, : GAP.start].equal(clip.samples[:, : GAP.start])
    assert report.FIRST_GUESS in done.outcome and "orrowed" not in done.report


def test_a_guess_gives_only_the_lost_band(clip):
    muffled = Measurement(clip).degraded_by(Bandwidth(3000))
    wrong_bass = 0.1 * low_pass(clip.samples.flip(1), clip.rate, 1000)
    guess = Recording(clip.samples + wrong_bass, clip.rate)
    result = restore([Term(muffled.guessed(guess))], None, Choices()).result
    assert snr(clip.samples, result.samples) > snr(clip.samples, guess.samples) + 20


def test_a_guess_fills_the_band_that_a_higher_rate_opens(clip):
    narrow = clip.at(8000)
    measurement = diagnose(narrow, [GAPS], rate=clip.rate).explain(Measurement(narrow))
    result = restore([Term(measurement.guessed(clip))], None, Choices()).result
    assert snr(clip.samples, result.samples) > snr(clip.samples, narrow.at(clip.rate).samples) + 15


def test_a_model_refines_the_guess_and_does_not_discard_it(clip, holed, starter):
    result = restore([Term(holed.guessed(clip))], starter, Choices(steps=4)).result
    assert 5 < snr(clip.samples[:, GAP], result.samples[:, GAP]) < 40


def test_the_check_does_not_let_a_guess_tell_what_the_probes_hide(clip, holed):
    guessed, plain = (Trial.of(m, 3).probed.estimate() for m in (holed.guessed(clip), holed))
    assert torch.equal(guessed, plain)


def test_too_short_a_guess_is_refused(clip, holed):
    with pytest.raises(GeodesicError, match=r"first guess lasts 2\.00 s, and the audio 3\.00 s"):
        holed.guessed(Recording(clip.samples[:, :32_000], clip.rate))
