"""Carrying edges and lines across a hole, by keeping local spectra sparse.

An edge or a weave has few strong frequencies in a small window, and a break in it adds many. So the
lost pixels minimise Σ|X|²/P over the spectra X of overlapping windows, where P is the power that
the fill so far has there. This is iteratively reweighted least squares for Σ log|X|².
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

SIDE = 32
"""The windows have this side, in pixels, and overlap by half."""
ROUNDS, STEPS = 2, 8
"""P is measured so often, with so many steps of conjugate gradients after each. Going on to the
minimum would smooth away the texture that the first fill brought."""
FLOOR = 8e-6
"""This power over f², with f in cycles a pixel, is added to P. It is that of a faint texture."""


def continue_spectra(pixels: Tensor, free: Tensor) -> Tensor:
    """Improve a fill, (C, H, W), where `free`, (1, H, W), is true."""
    margins = (SIDE,) * 4
    padded = pad(pixels, margins, mode="replicate")
    windows = _Windows(pad(free, margins)[0])
    values = padded.flatten(1)
    frequencies = torch.fft.fftfreq(SIDE)[:, None] ** 2 + torch.fft.rfftfreq(SIDE) ** 2
    floor = FLOOR / (frequencies + SIDE**-2)
    for _ in range(ROUNDS):
        values = values + _descend(windows, windows.analyse(values), floor)
    return values.view_as(padded)[:, SIDE:-SIDE, SIDE:-SIDE]


class _Windows:
    """The windows that touch free pixels. Pictures are flat here, (C, H·W)."""

    def __init__(self, free: Tensor) -> None:
        self.free = free.flatten()
        places = torch.arange(free.numel()).view_as(free)
        places, free = (
            x.unfold(0, SIDE, SIDE // 2).unfold(1, SIDE, SIDE // 2) for x in (places, free)
        )
        self.places = places[free.any(-1).any(-1)].flatten()
        taper = torch.sin(torch.pi * (torch.arange(SIDE) + 0.5) / SIDE)
        self.taper = taper[:, None] * taper
        self.unit = self.taper / self.taper.norm()

    def analyse(self, values: Tensor) -> Tensor:
        """Return the spectra, (C, windows, SIDE, SIDE/2 + 1)."""
        squares = values.index_select(1, self.places).unflatten(1, (-1, SIDE, SIDE))
        return torch.fft.rfft2(self._centred(squares * self.taper), norm="ortho")

    def synthesise(self, spectra: Tensor) -> Tensor:
        """Apply the adjoint of `analyse`, on the free pixels alone."""
        return self.overlap(self._centred(torch.fft.irfft2(spectra, norm="ortho")) * self.taper)

    def overlap(self, squares: Tensor) -> Tensor:
        """Add up (C, windows, SIDE, SIDE) in their places, on the free pixels alone."""
        total = squares.new_zeros(len(squares), len(self.free))
        return total.index_add_(1, self.places, squares.flatten(1)) * self.free

    def _centred(self, tapered: Tensor) -> Tensor:
        """Take out each window's mean, which would leak into its lowest frequencies."""
        return tapered - self.unit * (tapered * self.unit).sum((-2, -1), keepdim=True)


def _descend(windows: _Windows, spectra: Tensor, floor: Tensor) -> Tensor:
    """Return a change of the free pixels that lowers Σ|X|²/P. The channels share one P."""
    weights = 1 / ((spectra.real.square() + spectra.imag.square()).sum(0) + floor)
    diagonal = windows.overlap(weights.mean((1, 2), keepdim=True)[None] * windows.taper**2)
    return _conjugate_gradients(
        lambda change: windows.synthesise(weights * windows.analyse(change)),
        -windows.synthesise(weights * spectra),
        torch.where(windows.free, diagonal, 1),
    )


def _conjugate_gradients(
    operator: Callable[[Tensor], Tensor], residual: Tensor, diagonal: Tensor
) -> Tensor:
    """Take `STEPS` preconditioned steps from 0 towards operator(x) = `residual`."""
    solution, direction = torch.zeros_like(residual), residual / diagonal
    error = (residual * direction).sum()
    for _ in range(STEPS):
        pushed = operator(direction)
        curvature = (direction * pushed).sum()
        if min(error, curvature) <= 0:
            break
        solution += error / curvature * direction
        residual = residual - error / curvature * pushed
        scaled, before = residual / diagonal, error
        error = (residual * scaled).sum()
        direction = scaled + error / before * direction
    return solution
