"""Each harmonic of a fundamental as a slow complex signal: a bank of lock-in amplifiers."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ...recording import Recording

WINDOW_CYCLES, HOP_CYCLES = 8, 2
"""A Hann window of whole periods has a null at every other harmonic. This one is short enough to
see between notes."""
OVERSAMPLING = 4
"""Samples in a period of the top harmonic, at which a cubic spline is accurate to 1%."""
BLOCK_FRAMES = 1024
"""So many frames are taken from the recording at once."""
NARROW_FRAMES = 5
"""An average this narrow is faster as a sum of shifted copies than as a running sum."""
CELL_SECONDS = 0.01
"""Samples that can hold no hum are counted in cells of this length."""
AT_PEAK = 0.999
"""A sample beyond this share of its channel's extreme may have been clipped."""
LEAST_SHARE = 0.3
"""A frame with less than this share of live samples says nothing about the hum."""


@dataclass(frozen=True, eq=False)
class Baseband:
    """Frames that are `HOP_CYCLES` turns of the fundamental apart."""

    times: ndarray
    """(frames,), in seconds."""
    values: ndarray
    """(channels, harmonics, frames): a harmonic that follows the fundamental is constant here."""
    trust: ndarray
    """(channels, 1, frames): from 0, where the audio is silent or clipped, to 1."""

    @property
    def hop(self) -> float:
        """The mean step between frames, in seconds."""
        return float(self.times[-1] - self.times[0]) / (len(self.times) - 1)

    @property
    def orders(self) -> ndarray:
        """(harmonics, 1): 1 for the fundamental, 2 for its octave, and so on."""
        return np.arange(1, self.values.shape[1] + 1, dtype="f4")[:, None]

    def average(self, values: ndarray, seconds: float) -> ndarray:
        """Average over frames, under a triangle that is so wide at half its height."""
        size = self.frames(seconds)
        if size <= NARROW_FRAMES:
            total = values * (1 / size)
            for lag in range(1, size):
                weighted = values * ((size - lag) / size**2)
                total[..., lag:] += weighted[..., :-lag]
                total[..., :-lag] += weighted[..., lag:]
            return total
        padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(size // 2,) * 2])
        for _ in range(2):
            padded = ndimage.uniform_filter1d(padded, size, mode="constant")
        return padded[..., size // 2 : size // 2 + values.shape[-1]]

    def frames(self, seconds: float) -> int:
        """The odd number of frames that lasts about so long."""
        return round(seconds / self.hop) | 1


class LockIn:
    """Demodulates one recording along any fundamental."""

    def __init__(self, audio: Recording) -> None:
        self.audio = audio
        self._cell = round(CELL_SECONDS * audio.rate)
        self._live = np.stack([self._live_shares(row) for row in audio.samples.numpy()])

    def steady(self, hertz: float) -> ndarray:
        """The times of the frames of a fundamental that does not drift."""
        hop = HOP_CYCLES / hertz
        return hop * np.arange(np.ceil(self.audio.seconds / hop) + 1)

    def __call__(self, times: ndarray, harmonics: int) -> Baseband:
        """`times` are those at which the fundamental has made 0, 1, 2… times `HOP_CYCLES` turns."""
        reach = WINDOW_CYCLES // HOP_CYCLES // 2
        knots = np.pad(times, reach, "reflect", reflect_type="odd")
        blocks = (
            knots[i : i + BLOCK_FRAMES + 2 * reach] for i in range(0, len(times), BLOCK_FRAMES)
        )
        values = np.concatenate([self._harmonics(block, harmonics) for block in blocks], axis=-1)
        share = self._live_at(times)[:, None]
        # Clipping passes a weak tone in proportion to the samples that it spares (Bussgang).
        values /= share.clip(min=LEAST_SHARE)
        return Baseband(times, values, ((share - LEAST_SHARE).clip(0) / (1 - LEAST_SHARE)) ** 2)

    def _harmonics(self, knots: ndarray, harmonics: int) -> ndarray:
        """Resample to a whole number of samples in each turn, so that each harmonic has a bin."""
        period = OVERSAMPLING * harmonics
        hop, size = HOP_CYCLES * period, WINDOW_CYCLES * period
        times = np.interp(np.arange((len(knots) - 1) * hop) / hop, np.arange(len(knots)), knots)
        frames = sliding_window_view(self._sampled(times), size, axis=-1)[:, ::hop]
        window = np.hanning(size + 1)[:-1].astype("f4").reshape(WINDOW_CYCLES, period)
        folded = np.einsum("cfwp,wp->cfp", frames.reshape(*frames.shape[:2], -1, period), window)
        return fft.rfft(folded)[..., 1 : harmonics + 1].transpose(0, 2, 1) * (4 / size)

    def _sampled(self, times: ndarray) -> ndarray:
        """The audio at those times, which are almost evenly spaced, and silence beyond its ends."""
        rate, new_rate = self.audio.rate, (len(times) - 1) / (times[-1] - times[0])
        start, stop = max(0, int(times[0] * rate)), int(times[-1] * rate) + 1
        part = self.audio.samples[:, start:stop].float().numpy()
        at = [(times - start / rate) * new_rate]
        rows = (soxr.resample(row, rate, new_rate, "MQ") for row in part)
        return np.stack([ndimage.map_coordinates(row, at) for row in rows])

    def _live_shares(self, row: ndarray) -> ndarray:
        """For each cell, the share of its samples that is neither silent nor at an extreme."""
        low, high = AT_PEAK * row.min(), AT_PEAK * row.max()
        cells = row[: len(row) // self._cell * self._cell].reshape(-1, self._cell)
        blocks = np.split(cells, range(BLOCK_FRAMES, len(cells), BLOCK_FRAMES))
        shares = [((low < x) & (x < high)).mean(1, "f4") * x.any(1) for x in blocks]
        return np.concatenate(shares)

    def _live_at(self, times: ndarray) -> ndarray:
        """(channels, frames): the share of live samples under each frame's window."""
        cell = self._cell / self.audio.rate
        size = round((times[1] - times[0]) * WINDOW_CYCLES / HOP_CYCLES / cell) | 1
        window = np.hanning(size)
        shares = ndimage.correlate1d(self._live, window / window.sum(), mode="constant")
        centres = (np.arange(shares.shape[-1]) + 0.5) * cell
        return np.stack([np.interp(times, centres, row) for row in shares]).astype("f4")
