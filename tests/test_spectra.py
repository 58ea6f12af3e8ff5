"""Our fast spectral routines, against the libraries' plain ones."""

import numpy as np
import pytest
import torch
from scipy import ndimage, signal
from torch.nn.functional import avg_pool2d

from geodesic_guidance.audio.damage.bandwidth.holes import _running_maximum
from geodesic_guidance.audio.dsp.spectra import Stft, convolve, pool, smooth


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(("size", "hop"), [(64, 16), (64, 32), (60, 13)])
def test_the_inverse_transform_is_torchs(size, hop):
    stft = Stft(8000, size, hop)
    spectrum = stft(noise(2, 1001))
    spectrum *= noise(*spectrum.shape)
    expected = torch.istft(spectrum, size, hop, window=torch.hann_window(size), length=1001)
    torch.testing.assert_close(stft.inverse(spectrum, 1001), expected)


@pytest.mark.parametrize("frames", [1, 2, 7, 40])
@pytest.mark.parametrize("width", [3, 9, 21])
def test_smoothing_pooling_and_maxima_hold_up_to_the_edges(frames, width):
    values, weights = noise(2, 10, frames), np.hanning(width + 2)[1:-1]
    kernel = np.outer(weights, weights)[None] / weights.sum() ** 2
    smoothed = ndimage.correlate(values.numpy(), kernel, mode="nearest")
    np.testing.assert_allclose(smooth(values, width, width), smoothed, atol=1e-6)
    pooled = avg_pool2d(values, (3, min(width, frames)), ceil_mode=True)
    torch.testing.assert_close(pool(values, 3, width), pooled)
    maxima = ndimage.maximum_filter1d(values.numpy(), width, mode="nearest")
    np.testing.assert_array_equal(_running_maximum(values, width), maxima)


@pytest.mark.parametrize("length", [50, 1000, 1001])
@pytest.mark.parametrize("lead", [0, 7, 19])
def test_convolving_in_blocks_is_convolving(length, lead):
    samples, response = noise(2, length), noise(2, 20)
    whole = signal.fftconvolve(samples.numpy(), response.numpy(), axes=-1)
    expected = whole[:, lead : lead + length]
    np.testing.assert_allclose(convolve(samples, response, lead), expected, atol=1e-4)
