"""The log-mel spectrogram that AudioLDM2 and MusicLDM read and write."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchaudio.functional import melscale_fbanks

RATE = 16_000
N_FFT = 1024
HOP = 160
BANDS = 64
FLOOR = 1e-5
SILENCE = math.log(FLOOR)
PEAK = 0.5
"""The models were trained on recordings scaled to this peak."""

_MARGIN = (N_FFT - HOP) // 2


def filterbank() -> Tensor:
    """Slaney's triangular filters, (513, 64)."""
    return melscale_fbanks(N_FFT // 2 + 1, 0, RATE / 2, BANDS, RATE, "slaney", "slaney")


def log_mel(waveform: Tensor) -> Tensor:
    """(B, 160·F) at 16 kHz → (B, F, 64) in nepers. Frame f is centred on sample 160·f + 80."""
    spectrum = torch.stft(
        pad(waveform, (_MARGIN, _MARGIN), mode="reflect"),
        N_FFT,
        HOP,
        window=torch.hann_window(N_FFT, device=waveform.device),
        center=False,
        return_complex=True,
    )
    return (spectrum.abs().mT @ filterbank().to(waveform.device)).clamp(min=FLOOR).log()


def frame_times(frames: int) -> Tensor:
    """Each frame's centre, in seconds."""
    return (torch.arange(frames) + 0.5) * HOP / RATE


def band_hertz() -> tuple[Tensor, Tensor]:
    """Each band's centre and upper edge."""
    hertz, filters = torch.linspace(0, RATE / 2, N_FFT // 2 + 1), filterbank()
    return hertz @ filters / filters.sum(0), (hertz[:, None] * (filters > 0)).amax(0)
