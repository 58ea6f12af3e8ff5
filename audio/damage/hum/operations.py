"""Finding a recording's hum, and giving a clean one hum."""

import numpy as np

from ....core.errors import GeodesicError
from ....core.findings import Finding, absent, confidence
from ...recording import Recording
from .baseband import LockIn
from .degradation import Hum
from .search import LEAST_EVIDENCE_DB, Candidate
from .tone import Tone

MAINS_HERTZ = (50.0, 60.0)
SHORTEST_SECONDS = 2.0
"""In less audio than this, hum cannot be told from a note."""
LONGEST_NOTE_SECONDS, LASTING_SHARE = 30.0, 0.5
"""A tone may be a note, unless it lasts this long or, with harmonics, this share of the audio."""
PLAIN_EVIDENCE_DB = 60.0
"""Nothing but hum gives a series of lines so much evidence."""

MADE_HARMONICS = 12
MADE_PERIOD_SECONDS, MADE_STEP_SECONDS = 17.0, 0.04
"""Made hum wanders as a sine of this period, which is drawn with knots this far apart."""


def find(audio: Recording, mains: float | None = None) -> Finding[Hum]:
    """Where `mains` is typed, one steady harmonic is enough. Its drift is still tracked."""
    if audio.seconds < SHORTEST_SECONDS:
        return absent(f"No hum found, since that takes at least {SHORTEST_SECONDS:g} s of audio.")
    lock_in, fundamentals = LockIn(audio), [mains] if mains else MAINS_HERTZ
    candidates = (Candidate.near(hertz, lock_in) for hertz in fundamentals)
    best = max(candidates, key=Candidate.merit)
    series = best.series()
    allowed = best.heard() if mains else series | best.lone()
    hum = allowed.any() and Hum.of(best.polished(lock_in, allowed), audio.rate, audio.length)
    if not hum or not hum.spans:
        return absent(f"No hum found near {mains:g} Hz." if mains else "No hum found.")
    is_throughout = series.any() and hum.seconds >= LASTING_SHARE * audio.seconds
    may_be_note = not (mains or is_throughout or hum.seconds >= LONGEST_NOTE_SECONDS)
    sure = confidence(float(best.evidence().max()), LEAST_EVIDENCE_DB, PLAIN_EVIDENCE_DB)
    return Finding(hum, "Found:", sure, may_be_meant=may_be_note)


def add(clean: Recording, seed: int, mains: float, hum_snr: float, drift: float) -> Hum:
    """Harmonics of random phase, whose amplitudes fall roughly as the inverse of their order."""
    if not clean.peak:
        raise GeodesicError("The audio is silent, so hum has no level to lie under. Bring music.")
    random, orders = np.random.default_rng(seed), np.arange(1, MADE_HARMONICS + 1)
    shape = random.uniform(0.3, 1, len(orders)) / orders
    shape = shape * np.exp(2j * np.pi * random.random(len(orders))) / np.linalg.norm(shape)
    peak = np.sqrt(2 * clean.samples.square().mean().item()) * 10 ** (-hum_snr / 20)
    amplitudes = np.broadcast_to(peak * shape[:, None], (len(clean.samples), len(orders), 2))

    times = np.linspace(0, clean.seconds, 2 + int(clean.seconds / MADE_STEP_SECONDS))
    speed = 2 * np.pi / MADE_PERIOD_SECONDS
    cycles = mains * times + drift / speed * (1 - np.cos(speed * times))
    return Hum.of(Tone(times, cycles, np.ones_like(times), amplitudes), clean.rate, clean.length)
