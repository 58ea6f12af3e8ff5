"""Which gentle filters, if any, a recording went through.

Every pair of a low-pass and a high-pass is weighed by how likely the music before it would be.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from .filters import Array, Butterworth, HighPass, LowPass, OnePole, SincHighPass, gain_db
from .prior import fitted
from .profile import CENTRES, CODEC_HERTZ, MIDDLE_BANDS, Profile

TREBLE_CORNERS = 500 * 2 ** (np.arange(-9, 25) / 6)
BASS_CORNERS = 200 * 2 ** (np.arange(6) / 5)
"""The corners that are tried, in Hz: up to 8000, and those of telephones and radios."""
MOST_POLES, LOWEST_CORNER = 4, 440
"""A steeper filter is a cutoff, and a lower one is a bass line. Both are only tried as rivals."""
POLE_SHARES = {1: 0.15, 2: 0.5, 3: 0.05, 4: 0.15, 6: 0.05, 8: 0.05, 12: 0.05}
"""How common each slope is."""
ANALOGUE_SHARE = 0.25
"""This share of each low-pass's prior goes to its analogue form, and the rest to its digital."""
MILD_HERTZ = 3500
"""Above this corner a filter may well be the mixer's choice, so its share falls as the cube."""
SINC_WIDTHS = (25, 60, 100, 150)
"""In Hz. SoX's default is 20 for a file at 8 kHz, and 150 at 44.1 kHz."""
TELEPHONE_HERTZ = 6000
"""A band that ends under this may be a telephone's, and is too narrow to show a gentle low-pass."""
LEAST_EVIDENCE, LEAST_BASS_EVIDENCE = 2.0, 4.0
"""The least log Bayes factors that count. Much music has little bass, so the second is higher."""
PLAIN_EVIDENCE = 10.0
"""This one is beyond doubt. Undoing a filter that is not there does great harm, so it is required
wherever something else could explain the spectrum."""
DARK_HERTZ, BRIGHT_HERTZ = 600, 4200
"""The quiet passages of intact music have been taken for filters with corners outside these."""
NOTE_GROUPS, DEEP_BANDS = slice(2, 4), slice(0, 2)
"""Tonality is judged from 1 to 3 kHz, and the deep bass under 72 Hz."""
SOLO_TONALITY, SOLO_BASS_DB = (0.43, 0.55), (4, 9)
"""Music comes to count as a solo over this range of tonality, and ceases to over this range of
deep bass above the middle."""
MOST_SOLO, SOLO_DOUBT = 0.5, 4.0
"""Past the first, no filter is found. Towards it, evidence is discounted by up to the second."""
EXCESS_COST = 1.5
"""A band that comes back too loud counts so many times worse than one that stays too quiet."""
DEEPEST_LOSS_DB = 50
"""Filters are not told apart by what they do further down."""


class Filters(NamedTuple):
    """What was found, and the log Bayes factor for it."""

    low_pass: LowPass | None = None
    high_pass: HighPass | None = None
    evidence: float = 0.0
    is_dark_solo: bool = False
    """Whether a low-pass would have been found, but for the kind of music."""


def find_filters(profile: Profile, rate: int) -> Filters:
    """Find the gentle filters. A high-pass counts only if treble is cut too, as in a telephone."""
    if np.isnan(profile.levels[MIDDLE_BANDS]).any():
        return Filters()
    lows, low_shares = _low_passes(rate)
    is_narrow = profile.end < TELEPHONE_HERTZ and (profile.has_cliff or rate < 2 * TELEPHONE_HERTZ)
    highs, high_shares = _high_passes(is_narrow)
    treble, bass = (np.array([gain_db(f, CENTRES) for f in [None, *own]]) for own in (lows, highs))
    pairs = (treble[:, None] + bass).reshape(-1, len(CENTRES))
    fits = fitted().log_likelihood(profile.features, pairs).reshape(len(treble), len(bass))
    fits += np.log([1, *low_shares])[:, None] + np.log([1, *high_shares])

    by_low, by_high = logsumexp(fits, axis=1), logsumexp(fits, axis=0)
    for_low, for_high = (float(logsumexp(x[1:]) - x[0]) for x in (by_low, by_high))
    solo = _solo(profile)
    if solo > MOST_SOLO:
        return Filters(is_dark_solo=for_low > LEAST_EVIDENCE)
    for_low, for_high = (
        evidence - SOLO_DOUBT * (solo / MOST_SOLO) ** 2 for evidence in (for_low, for_high)
    )
    is_seen = np.isfinite(profile.levels)
    low = lows[_safest(by_low[1:], treble[1:, is_seen])]
    high = highs[_safest(by_high[1:], bass[1:, is_seen])]
    is_thin = for_high > LEAST_BASS_EVIDENCE
    if is_narrow:
        return Filters(None, high, for_high) if is_thin else Filters()
    if low.poles > MOST_POLES or low.corner < LOWEST_CORNER:
        return Filters()
    if _has_rival(low, profile) and for_low < PLAIN_EVIDENCE:
        return Filters()
    if is_thin and for_low > 0:
        return Filters(low, high, for_low + for_high)
    return Filters(low, None, for_low) if for_low > LEAST_EVIDENCE else Filters()


def _has_rival(low_pass: LowPass, profile: Profile) -> bool:
    """Whether quiet, dark music or a starved codec would look much like this filter."""
    is_starved = profile.has_cliff and profile.end < CODEC_HERTZ
    return is_starved or not DARK_HERTZ < low_pass.corner < BRIGHT_HERTZ


def _solo(profile: Profile) -> float:
    """From 0 to 1, how far the music is all held notes with no deep bass.

    A piano or a few strings are like that, and are dark and thin by nature. The training music has
    too little of their kind, so their own darkness would be taken for a filter's.
    """
    tonality = np.nanmean(seen) if np.isfinite(seen := profile.tonality[NOTE_GROUPS]).any() else 1
    deep = np.nan_to_num(profile.levels[DEEP_BANDS], nan=-np.inf).max()
    bass = deep - profile.levels[MIDDLE_BANDS].mean()
    return float(np.interp(tonality, SOLO_TONALITY, (0, 1)) * np.interp(bass, SOLO_BASS_DB, (1, 0)))


def _low_passes(rate: int) -> tuple[list[LowPass], Array]:
    """The candidates, and their shares of the prior."""
    shares: dict[LowPass, float] = {}
    for corner in TREBLE_CORNERS[rate / 4 > TREBLE_CORNERS].tolist():
        for poles, usual in POLE_SHARES.items():
            share = usual * min(1, MILD_HERTZ / corner) ** 3
            digital = OnePole(corner, rate) if poles == 1 else Butterworth(corner, poles, rate)
            shares[digital] = share * (1 - ANALOGUE_SHARE)
            shares[Butterworth(corner, poles)] = share * ANALOGUE_SHARE
    return list(shares), np.array(list(shares.values())) / math.fsum(shares.values())


def _high_passes(is_narrow: bool) -> tuple[list[HighPass], Array]:
    """The candidates and their shares. A sinc that cut the treble probably cut the bass too."""
    shares: dict[HighPass, float] = {}
    for corner in BASS_CORNERS.tolist():
        for poles in (2, 4, 8):
            shares[Butterworth(corner, poles, is_high_pass=True)] = POLE_SHARES[poles]
        for width in SINC_WIDTHS:
            shares[SincHighPass(corner, width)] = POLE_SHARES[2 if is_narrow else 8]
    return list(shares), np.array(list(shares.values())) / math.fsum(shares.values())


def _safest(log_posterior: Array, gains: Array) -> int:
    """The row of `gains`, in dB, whose inverse leaves the least error that is to be expected."""
    gains = gains.clip(min=-DEEPEST_LOSS_DB)
    # The cost of an excess e is max(c·e, −e), which is ((c + 1)·|e| + (c − 1)·e) / 2.
    posterior, sums = softmax(log_posterior), gains.sum(1)
    distance, excess = cdist(gains, gains, "cityblock") @ posterior, sums @ posterior - sums
    return int(((EXCESS_COST + 1) * distance + (EXCESS_COST - 1) * excess).argmin())
