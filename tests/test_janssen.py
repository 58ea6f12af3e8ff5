"""Gap-wise Janssen, the baseline of short gaps, against closed forms."""

import numpy as np
import pytest
import torch
from scipy import linalg, signal

from geodesic_guidance.audio.damage.gaps.baseline import CONTEXT, janssen, textbook_fill
from geodesic_guidance.audio.dsp.autoregression import burg
from geodesic_guidance.evaluate.audio_metrics import snr


def test_each_channels_own_chord_is_continued_exactly():
    """A sum of sinusoids is an autoregressive process with no innovation."""
    steps = torch.tensor([[0.05, 0.083, 0.31], [0.02, 0.4, 1.1]], dtype=torch.float64)
    chords = (steps[..., None] * torch.arange(9000)).sin().sum(1).float()
    filled = textbook_fill(chords.index_fill(1, torch.arange(4200, 4600), 9), 8000, [(4200, 4600)])
    assert snr(chords[:, 4200:4600], filled[:, 4200:4600]) > 50


def test_the_fill_has_the_least_prediction_error_under_the_model_of_the_filled_audio():
    """That is the fixed point of the iteration, which one round does not reach."""
    noise = np.random.default_rng(0).standard_normal(2 * CONTEXT + 30)
    row, gap = signal.lfilter([1], [1, -1.9, 0.99], noise), slice(CONTEXT, CONTEXT + 30)
    sides = torch.tensor(row[None, : gap.start]), torch.tensor(row[None, gap.stop :])
    fill = janssen(*sides, 30, order=4)[0].numpy()
    row[gap] = fill
    errors = linalg.convolution_matrix(burg([row], 4), 50)
    row[gap] = 0
    best = linalg.lstsq(errors[:, 10:40], -errors @ row[gap.start - 10 : gap.stop + 10])[0]
    assert fill == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(("before", "after"), [(0, 300), (300, 0), (1, 1), (0, 0)])
def test_little_context_and_a_silent_channel_give_a_finite_fill(before, after):
    sides = (torch.randn(2, size) * torch.tensor([[1], [0]]) for size in (before, after))
    fill = janssen(*sides, 20)
    assert fill.shape == (2, 20)
    assert fill.isfinite().all()
    assert not fill[1].any()
