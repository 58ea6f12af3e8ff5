"""Lost channels, predicted from the intact ones by a multichannel Wiener filter.

With H the filter, y the intact channels and f a fill of all channels that saw none of them,

    lost = H·y + w·(f_lost − H·f_intact) + what the edges predict of the error that remains.

The second term is the part of the fill that the intact channels do not explain. Its weight w is
measured on them, since there the fill can be compared with the truth.
"""

import torch
from torch import Tensor

from ....core.windows import Span
from ...dsp.autoregression import interpolate
from ...dsp.spectra import TINY, Stft, power, smooth
from .edges import meet

WINDOW_SECONDS = 0.512
"""It resolves each partial with its own place in the image, and much of the room. A window of 64 ms
predicts 1 dB worse."""
CONTEXT_SECONDS = 3.0
"""The filter is fitted on this much audio on each side of the gap."""
LEVEL_BINS = 5
"""A frame's weight is the inverse of its amplitude over so many bins, so no one note rules."""
BAND_BINS, BAND_SHARE = 61, 0.03
"""This share of the mean over about 120 Hz is added to a bin's covariance, which steadies it."""
DIAGONAL_LOADING = 1e-6
"""White noise of this share of the power keeps the fit finite where channels are copies."""
LEAST_POWER = 0.35
"""A prediction is only as loud as it is sure. The fill keeps each band at this share of its power,
which costs a little SDR and spares the listener a hole."""
TEXTURE_SECONDS = 0.05
"""What is added only to keep that power fades in over this time, as the edges lose their hold."""
FAINTEST_WITNESS = 0.01
"""Intact channels with less than this share of the lost ones' power cannot speak against a fill."""
REACH_SECONDS = 0.3
"""The edges predict nothing further into a gap than this."""


def predict_channels(
    known: Tensor, filled: Tensor, is_blind: Tensor, rate: int, span: Span, lost: list[int]
) -> Tensor:
    """Return the `lost` channels' samples in `span`, joined to their neighbours in `known`.

    `known` holds the true audio wherever there is any. `filled` was made without it wherever
    `is_blind`, (length,), is true, and those times teach the filter nothing.
    """
    context = round(CONTEXT_SECONDS * rate)
    near = slice(max(0, span[0] - context), span[1] + context)
    start, stop = span[0] - near.start, span[1] - near.start
    known, filled, is_blind = known[:, near], filled[:, near], is_blind[near]
    intact = [channel for channel in range(len(known)) if channel not in lost]

    stft = Stft.at(rate, WINDOW_SECONDS)
    around = stft(known * ~is_blind)
    gains = _wiener_gains(around, lost, intact)

    def explain(spectrum: Tensor) -> Tensor:
        return torch.einsum("bli,ibf->lbf", gains, spectrum[intact])

    inside = torch.zeros(known.shape[-1])
    inside[start:stop] = 1
    trust = _trust(stft(inside * known), stft(inside * filled), lost, intact)
    padding = (_least_weight(around[lost], explain(around)) - trust).relu()
    fill = stft(filled)
    unexplained = fill[lost] - explain(fill)
    predicted = stft.inverse(explain(stft(known)) + trust * unexplained, len(inside))
    texture = stft.inverse(padding * unexplained, len(inside))[:, start:stop]
    depth = torch.arange(stop - start) / (TEXTURE_SECONDS * rate)
    texture *= torch.minimum(depth, depth.flip(0)).clamp(max=1)
    return _continue_errors(known[lost], predicted, rate, (start, stop)) + texture


def _wiener_gains(spectrum: Tensor, lost: list[int], intact: list[int]) -> Tensor:
    """Fit H, (bins, lost, intact), to (channels, bins, frames) by weighted least squares."""
    weights = smooth(power(spectrum), bins=LEVEL_BINS).rsqrt()
    covariance = torch.einsum("cbf,dbf->cdb", spectrum * weights, spectrum.conj())
    broad = smooth(torch.view_as_real(covariance), bins=BAND_BINS)
    covariance = covariance + BAND_SHARE * torch.view_as_complex(broad)
    covariance = covariance.permute(2, 0, 1).to(torch.complex128)
    loading = DIAGONAL_LOADING * covariance.diagonal(dim1=1, dim2=2).real.sum(1) + TINY
    own = covariance[:, intact][..., intact] + loading[:, None, None] * torch.eye(len(intact))
    return torch.linalg.solve(own, covariance[:, lost][..., intact], left=False).to(spectrum.dtype)


def _band_sum(values: Tensor) -> Tensor:
    """Pool (channels, bins, frames) over all but a band around each bin, into (bins, 1)."""
    return smooth(values.sum((0, 2))[:, None], bins=BAND_BINS)


def _trust(truth: Tensor, fill: Tensor, lost: list[int], intact: list[int]) -> Tensor:
    """Return the gain, 0 to 1 in each band, that brings the intact channels' `fill` to `truth`."""
    benefit = FAINTEST_WITNESS * _band_sum(fill[lost].abs().square()) + TINY
    shared = _band_sum((truth[intact] * fill[intact].conj()).real)
    return ((shared + benefit) / (_band_sum(fill[intact].abs().square()) + benefit)).clamp(0, 1)


def _least_weight(truth: Tensor, explained: Tensor) -> Tensor:
    """Return the weight of the unexplained part that keeps `LEAST_POWER` of each band."""
    total, unexplained = (_band_sum(x.abs().square()) + TINY for x in (truth, truth - explained))
    return (1 - (1 - LEAST_POWER) * total / unexplained).clamp(0, 1).sqrt()


def _continue_errors(known: Tensor, predicted: Tensor, rate: int, span: Span) -> Tensor:
    """Return that span of `predicted`, with its errors on both sides carried on into it."""
    (start, stop), errors = span, known - predicted
    before, after = errors[:, :start], errors[:, stop:]
    reach = round(REACH_SECONDS * rate)
    parts = [(start, stop, before, after)]
    if stop - start > reach:
        parts = [(start, start + reach, before, 0 * after), (stop - reach, stop, 0 * before, after)]
    bent = predicted.clone()
    for first, last, left, right in parts:
        if (error := interpolate(left, right, last - first, rate)) is None:
            return meet(known, predicted, rate, span, (0, known.shape[-1]))
        bent[:, first:last] += error
    return bent[:, start:stop]
