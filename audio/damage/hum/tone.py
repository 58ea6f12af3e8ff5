"""A periodic tone whose pitch, level and timbre change slowly."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy import fft

from ...dsp.spectra import TINY

TABLE_SIZE = 4096
"""Between so many points of a period, a straight line misses the 60th harmonic by −60 dB."""
BLOCK = 1 << 16
"""So many samples are rendered at once, which keeps the work in the cache."""


@dataclass(frozen=True, eq=False)
class Tone:
    """h(t) = gain(t) · Σₖ Re(aₖ(t) · exp(2πi · k · cycles(t))), each linear between its knots."""

    times: ndarray
    """(knots,), in seconds. They reach from the start of the recording to its end."""
    cycles: ndarray
    """(knots,): the phase of the fundamental, in turns."""
    gain: ndarray
    """(knots,)"""
    amplitudes: ndarray
    """(channels, harmonics, at least 2): aₖ, at even steps from the first knot to the last."""

    def hertz(self) -> ndarray:
        """The fundamental at each knot."""
        return np.gradient(self.cycles, self.times)

    def level(self) -> float:
        """Its mean power while it sounds, in dBFS."""
        power = (np.abs(self.amplitudes) ** 2).sum(1).mean(0) / 2
        steps = np.linspace(self.times[0], self.times[-1], len(power))
        at_knots = self.gain**2 * np.interp(self.times, steps, power)
        return float(10 * np.log10(at_knots[self.gain > 0].mean() + TINY))

    def render(self, start: int, stop: int, rate: int) -> ndarray:
        """Return those samples, (channels, length)."""
        edges = range(start, stop, BLOCK)
        blocks = [self._at(np.arange(edge, min(edge + BLOCK, stop)) / rate) for edge in edges]
        return np.concatenate(blocks, axis=-1)

    def _at(self, times: ndarray) -> ndarray:
        """Read tables of one period, so that the cost does not grow with the harmonics."""
        steps = self.amplitudes.shape[-1] - 1
        row, later = _split(np.interp(times, self.times[[0, -1]], (0, steps)), steps)
        phase = np.interp(times, self.times, self.cycles)
        column, onward = _split((phase - np.floor(phase)) * TABLE_SIZE, TABLE_SIZE)
        spectra = self.amplitudes[..., row[0] : row[-1] + 2].transpose(0, 2, 1)
        periods = fft.irfft(
            np.pad(spectra / 2, ((0, 0), (0, 0), (1, 0))), TABLE_SIZE, norm="forward"
        )
        tables = np.pad(periods, ((0, 0), (0, 0), (0, 1)), "wrap").reshape(len(periods), -1)
        tables, index = tables.astype("f4"), (row - row[0]) * (TABLE_SIZE + 1) + column
        before, after = (
            (1 - onward) * tables.take(at, 1) + onward * tables.take(at + 1, 1)
            for at in (index, index + TABLE_SIZE + 1)
        )
        gain = np.interp(times, self.times, self.gain).astype("f4")
        return gain * (before + later * (after - before))


def _split(position: ndarray, cells: int) -> tuple[ndarray, ndarray]:
    """The cell that each position lies in, and the share of the way through it."""
    cell = position.astype(int).clip(max=cells - 1)
    return cell, (position - cell).astype("f4")
