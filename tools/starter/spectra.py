"""Fit the prior of music's spectra, against which a gentle filter is found.

python -m tools.starter.spectra FOLDER, where FOLDER keeps the downloads.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

from geodesic_guidance.audio.damage.bandwidth.slope.filters import Array
from geodesic_guidance.audio.damage.bandwidth.slope.prior import FILE, Prior
from geodesic_guidance.audio.damage.bandwidth.slope.profile import CENTRES, MIDDLE_BANDS, profile
from geodesic_guidance.audio.recording import Recording

from .excerpts import RATE, excerpts

STARTER_EXCERPTS = 1200
"""The starter's music comes first. The coarsely coded music after it is left out."""
SAMPLES, KINDS, ROUNDS = 3000, 2, 20
MIXED_SHARE, JOINED_SHARE = 0.4, 0.4
"""So many samples have another track mixed in, and so many go on with the next excerpt."""
SPEEDS = (0.9, 1.0, 1.12, 1.25)
BRIGHTER_DB, BRIGHTER_HERTZ = 6, (1000, 6000)
"""Game music is darker than records are, so it is brightened by up to this, over that range."""
ROLL_OFF_DB, ROLL_OFF_HERTZ = 3, (8000, 13_000)
"""Microphones and mixers dull the very top, by this much on average."""
POOLED_SAMPLES = 200
"""Each kind's covariance leans on that of all kinds as if on so many samples."""


def measured(music: Tensor, random: np.random.Generator) -> Iterator[Array]:
    """The features of excerpts that are mixed, joined and sped up at random."""
    for _ in range(SAMPLES):
        count = 1 + (random.random() < JOINED_SHARE)
        own, other = (music[i : i + count] for i in random.integers(len(music) - 1, size=2))
        gain = (random.random() < MIXED_SHARE) * 10 ** random.uniform(-0.7, 0)
        rate = round(RATE * random.choice(SPEEDS))
        found = profile(Recording((own + gain * other).reshape(1, -1), rate))
        if found and np.isfinite(middle := found.features[MIDDLE_BANDS].mean()):
            yield found.features - middle * (np.arange(len(found.features)) < len(CENTRES))


def completed(rows: Array, random: np.random.Generator) -> Array:
    """Draw what the floor or a cliff hid, each feature from its regression on those before it."""
    rows = rows.copy()
    for column, values in enumerate(rows.T):
        known = np.isfinite(values)
        before = np.column_stack([rows[:, :column], np.ones(len(rows))])
        guess = before @ np.linalg.lstsq(before[known], values[known])[0]
        spread = (values - guess)[known].std()
        values[~known] = random.normal(guess[~known], spread)
    return rows


def coloured(rows: Array, random: np.random.Generator) -> Array:
    """Give each row a colour of its own."""
    brighter, duller = (
        np.interp(np.log(CENTRES), np.log(ends), (0, 1))
        for ends in (BRIGHTER_HERTZ, ROLL_OFF_HERTZ)
    )
    gains = np.outer(random.uniform(0, BRIGHTER_DB, len(rows)), brighter)
    gains -= np.outer(random.exponential(ROLL_OFF_DB, len(rows)), duller**2)
    return rows + np.pad(gains, ((0, 0), (0, rows.shape[1] - len(CENTRES))))


def mixture(rows: Array, random: np.random.Generator) -> Prior:
    """Expectation maximisation of a Gaussian mixture."""
    shares = random.dirichlet(np.ones(KINDS), len(rows)).T
    jitter = 1e-2 * np.diag(rows.var(0).clip(max=100))
    for _ in range(ROUNDS):
        counts = shares.sum(1)
        means = shares @ rows / counts[:, None]
        offsets = rows - means[:, None]
        scatter = (offsets * shares[..., None]).transpose(0, 2, 1) @ offsets
        pooled = POOLED_SAMPLES * scatter.sum(0) / len(rows)
        covariances = (scatter + pooled) / (counts + POOLED_SAMPLES)[:, None, None] + jitter
        kinds = zip(means, covariances, strict=True)
        fits = np.array([stats.multivariate_normal(*kind).logpdf(rows) for kind in kinds])
        shares = special.softmax(fits + np.log(counts)[:, None], axis=0)
    return Prior(counts / len(rows), means, covariances)


def fit(rows: Array) -> None:
    random = np.random.default_rng(0)
    prior = mixture(coloured(completed(rows, random), random), random)
    np.savez_compressed(FILE, **{k: v.astype(np.float32) for k, v in prior._asdict().items()})


if __name__ == "__main__":
    torch.set_num_threads(1)
    music = excerpts(Path(sys.argv[1]))[:STARTER_EXCERPTS]
    fit(np.array(list(measured(music, np.random.default_rng(0)))))
