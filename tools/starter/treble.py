"""Fit the regressions of bandwidth extension: `python -m tools.starter.treble envelope|holes`."""

import argparse
import io
import math
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
import torch
from safetensors.torch import save_file
from scipy import signal
from torch import Tensor

from geodesic_guidance.audio.damage.bandwidth import envelope, holes
from geodesic_guidance.audio.damage.bandwidth.regression import WEIGHTS, perceptron
from geodesic_guidance.audio.dsp.spectra import TINY, power, smooth
from geodesic_guidance.audio.recording import resample

from .excerpts import RATE, excerpts

Examples = tuple[Tensor, Tensor]
"""Features, (runs, frames, features), and their targets, NaN where they are unknown."""

STFT = envelope.transform(RATE, envelope.FITTED_HERTZ[0])
SPACING = float(STFT.hertz[1])
MOVEMENT_WEIGHT = 2
"""An error within a run counts so much more, since rhythm is heard better than level."""
CLIFF_BELS, CLIFF_BINS = 1.5, 16
"""A track's own codec has cut it off where its spectrum falls so far within so many bins."""
MIXES, EDGES_A_MIX, RUNS_AN_EDGE = 3000, 4, 5
RUN = np.arange(0, 16, 2)
"""The frames of one run, which lasts about an eighth of a second."""
DRUMMED_SHARE = 0.3
"""So many mixes get cymbals, which records have more of than game music does."""
CODECS = (
    *(("libmp3lame", "mp3", *how) for how in ((24, 22050), (32, 24000), (32, 32000), (48, 44100))),
    ("libmp3lame", "mp3", 64, 44100),
    ("aac", "adts", 32, 44100),
    ("libvorbis", "ogg", 40, 44100),
)
"""ffmpeg's encoder and format, the kbit/s for one channel, and the sample rate."""
CLIPS_A_CODEC, CELLS_A_CLIP = 40, 2500
BATCH_FRAMES, STEPS, LEARNING_RATE, WEIGHT_DECAY = 384, 12_000, 3e-3, 0.1

random = np.random.default_rng(0)


def _colour(hertz: Tensor) -> Tensor:
    """Power gains that stand for another instrument, microphone or mastering."""
    octaves = np.log2(hertz.numpy().clip(60) / 1000)
    knots = np.arange(-5, 6) + random.random()
    decibels = np.interp(octaves, knots, random.normal(0, 1.5, len(knots)))
    decibels += random.normal(0.5, 1.5) * octaves
    if random.random() < 0.12:  # A guitar's loudspeaker, a voice and a piano all end early.
        corner, order = random.uniform(1, 2.7), random.uniform(1, 4)
        decibels -= 10 * np.log10(1 + 4 ** (order * (octaves - corner)))
    return torch.from_numpy(10 ** (decibels / 10)).float()


def _intact_bins(powers: Tensor) -> int:
    """How many bins lie under the cutoff of the track's own codec."""
    levels = smooth(powers[:, 4:-4:4].log10().mean(1, keepdim=True), bins=5)[:, 0]
    first = round(5000 / SPACING)
    cliffs = (levels[first:-CLIFF_BINS] - levels[first + CLIFF_BINS :] > CLIFF_BELS).nonzero()
    return first + int(cliffs[0]) if len(cliffs) else round(19_000 / SPACING)


def _cymbals(like: Tensor) -> Tensor:
    """The spectrogram of decaying bursts of bright noise, under the treble of `like`."""
    length, step = like.shape[1] * STFT.hop, round(RATE * random.uniform(0.1, 0.5))
    strokes = np.zeros(length)
    strokes[random.integers(step) :: step] = 1
    strokes[strokes > 0] = random.lognormal(0, 0.6, int(strokes.sum()))
    decay = math.exp(-1 / (RATE * 10 ** random.uniform(-1.8, -0.4)))
    swell = torch.from_numpy(signal.lfilter([1], [1, -decay], strokes)).float()
    bursts = power(STFT(swell * torch.randn(1, length)))[:, : like.shape[1]]
    rising, falling = (STFT.hertz / random.uniform(*span) for span in ((1e3, 8e3), (7e3, 14e3)))
    bursts *= (_colour(STFT.hertz) * rising**2 / (1 + rising**2) / (1 + falling**6))[:, None]
    band = (STFT.hertz > 3000) & (STFT.hertz < 6000)
    return bursts * like[band].mean() / bursts[band].mean() * 10 ** random.normal(-0.5, 0.5)


def envelope_examples(clips: Tensor) -> Iterator[Examples]:
    """Mixes of one to three excerpts, each with its own colour, at a random pitch."""
    lowest, highest = np.log(envelope.FITTED_HERTZ)
    for _ in range(MIXES):
        chosen = random.integers(len(clips), size=random.choice([1, 1, 1, 2, 2, 3]))
        parts = [power(STFT(clips[index][None]))[:, 2:-2] for index in chosen]
        intact = min(map(_intact_bins, parts))
        gains = [_colour(STFT.hertz) * 10 ** random.normal(0, 0.5) for _ in parts]
        mix = TINY + (torch.stack(parts) * torch.stack(gains)[..., None]).sum(0)
        if random.random() < DRUMMED_SHARE:
            mix += _cymbals(mix)
        spacing = SPACING * 2 ** random.uniform(-0.15, 0.25)
        for hertz in np.exp(random.uniform(lowest, highest, EDGES_A_MIX)):
            borders = hertz / spacing * 2**envelope.PREDICTED
            is_known = (borders[1:] + borders[:-1]) / 2 < intact
            if is_known.any():
                heard, reference = envelope.features(mix, hertz / spacing, hertz)
                firsts = random.integers(len(heard) - RUN[-1], size=(RUNS_AN_EDGE, 1))
                frames = torch.from_numpy(firsts + RUN)
                levels = envelope.band_levels(mix[:, frames.ravel()], borders.clamp(max=intact))
                targets = levels.T.unflatten(0, frames.shape) - reference[frames, None]
                yield heard[frames], targets.where(is_known, torch.nan)


def _coded(clean: Tensor, encoder: str, container: str, kilobits: int, rate: int) -> Tensor:
    """(1, length), through a codec and back, with its delay taken off."""
    with tempfile.TemporaryDirectory() as scratch:
        source, coded = Path(scratch, "clean.wav"), Path(scratch, "coded")
        soundfile.write(source, resample(clean, RATE, rate).T, rate, "FLOAT")
        ffmpeg = "ffmpeg", "-v", "error", "-i"
        how = "-c:a", encoder, "-b:a", f"{kilobits}k", "-f", container
        subprocess.run([*ffmpeg, source, *how, coded], check=True)
        raw = subprocess.check_output([*ffmpeg, coded, "-c:a", "pcm_f32be", "-f", "au", "-"])
    decoded = torch.from_numpy(soundfile.read(io.BytesIO(raw), dtype="float32")[0])
    decoded = torch.nn.functional.pad(resample(decoded[None], rate, RATE), (0, RATE))
    delay = signal.correlate(decoded[0, : 5 * RATE], clean[0, : 4 * RATE], "valid", "fft").argmax()
    return decoded[:, delay : delay + clean.shape[1]]


def _mixed(clips: Tensor) -> Tensor:
    parts = clips[random.integers(len(clips), size=random.integers(1, 4))]
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / RATE)
    mix = torch.fft.irfft(sum(torch.fft.rfft(part) * _colour(hertz).sqrt() for part in parts))
    return mix * random.uniform(0.2, 0.9) / mix.abs().max()


def hole_examples(clips: Tensor) -> Iterator[Examples]:
    """Cells of coded mixes, with their levels before the codec."""
    for codec in CODECS:
        clean = torch.stack([_mixed(clips) for _ in range(CLIPS_A_CODEC)])
        coded = _coded(clean.reshape(1, -1), *codec).reshape(clean.shape)
        for pair in zip(clean, coded, strict=True):
            before, after = (power(STFT(samples[None])) for samples in pair)
            intact = min(_intact_bins(before), _intact_bins(after) + CLIFF_BINS // 2)
            heard, reference = holes.features(after[:intact], SPACING)
            target = holes.cells(before[:intact]).log10() - reference
            some = torch.from_numpy(random.integers(target.numel(), size=CELLS_A_CLIP))
            yield heard.flatten(0, 1)[some, None], target.reshape(-1, 1, 1)[some]


def fit(features: Tensor, targets: Tensor, width: int) -> dict[str, Tensor]:
    """Fit a perceptron with two hidden layers of that width, by least absolute error."""
    sizes = pairwise((features.shape[-1], width, width, targets.shape[-1]))
    weights = dict(torch.nn.ModuleList(torch.nn.Linear(*size) for size in sizes).named_parameters())
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.05)
    errors = []
    for step in range(1, STEPS + 1):
        batch = torch.randint(len(features), (BATCH_FRAMES // features.shape[1],))
        is_known = targets[batch].isfinite()
        error = (targets[batch].nan_to_num() - perceptron(weights, features[batch])) * is_known
        movement = error - error.mean(1, keepdim=True)
        optimiser.zero_grad()
        ((error.abs() + MOVEMENT_WEIGHT * movement.abs()).sum() / is_known.sum()).backward()
        optimiser.step()
        schedule.step()
        errors.append(10 * error[is_known].abs().mean().item())
        if step % 2000 == 0:
            print(f"Step {step}: {math.fsum(errors[-500:]) / 500:.2f} dB off", flush=True)
    return {name: value.detach().half() for name, value in weights.items()}


REGRESSIONS = {"envelope": (envelope_examples, 128), "holes": (hole_examples, 32)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=REGRESSIONS)
    parser.add_argument("--corpus", type=Path, default=Path(".dev/corpus"))
    args = parser.parse_args()
    torch.manual_seed(0)
    examples, width = REGRESSIONS[args.name]
    features, targets = map(torch.cat, zip(*examples(excerpts(args.corpus)), strict=True))
    save_file(fit(features, targets, width), WEIGHTS / f"{args.name}.safetensors")


if __name__ == "__main__":
    main()
