"""A mel decoder's first-order stand-in, which spares most steps both of its passes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle, unfold

from .view import FRAMES_PER_LATENT

KERNEL = 3
"""Each cell of the mel is predicted from a square of the latent this many positions wide."""
RIDGE = 1e-2
"""This share of the latent's mean variance damps the directions in which it hardly varies."""


class Linearised:
    """D(z) ≈ D(z₀) + J·(z − z₀), around the latent z₀ that was last decoded exactly.

    J is a small convolution. It is fitted by least squares to how D(z₀) varies over time with z₀,
    so it needs no training and suits any decoder. Latents are (1, C, frames/4, bands/4).
    """

    def __init__(self, decode: Callable[[Tensor], Tensor]) -> None:
        self._decode = decode
        self._latent = self._log_mel = torch.empty(0)
        self._jacobian: Tensor | None = None

    def exact(self, latent: Tensor) -> Tensor:
        """Decode to a log-mel, (1, frames, bands), and make that the point of expansion."""
        log_mel = self._decode(latent)
        self._latent, self._log_mel = latent.detach(), log_mel.detach()
        self._jacobian = None
        return log_mel

    def recalled(self, latent: Tensor) -> Tensor:
        """Decode exactly, unless this latent was the last one to be decoded."""
        is_last = latent.shape == self._latent.shape and latent.equal(self._latent)
        return self._log_mel if is_last else self.exact(latent)

    def approximate(self, latent: Tensor) -> Tensor:
        """The expansion's log-mel for a latent near z₀. `exact` must have been called."""
        if self._jacobian is None:
            self._jacobian = _fit(self._latent, self._log_mel)
        change = self._jacobian @ _neighbourhoods(latent - self._latent)
        cells = change.unflatten(-1, latent.shape[-2:])
        return self._log_mel + pixel_shuffle(cells, FRAMES_PER_LATENT)[:, 0]


def _neighbourhoods(latent: Tensor) -> Tensor:
    """(B, C·KERNEL², positions)."""
    return unfold(latent, KERNEL, padding=KERNEL // 2)


@torch.no_grad()
def _fit(latent: Tensor, log_mel: Tensor) -> Tensor:
    """Ridge regression of each position's cell of the mel on its neighbourhood in the latent."""
    cells = pixel_unshuffle(log_mel[:, None], FRAMES_PER_LATENT)
    # Without its mean over time, neither holds the long-term spectrum, which no step changes.
    latent, cells = (x - x.mean(2, keepdim=True) for x in (latent, cells))
    inputs, outputs = _neighbourhoods(latent)[0], cells[0].flatten(1)
    gram = inputs @ inputs.T
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + torch.finfo(gram.dtype).eps)
    # Unlike `solve`, this does not wait for the device to report on its result.
    return torch.linalg.solve_ex(gram, inputs @ outputs.T).result.T
