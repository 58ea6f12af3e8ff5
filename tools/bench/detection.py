"""Dropouts and cutoffs put into clean music, and how many of them are found."""

import io
import random
from argparse import Namespace
from collections.abc import Callable
from statistics import fmean

import numpy as np
import soundfile
import torch
from scipy import signal
from torch import Tensor
from torch.nn.functional import pad
from torchaudio.functional import resample as torch_resample

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.bandwidth.cutoff import find_cutoff
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.detection.survey import survey
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli import evaluate
from geodesic_guidance.evaluate.layout import as_markdown
from geodesic_guidance.evaluate.tables import Table

MILLISECONDS = (5, 10, 20, 50, 200, 1000, 2000)


def through_mp3(audio: Recording) -> Recording:
    coded = io.BytesIO()
    soundfile.write(coded, audio.samples.T, audio.rate, format="MP3")
    coded.seek(0)
    return Recording(
        torch.from_numpy(soundfile.read(coded, always_2d=True)[0].T).float(), audio.rate
    )


def dropout_is_found(audio: Recording, seconds: float, mp3: bool, draw: random.Random) -> bool:
    """As the only one, with both edges within 10 ms."""
    start = draw.uniform(0.3, audio.seconds - seconds - 0.3)
    gaps = Gaps.at([(start, start + seconds)], audio)
    damaged = Recording(gaps.apply(audio.samples, audio.rate), audio.rate)
    found = [region[:2] for region in survey(through_mp3(damaged) if mp3 else damaged).lost]
    return len(found) == 1 and np.abs(np.subtract(found, gaps.ranges)).max() < audio.rate / 100


def butterworth(samples: Tensor, rate: int, cutoff: int) -> Tensor:
    return torch.tensor(signal.sosfilt(signal.butter(8, cutoff, fs=rate, output="sos"), samples))


FILTERS: dict[tuple[str, int], Callable[[Tensor, int, int], Tensor]] = {
    ("steep low-pass", 4000): low_pass,
    ("steep low-pass", 8000): low_pass,
    ("bass only", 250): low_pass,
    ("ten silent seconds", 4000): lambda x, r, c: pad(low_pass(x, r, c), (10 * r, 0)),
    ("soxr down and up", 4000): lambda x, r, c: resample(resample(x, r, 2 * c), 2 * c, r),
    ("torchaudio down and up", 4000): lambda x, r, c: torch_resample(
        torch_resample(x, r, 2 * c), 2 * c, r
    ),
    ("Butterworth, order 8", 4000): butterworth,
    ("the same, forwards and backwards", 4000): lambda x, r, c: butterworth(
        butterworth(x, r, c).flip(-1), r, c
    ).flip(-1),
}


def main(args: Namespace) -> None:
    paths = evaluate.files_in(args.folder, files.SUFFIXES, args.limit)
    clips, draw = [files.read(path).recording for path in paths], random.Random(0)
    table: Table = []
    for mp3 in (False, True):
        for ms in (ms for ms in MILLISECONDS if ms >= 50 or not mp3):
            hits = [
                dropout_is_found(clip, ms / 1000, mp3, draw) for clip in clips for _ in range(3)
            ]
            table.append(
                {"case": f"{ms} ms dropout" + ", then MP3" * mp3, "found": f"{fmean(hits):.0%}"}
            )
    table.append(
        {
            "case": "dropouts in intact files",
            "found": sum(len(s.lost + s.dips) for s in map(survey, clips)),
        }
    )
    for (name, hertz), apply in FILTERS.items():
        dull = (
            Recording((apply(c.samples, c.rate, hertz).float() * 2**15).round() / 2**15, c.rate)
            for c in clips
        )
        near = [
            bool(found and abs(found.corner / hertz - 1) <= 0.05)
            for found in map(find_cutoff, dull)
        ]
        table.append({"case": f"{hertz} Hz, {name}", "found": f"{fmean(near):.0%}"})
    print(as_markdown(table))
