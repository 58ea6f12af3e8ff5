"""Finding runs of equal samples that a faulty buffer left: zeros, or the last value held."""

import numpy as np

from .breaks import FINEST_STEP, Array, Indices, Samples, breaks, runs, step_of, towards_edges

SHORTEST_HELD = 3
"""Fewer samples that equal the one before them are common at the crests of 16-bit audio."""
LEAST_JUMP_STEPS = 3
"""A run that the waveform enters and leaves by fewer steps than this could be rounding."""
LEAST_SURPRISE = 24
"""A run is a fault if music would give it with a chance under e to the minus this."""
TAIL_DEGREES = 4
"""Music's prediction errors are taken to follow Student's t with so many degrees of freedom."""
MOST_COUNTED = 8
"""Beyond this length, a run's flatness adds nothing to the surprise: a rest is as flat."""
LEAST_BREAK = 4
"""A short run of zeros must break off so sharply on both sides. A note may start from zero."""
SURROUNDINGS = 2048
"""So many samples on each side tell a fault from a clipped peak and from a synthesiser's steps."""
MOST_FLAT_SHARE = 0.4
"""Surroundings with more equal neighbours than this are a square wave, or crushed on purpose."""
CREST_SHARE = 0.01
"""A run within this share of its surroundings' range from their top or bottom is clipping."""
LONGEST_CLIPPED = 1024
"""A longer run at a crest is clipping only if its value is reached again nearby."""
NEAR, USUAL_SAMPLES, FADED = 16, 512, 0.02
"""A sound has faded if the first count of samples beside a run has this share of the power of the
second."""
FAINT, FAINT_SHARE = 8 * FINEST_STEP, 0.01
"""It has also faded if those first samples are this small, or this share of the other side's."""
STILL_SHARE = 0.3
"""A waveform that leads into a short run with this share of the slope after it was at rest."""
NOTCH_STEPS = 4
"""A notch is a sample within so many steps of zero, between two beyond that on the same side."""
FEWEST_NOTCHES, NOTCH_EXCESS = 8, 5
"""Zeros are scattered if so many notches, and so many times their share, are at exactly zero."""
MOST_LOPSIDED = 0.4
"""A lost sample's neighbours differ by less than this share of their sum. Where notes start from
zero, they are unrelated."""
LONGEST_SCATTERED, FEWEST_NEAR, SCATTER_SAMPLES = 3, 3, 8192
"""Every run of zeros up to this length is then lost, if so many such notches lie so near it."""


def find_flats(rows: Samples, longest: int) -> Indices:
    """Return (spans, 2): the faults that lie in all of (channels, length) at once."""
    is_zero = np.asarray((rows == 0).all(0))
    held = runs((rows[:, 1:] == rows[:, :-1]).all(0) & ~is_zero[1:]) + 1
    spans = np.concatenate([runs(is_zero), held[np.diff(held)[:, 0] >= SHORTEST_HELD]])
    is_inner = (spans[:, 0] > 1) & (spans[:, 1] < rows.shape[1])
    spans = spans[is_inner & (np.diff(spans)[:, 0] <= longest)]
    if not len(spans):
        return spans
    surprises = np.array([_surprise(row, spans) for row in rows])
    # Channels that differ are as many witnesses, though never quite independent ones.
    differ = np.ptp(rows[:, spans[:, 0] - 1], axis=0) > LEAST_JUMP_STEPS * FINEST_STEP
    best = surprises.max(0)
    is_unlikely = best + differ * (surprises.sum(0) - best) / 2 > LEAST_SURPRISE
    spans, witnesses = spans[is_unlikely], surprises.argmax(0)[is_unlikely]
    faults = [
        _with_first_sample(rows[witness], span)
        for span, witness in zip(spans, witnesses, strict=True)
        if any(not _is_natural(row, span) for row in rows)
    ]
    return np.array(faults, dtype=np.intp).reshape(-1, 2)


def find_scattered(row: Samples) -> Indices:
    """Return (spans, 2): zeros so many that they spoil the prediction which would find each one.

    Music that dips towards zero for one sample lands on the values beside zero just as often.
    """
    zeros, none = runs(row == 0), np.empty((0, 2), dtype=np.intp)
    if len(zeros) < FEWEST_NOTCHES:
        return none
    limit = NOTCH_STEPS * step_of(row)
    small = np.flatnonzero(np.abs(row[1:-1]) <= limit) + 1
    before, after = row[small - 1], row[small + 1]
    notches = small[(before * after > 0) & (np.minimum(np.abs(before), np.abs(after)) > limit)]
    exact = notches[row[notches] == 0]
    by_chance = (len(notches) - len(exact)) / (2 * NOTCH_STEPS)
    if len(exact) < FEWEST_NOTCHES + NOTCH_EXCESS * by_chance:
        return none
    before, after = row[exact - 1], row[exact + 1]
    if np.median(np.abs((before - after) / (before + after))) > MOST_LOPSIDED:
        return none
    typical = exact[:: len(exact) // FEWEST_NOTCHES]
    if np.mean([_is_natural(row, np.array([at, at + 1])) for at in typical]) > 1 / 2:
        return none
    reach = np.searchsorted(exact, zeros + np.array([-SCATTER_SAMPLES, SCATTER_SAMPLES]))
    is_among = np.diff(reach)[:, 0] >= FEWEST_NEAR
    return zeros[is_among & (np.diff(zeros)[:, 0] <= LONGEST_SCATTERED)]


def _surprise(row: Samples, spans: Indices) -> Array:
    """Estimate, for each flat span, minus the logarithm of the chance that music gives it."""
    step, surprise = step_of(row), np.zeros(len(spans))
    jumps = np.abs(np.diff(towards_edges(row, spans, 1, 1))).max((0, 2))
    # A lone zero on the way from one sign to the other is a crossing, however steep.
    is_crossing = (np.diff(spans)[:, 0] == 1) & (row[spans[:, 0] - 1] * row[spans[:, 1]] < 0)
    is_examined = (jumps >= LEAST_JUMP_STEPS * step) & ~is_crossing
    if is_examined.any():
        spans = spans[is_examined]
        (sizes, usual), lengths = breaks(row, spans, step), np.diff(spans)[:, 0]
        is_brief = lengths < SHORTEST_HELD
        # So brief a run is told by its edges alone, with a predictor that it has not spoiled.
        again = is_brief & (sizes.min(0) > LEAST_BREAK / 2)
        sizes[:, again], usual[:, again] = breaks(row, spans[again], step, is_exact=True)
        sizes = np.where(is_brief, sizes.min(0), sizes)
        of_edges = (TAIL_DEGREES + 1) / 2 * np.log1p(sizes**2 / TAIL_DEGREES).sum(0)
        of_flatness = lengths.clip(max=MOST_COUNTED) * np.log((usual.min(0) / step).clip(min=1))
        surprise[is_examined] = (of_edges + of_flatness) * (~is_brief | (sizes[0] > LEAST_BREAK))
    return surprise


def _is_natural(row: Samples, span: Indices) -> bool:
    """Whether a flat span is a clipped peak, one of a waveform's own steps, or a fade's end."""
    sides = towards_edges(row, span[None], SURROUNDINGS)[:, 0]
    slopes, value = np.diff(sides), row[span[0]]
    if max(np.mean(slopes == 0), np.mean(slopes[:, -NEAR:] == 0)) > MOST_FLAT_SHARE:
        return True
    is_crest = min(sides.max() - value, value - sides.min()) <= CREST_SHARE * np.ptp(sides)
    is_lone = span[1] - span[0] > LONGEST_CLIPPED and np.sum(sides == value) <= 1
    if is_crest and not is_lone:
        return True
    peaks = np.abs(sides[:, -NEAR:]).max(1)
    if value == 0 and peaks.min() <= max(FAINT, FAINT_SHARE * peaks.max()):
        return True
    # A waveform may come to rest by itself just as a note is struck.
    before, after = np.transpose([np.abs(slopes[:, -n:]).mean(1) for n in (NEAR, USUAL_SAMPLES)])
    if span[1] - span[0] <= NEAR and (before <= STILL_SHARE * after).all():
        return True
    # A low note that crosses zero is steep there, and one that is level is far from zero.
    powers = ((sides[:, -USUAL_SAMPLES:] - value) ** 2, slopes[:, -USUAL_SAMPLES:] ** 2)
    has_faded = [power[:, -NEAR:].mean(1) <= FADED * power.mean(1) for power in powers]
    return bool(np.all(has_faded, axis=0).any())


def _with_first_sample(row: Samples, span: Indices) -> Indices:
    """A run's first value is the music's own, unless the waveform jumps to it, as to an offset."""
    wider = span - np.array([1, 0])
    if row[wider[0]] != row[span[0]]:
        return span
    [jump], _ = breaks(row, wider[:1, None] + np.array([0, 1]), FINEST_STEP).size
    return wider if jump > LEAST_BREAK else span
