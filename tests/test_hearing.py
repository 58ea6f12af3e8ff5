"""The built-in opinion score, against the real Zimtohrli."""

import numpy as np
import pytest
import torch
from scipy import stats

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.dsp.hearing import opinion
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.evaluate.opinion import mos


def gap_fills(song):
    """Silence, another passage, and mixes of that with the truth, with 50 ms on each side."""
    rate, margin = song.rate, song.rate // 20
    for start, seconds, source in ((1, 0.3, 5.2), (3, 1, 6.1), (5, 0.5, 0.4)):
        length = round(seconds * rate) + 2 * margin
        truth, other = (song.samples[:, round(at * rate) :][:, :length] for at in (start, source))
        for fill in (0 * other, *(truth.lerp(other, share) for share in (0.03, 0.1, 0.3, 1))):
            filled = truth.clone()
            filled[:, margin:-margin] = fill[:, margin:-margin]
            yield truth, filled


def lost_bands(song):
    truth = song.samples[:, song.rate : 2 * song.rate]
    for cutoff in (1000, 2000, 4000, 8000, 12_000):
        cut = Bandwidth(cutoff).apply(truth, song.rate)
        yield truth, cut
        yield truth, Bandwidth(cutoff).estimate(cut, song.rate)


@pytest.mark.parametrize("results", [gap_fills, lost_bands])
def test_it_scores_and_ranks_as_zimtohrli_does(song, results):
    pairs = list(results(song))
    ours = np.array([opinion(*pair, song.rate) for pair in pairs])
    theirs = np.array([mos(*(Recording(x, song.rate) for x in pair)) for pair in pairs])
    # They differ most on silence, which Zimtohrli often prefers to another passage of the song.
    assert stats.spearmanr(ours, theirs).statistic > 0.8
    assert stats.pearsonr(ours, theirs).statistic > 0.9
    assert np.abs(ours - theirs).mean() < 0.35


@pytest.mark.parametrize("rate", [8000, 22_050, 192_000])
def test_the_shortest_audio_is_scored_at_any_rate(rate):
    noise, silence = 0.1 * torch.randn(2, rate // 10), torch.zeros(2, rate // 10)
    assert opinion(noise, noise, rate) == pytest.approx(5, abs=0.01)
    assert opinion(silence, silence, rate) == 5
    assert 1 <= opinion(noise, silence, rate) < opinion(noise, noise.flip(1), rate) < 4.9


def test_the_sample_rate_does_not_change_the_score(song):
    truth, other = song.samples[:, : 2 * song.rate].chunk(2, dim=1)
    higher = (resample(x, song.rate, 96_000) for x in (truth, other))
    assert opinion(*higher, 96_000) == pytest.approx(opinion(truth, other, song.rate), abs=0.05)
