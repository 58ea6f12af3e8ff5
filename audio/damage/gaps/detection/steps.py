"""Finding dips: a step down in gain and a like step up, through which the same sound goes on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from ....dsp.basics import filtered, peak_edges, tukey
from ....recording import Recording
from ..dips import Dip
from .breaks import ORDER, Array, Indices, Samples, predictors
from .silences import block_size

SIDE_MS, GUARD_MS, LEAST_STEP_DB = 12, 4, 9
"""A step is examined if levels over the first time, from the second away, differ so much."""
SHORTEST_MS, LONGEST_MS = 15, 1500
"""A shorter dip has no level to measure, and a longer one is a quiet passage."""
SHALLOWEST_DB, DEEPEST_DB = 11, 36
"""Music itself makes shallower steps. A deeper dip has sunk into the noise, and is a dropout."""
MISMATCH_DB = 8
"""The two steps of a dip may seem to differ by this much, since the music moves as well."""
SLOPES_MS = (0, 1, 2, 3, 5, 7, 10, 14)
"""The lengths that a step's slope may have. A slower change is taken for the music's own."""
REACH_MS, FIT_MS = 10, 20
"""A step's middle lies within the first time of where it was seen, and is fitted over the next."""
ROUGH_HOP, DEPTHS_TRIED_DB = 8, np.arange(-6, 6.1, 0.5)
"""A first search counts in steps of so many samples. The last tries these changes of depth."""
WHITENING_FLOOR = 1e-4
"""Bands under this share of the power are not heeded: inside a dip, they hold only noise."""
BANDS_HZ = (0, 170, 340, 600, 1000, 1600, 2500, 4000, 6300, 10_000)
LOUD_DB, MOST_SPREAD_DB, MOST_SLOPED_SPREAD_DB = 35, 8, 5
"""The bands within the first figure of the loudest step alike, to a mean error of the second.
A slope is weaker evidence than a jump between two samples, and must meet the third."""
MOST_FALLS, HABIT_DB, HABIT_MS = 4, 13, 1500
"""Music that falls more often, so far and within this time to each side, is staccato or gated."""
RISES_TRIED = 12
"""A fall is paired with the first that fits of so many rises after it."""
SLOPE_MISMATCH_MS = 5
"""A dip's rise may take so much longer than its fall."""
SHALLOWEST_DIP_DB = 15
"""The two steps must average this. Tones that beat make shallower dips."""
AUDIBLE_DB = 50
"""Further than this under the loudest moment, a codec's own bands come and go."""
OVERSHOOT_DB = 6
"""A dip that would peak so far over its surroundings has been given the wrong end."""


class Step(NamedTuple):
    """A change of gain, as it is met on the way into a dip."""

    outer: int
    """The sample at which the slope leaves the full level."""
    slope: int
    """Its length in samples, which is 0 for a jump."""
    depth: float
    spread: float
    """How far the loud bands depart from `depth` on average. Both are in dB."""


def find_dips(audio: Recording, powers: Samples) -> list[Dip]:
    """Return the dips of all channels at once, and of single ones. `powers` are `low_powers`."""
    rows, block = audio.samples.numpy(), block_size(audio)
    faintest = float(powers.max()) * 10 ** (-AUDIBLE_DB / 10)
    steps = np.stack([_steps(row, faintest) for row in powers])
    is_sounding = powers.max(1) > faintest
    dips = _dips(rows, steps[is_sounding], block) if is_sounding.any() else []
    shared = list(dips)
    for channel in range(len(rows)) if is_sounding.sum() > 1 else ():
        for dip in _dips(rows[channel : channel + 1], steps[channel : channel + 1], block):
            if not any(dip.overlaps(other) for other in shared):
                dips.append(dip._replace(channels=(channel,)))
    return sorted(dips, key=lambda dip: dip.start)


def _steps(power: Samples, faintest: float) -> Samples:
    """Measure, at each block, by how many dB the level falls, if it is over `faintest` at all."""
    away = GUARD_MS + SIDE_MS // 2
    levels = 10 * np.log10(ndimage.uniform_filter1d(power, SIDE_MS).clip(min=1e-12))
    before, after = levels[: -2 * away], levels[2 * away :]
    is_audible = 10 ** (np.maximum(before, after) / 10) > faintest
    return np.pad((before - after) * is_audible, away)


def _peaks(steps: Samples) -> Indices:
    """Return the middle of each stretch in which the level steps far enough."""
    edges = peak_edges(steps.astype(float), LEAST_STEP_DB, SIDE_MS, drop=0.3)
    return np.asarray(edges[edges[:, 1] - edges[:, 0] >= 1].mean(1)).round().astype(np.intp)


def _dips(rows: Samples, steps: Samples, block: int) -> list[Dip]:
    falls, rises, dips = _peaks(steps.min(0)), _peaks(-steps.max(0)), list[Dip]()
    deep = falls[steps.min(0)[falls] > HABIT_DB]
    habits = np.diff(np.searchsorted(deep, falls[:, None] + [-HABIT_MS, HABIT_MS]))[:, 0]
    for at in falls[habits <= MOST_FALLS].tolist():
        later = rises[slice(*np.searchsorted(rises, [at + SHORTEST_MS, at + LONGEST_MS]))]
        if not len(later) or (dips and at * block < dips[-1].stop):
            continue
        room = int(later[0] - at) * block
        if not (fall := _step(rows, at * block, room, block)):
            continue
        for end in later[:RISES_TRIED].tolist():
            rise = _step(rows[:, ::-1], rows.shape[1] - end * block, (end - at) * block, block)
            if rise and abs(rise.depth - fall.depth) <= MISMATCH_DB:
                depth = round((fall.depth + rise.depth) / 2, 1)
                dip = Dip(fall.outer, rows.shape[1] - rise.outer, depth, fall.slope, rise.slope)
                # An attack inside a dip is a step up too, but never one from sample to sample.
                if rise.slope <= fall.slope + SLOPE_MISMATCH_MS * block and _fits_in(
                    rows, dip, block
                ):
                    dips.append(dip)
                    break
    return dips


def _fits_in(rows: Samples, dip: Dip, block: int) -> bool:
    """Whether the dip is plain, and no louder than its surroundings once it is undone."""
    inside = rows[:, dip.start + dip.fall : dip.stop - dip.rise]
    if dip.depth < SHALLOWEST_DIP_DB or inside.shape[1] < SHORTEST_MS * block // 2:
        return False
    around = rows[:, max(0, dip.start - LONGEST_MS * block) : dip.stop + LONGEST_MS * block]
    return bool(np.ptp(inside) * 10 ** ((dip.depth - OVERSHOOT_DB) / 20) <= np.ptp(around))


def _step(rows: Samples, at: int, room: int, block: int) -> Step | None:
    """Fit the step down near sample `at`, after which the level stays low for `room` samples."""
    guard = min(REACH_MS * block // 2, room // 4)
    side = min(FIT_MS * block, room - 2 * guard)
    half = guard + side
    if not half <= at <= rows.shape[1] - half:
        return None
    part = rows[:, at - half : at + half].astype(np.float64)
    outside, inside = part[:, :side], part[:, -side:]
    depth, spread = _likeness(outside, inside, block)
    if spread > MOST_SPREAD_DB or not LEAST_STEP_DB <= depth <= DEEPEST_DB:
        return None
    both = np.hstack([outside, inside * 10 ** (depth / 20)])
    [whitener] = predictors(both.reshape(1, -1), WHITENING_FLOOR)
    middle, slope, depth = _likeliest(part, whitener, depth, block)
    if slope and (slope == SLOPES_MS[-1] * block or spread > MOST_SLOPED_SPREAD_DB):
        return None
    if not SHALLOWEST_DB <= depth <= DEEPEST_DB:
        return None
    return Step(at - half + middle - slope // 2, slope, depth, spread)


def _likeliest(part: Array, whitener: Array, depth: float, block: int) -> tuple[int, int, float]:
    """Return the middle, slope and depth of the step near the centre of (channels, length)."""
    half, stride = part.shape[1] // 2, block // 4
    reach = min(REACH_MS * block, half // 2)
    middles = np.arange(half - reach, half + reach, stride)
    slopes = np.array([ms * block for ms in SLOPES_MS if ms * block <= half])

    def best(*axes: ArrayLike) -> tuple[float, int, int, float]:
        grid = [axis.ravel() for axis in np.meshgrid(*axes)]
        costs = _costs(part, whitener, *grid)
        cost, middle, slope, depth = (values[costs.argmin()] for values in (costs, *grid))
        return float(cost), int(middle), int(slope), float(depth)

    # A jump must be placed to the sample, so it is searched for apart from the slopes.
    options = []
    for middle, slope in {
        _roughly(part, whitener, middles, s, depth) for s in (slopes[:1], slopes)
    }:
        near = np.arange(-block, block + 1, stride if slope else 1)
        _, exact, *_ = best(middle + near, slope, depth)
        options.append(best(exact, slope, depth + DEPTHS_TRIED_DB))
    return min(options)[1:]


def _likeness(outside: Array, inside: Array, block: int) -> tuple[float, float]:
    """Return how far the loud bands fall, and their mean departure from that, both in dB."""
    size = outside.shape[1]
    spectra = np.abs(fft.rfft(np.stack([outside, inside]) * tukey(size))) ** 2
    firsts = np.unique(np.array(BANDS_HZ) * size // (1000 * block))
    bands = np.add.reduceat(spectra.sum(1), firsts[firsts < size // 2], axis=1)
    before, after = 10 * np.log10(bands + 1e-20)
    falls = (before - after)[before > before.max() - LOUD_DB]
    depth = float(np.median(falls))
    return depth, float(np.abs(falls - depth).mean())


def _gains(length: int, middles: np.ndarray, slopes: np.ndarray, depths: np.ndarray) -> Array:
    outer = (middles - slopes // 2)[:, None]
    shares = ((np.arange(length) - outer + 1) / (slopes[:, None] + 1)).clip(0, 1)
    return np.asarray(1 - shares * (1 - 10 ** (-depths[:, None] / 20)))


def _costs(part: Array, whitener: Array, *steps: np.ndarray) -> Array:
    """Minus the log likelihood of each step, if the audio without it is autoregressive."""
    gains = _gains(part.shape[1], *steps)
    errors = filtered(whitener, part / gains[:, None])[..., ORDER:]
    return np.asarray(
        np.log(np.mean(errors**2, axis=(1, 2))) / 2 + np.log(gains[:, ORDER:]).mean(1)
    )


def _roughly(
    part: Array, whitener: Array, middles: np.ndarray, slopes: np.ndarray, depth: float
) -> tuple[int, int]:
    """As `_costs`, with the gain undone after the whitening, so that one filtering serves all."""
    power = (filtered(whitener, part) ** 2).mean(0)
    power[:ORDER] = power[ORDER : 2 * ORDER]
    middles, slopes = (axis.ravel() for axis in np.meshgrid(middles, slopes))
    power = power[: len(power) // ROUGH_HOP * ROUGH_HOP].reshape(-1, ROUGH_HOP).mean(1)
    gains = _gains(
        len(power), middles // ROUGH_HOP, slopes // ROUGH_HOP, np.full(len(slopes), depth)
    )
    index = (np.log((power / gains**2).mean(1)) / 2 + np.log(gains).mean(1)).argmin()
    return int(middles[index]), int(slopes[index])
