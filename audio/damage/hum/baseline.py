"""The textbook's cure for hum: a notch filter on each harmonic."""

import numpy as np
import scipy
import torch
from torch import Tensor

HARMONICS = 12
WIDTH_HERTZ = 1.0
"""A notch this wide still holds the highest harmonic when the mains drifts by 0.03 Hz."""


def notched(samples: Tensor, rate: int, mains: float) -> Tensor:
    """Run the notches forwards and backwards, so that they shift no phase."""
    centres = mains * np.arange(1, HARMONICS + 1)
    notches = [np.concatenate(scipy.signal.iirnotch(at, at / WIDTH_HERTZ, rate)) for at in centres]
    return torch.from_numpy(scipy.signal.sosfiltfilt(notches, samples.numpy()).astype("f4"))
