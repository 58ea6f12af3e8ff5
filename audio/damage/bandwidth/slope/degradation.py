"""A gentle filter, and its inverse as far as the noise allows."""

from dataclasses import dataclass

import numpy as np
import scipy
import torch
from torch import Tensor

from ....degradation import Degradation, Region, Traits
from ....dsp.spectra import Stft, auditory_bands, convolve, fade_in, power, smooth
from .. import TASK
from .filters import Array, HighPass, LowPass, Response, gain_db

RESPONSE_SECONDS = 0.2
"""Impulse responses are this long, which resolves the lowest bass."""
MOST_TREBLE_DB, MOST_BASS_DB = 60, 27
"""No band is raised further. An error in the filter grows with the depth of its slope."""
RUMBLE_HERTZ = (15, 40)
"""Under the second frequency the gain falls, and under the first nothing is raised."""
EDGE_SECONDS = 0.005
"""The inverse needs audio on both sides, so it fades in and out over this time."""
WINDOW_SECONDS, HOP_SECONDS, BANDS, FRAMES = 0.024, 0.012, 48, 3
"""The music's power is compared with the floor's in so many bands, over so many such windows."""
OVERSUBTRACTION = 2.0
"""A band is raised only if it is so many times the floor, which noise alone seldom is."""


@dataclass(frozen=True)
class Slope(Degradation):
    """y = h * x + noise, where h weakens the treble, the bass or both, and hides neither."""

    task = TASK
    is_final = True
    traits = Traits(linear=True, hides=False, phase="kept", noise=0, spaces=("output",))
    wants_model = False

    low_pass: LowPass | None
    high_pass: HighPass | None
    top: float
    """The frequency, in Hz, above which the inverse's gain grows no more."""
    floor: float = 0.0
    """The power, in each Hz, of the white noise that came after the filter."""

    def describe(self) -> str:
        sides = {"treble": self.low_pass, "bass": self.high_pass}
        return " ".join(f"The {side} {f.describe()}." for side, f in sides.items() if f)

    def remarks(self) -> list[str]:
        hertz = np.geomspace(RUMBLE_HERTZ[0], self.top)
        sides = zip(("treble", "bass"), self._lifts(hertz), strict=True)
        return [
            f"The {side} is raised by up to {lift.max():.0f} dB, where it stands over the noise."
            for side, lift in sides
            if lift.any()
        ]

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return _filtered(samples, self._response(_hertz(rate)))

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Undo the filter's gain and phase, and leave the floor as loud as it was."""
        restored = self.baseline(self._without_floor(observed, rate), rate)
        rise = fade_in(min(round(EDGE_SECONDS * rate), observed.shape[-1] // 2))
        share = torch.cat([rise, torch.ones(observed.shape[-1] - 2 * len(rise)), rise.flip(0)])
        return torch.lerp(observed, restored, share)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Nothing was hidden, so the model has no say."""
        return self.estimate(observed, rate)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """The inverse filter with a limit to its gain, which raises the noise with the music."""
        hertz = _hertz(rate)
        turn = np.exp(-1j * np.angle(self._response(hertz)))
        return _filtered(observed, self._inverse_gain(hertz) * turn)

    def _response(self, hertz: Array) -> Response:
        return np.prod([f.response(hertz) for f in (self.low_pass, self.high_pass) if f], axis=0)

    def _lifts(self, hertz: Array) -> tuple[Array, Array]:
        """How many dB the inverse adds for the low-pass, and for the high-pass."""
        treble = -gain_db(self.low_pass, np.minimum(hertz, self.top))
        bass = -gain_db(self.high_pass, hertz)
        audible = np.interp(hertz, RUMBLE_HERTZ, (0, 1))
        return treble.clip(max=MOST_TREBLE_DB), audible * bass.clip(max=MOST_BASS_DB)

    def _inverse_gain(self, hertz: Array) -> Array:
        return np.asarray(10 ** (sum(self._lifts(hertz)) / 20))

    def _without_floor(self, observed: Tensor, rate: int) -> Tensor:
        """A Wiener filter, which lowers the floor no further than the inverse will raise it."""
        stft = Stft.at(rate, WINDOW_SECONDS, HOP_SECONDS)
        spectrum, bands = stft(observed), auditory_bands(stft, BANDS)
        level = smooth(bands / bands.sum(1, keepdim=True) @ power(spectrum), frames=FRAMES)
        window_energy = torch.hann_window(stft.size).square().sum()
        noise = len(observed) * self.floor * rate / 2 * window_energy
        gain = bands.T @ (1 - OVERSUBTRACTION * noise / level).clamp(min=0)
        least = torch.from_numpy(1 / self._inverse_gain(stft.hertz.double().numpy())).float()
        return stft.inverse(spectrum * gain.maximum(least[:, None]), observed.shape[-1])


def _hertz(rate: int) -> Array:
    """The frequencies at which a response is given to `_filtered`."""
    return np.linspace(0, rate / 2, round(RESPONSE_SECONDS * rate / 2) + 1)


def _filtered(samples: Tensor, response: Response) -> Tensor:
    """Filter (..., length), continued past its ends by point reflection, which leaves no kink."""
    half = len(response) - 1
    taps = np.roll(np.fft.irfft(response), half) * scipy.signal.windows.tukey(2 * half, sym=False)
    margin = min(half, samples.shape[-1] - 1)
    before = 2 * samples[..., :1] - samples[..., 1 : margin + 1].flip(-1)
    after = 2 * samples[..., -1:] - samples[..., -margin - 1 : -1].flip(-1)
    filtered = convolve(torch.cat([before, samples, after], -1), torch.from_numpy(taps), half)
    return filtered[..., margin : margin + samples.shape[-1]]
