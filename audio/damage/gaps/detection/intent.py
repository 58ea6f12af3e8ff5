"""Telling a dropout from a silence that is meant, by the beat and by the rest of the song."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy
from scipy import ndimage
from torch.nn.functional import avg_pool1d

from .....core.windows import Span
from ....dsp.spectra import TINY, Stft
from ....recording import Recording
from .breaks import Array, Samples
from .silences import block_size

SHORTEST_PAUSE_SECONDS = 0.2
"""A shorter silence is neither the pause between two tracks nor a whole beat."""
SIDE_SECONDS, FRAME_SECONDS = (2, 30), 0.093
"""The music on the two sides is compared over a time within these limits, in frames so long."""
BANDS_HZ, FLOOR = np.geomspace(45, 16_000, 28), 1e-7
"""A frame is described by its mid and side levels in these bands, to that share of the mean."""
APART_FRAMES, NEAREST_PERCENT = 8, 5
"""Within a side, a frame's match lies at least so far from it. Across, these best matches count."""
STRANGE_RATIO, STRANGE_DB = 1.2, 5
"""Two sides are different music if even those are so much worse than the usual match within a side,
and this far off. It holds for 95% of pairs of tracks, and for 4% of the places inside a song."""
ONSET_MS, TIMING_MS, LEAST_ONSET_DB = 10, 4, 5
"""A beat is a rise between two spans of the first time, within the second of its place."""
BEATS, BEATS_IN_A_STOP = 4, (1, 2, 3, 4)
"""So many beats are looked for on each side of a stop, which lasts one of these counts."""
LEAD_SECONDS, SEARCH_SECONDS, SEARCH_RATE = 0.25, 60, 11_025
"""What leads into a silence is looked for up to so far to each side, at about this rate."""
LEAST_CORRELATION, SILENT_SHARE = 0.9, 0.01
"""A passage that matches so well is a repeat. It stops too if this share of its power is left."""
SHORTEST_REST_MS, ALIKE_MS, MOST_ASKED = 20, 3, 5
"""Silences whose lengths are so alike are judged together, from at most so many of them."""


def parts_two_tracks(audio: Recording, silence: Span) -> bool:
    """Whether nothing that is heard after the silence is like anything before it."""
    (start, stop), (shortest, longest) = silence, (s * audio.rate for s in SIDE_SECONDS)
    if (
        stop - start < SHORTEST_PAUSE_SECONDS * audio.rate
        or min(start, audio.length - stop) < shortest
    ):
        return False
    sides = [_timbres(audio, max(0, start - longest), start), _timbres(audio, stop, stop + longest)]
    across, usual = (
        scipy.spatial.distance.cdist(*sides),
        np.mean([_usual_distance(side) for side in sides]),
    )
    nearest = np.percentile(np.append(across.min(0), across.min(1)), NEAREST_PERCENT)
    return bool(nearest > max(STRANGE_RATIO * usual, STRANGE_DB))


def _timbres(audio: Recording, start: int, stop: int) -> Array:
    """Return (frames, features), scaled so that a distance is a root mean square in dB."""
    stft, part = (
        Stft.at(audio.rate, FRAME_SECONDS, FRAME_SECONDS),
        audio.samples[:, start:stop].float(),
    )
    mid = part.mean(0, keepdim=True)
    spectra = [stft(x)[0, :, 1:-1] for x in ([mid, part[:1] - mid] if len(part) > 1 else [mid])]
    firsts = np.unique(np.searchsorted(stft.hertz.numpy(), BANDS_HZ[audio.rate / 2 > BANDS_HZ]))
    bands = np.vstack([np.add.reduceat(s.abs().square().numpy(), firsts) for s in spectra])
    return np.asarray(10 * np.log10(bands + FLOOR * bands.mean() + TINY).T / np.sqrt(len(bands)))


def _usual_distance(frames: Array) -> float:
    index = np.arange(len(frames))
    is_apart = np.abs(index[:, None] - index) >= APART_FRAMES
    return float(
        np.median(
            scipy.spatial.distance.cdist(frames, frames).min(1, where=is_apart, initial=np.inf)
        )
    )


def keeps_the_beat(audio: Recording, powers: Samples, silence: Span) -> bool:
    """Whether the silence begins on a beat and lasts whole beats. `powers` are `low_powers`."""
    start, stop = (edge / block_size(audio) for edge in silence)
    reach = round(BEATS * (stop - start)) + 2 * ONSET_MS
    first = max(0, round(start) - reach)
    power = powers[:, first : round(stop) + reach].mean(0)
    levels = 10 * np.log10(ndimage.uniform_filter1d(power, ONSET_MS).clip(min=TINY))
    rises = np.pad(levels[ONSET_MS:] - levels[:-ONSET_MS], ONSET_MS // 2)
    onsets, counts = ndimage.maximum_filter1d(rises, 2 * TIMING_MS + 1), np.arange(1, BEATS + 1)
    for beat in (stop - start) / np.array(BEATS_IN_A_STOP):
        places = np.stack([start - counts * beat, stop + counts * beat]).round().astype(int) - first
        is_steady = np.median(onsets.take(places, mode="clip"), axis=1).min() >= LEAST_ONSET_DB
        if is_steady and beat >= 1000 * SHORTEST_PAUSE_SECONDS:
            return True
    return False


def recurring(audio: Recording, silences: Sequence[Span]) -> set[Span]:
    """Return the silences that the music makes every time it plays what leads into them."""
    block, meant = block_size(audio), set[Span]()
    rests = sorted((b - a, a, b) for a, b in silences if b - a >= SHORTEST_REST_MS * block)
    cuts = [i + 1 for i, (a, b) in enumerate(pairwise(rests)) if b[0] - a[0] > ALIKE_MS * block]
    for first, last in pairwise([0, *cuts, len(rests)]):
        if len(alike := [rest[1:] for rest in rests[first:last]]) > 1:
            asked = alike[:: -(-len(alike) // MOST_ASKED)]
            if sum(_votes(audio, silence) for silence in asked) > 0:
                meant.update(alike)
    return meant


def _votes(audio: Recording, silence: Span) -> int:
    """Return 1 if its lead-in always stops, −1 if that ever plays on, and 0 if it is unique."""
    hop, reach = max(1, audio.rate // SEARCH_RATE), SEARCH_SECONDS * audio.rate
    first = max(0, silence[0] - reach)
    mono = avg_pool1d(audio.samples[:, first : silence[1] + reach], hop).mean(0).double().numpy()
    start, length = (silence[0] - first) // hop, (silence[1] - silence[0]) // hop
    lead = mono[max(0, start - round(LEAD_SECONDS * audio.rate / hop)) : start]
    energy, ends = np.append(0, np.cumsum(mono**2)), np.arange(len(lead), len(mono) - length)
    before, own = energy[ends] - energy[ends - len(lead)], lead @ lead
    products = scipy.signal.oaconvolve(mono, lead[::-1])[ends - 1]
    is_repeat = (products > LEAST_CORRELATION * np.sqrt(before * own)) & (
        before > SILENT_SHARE * own
    )
    is_repeat &= np.abs(ends - start) > len(lead) // 2
    if not is_repeat.any():
        return 0
    # A tone matches itself a few periods on as well, so only each repeat's best place counts.
    fit = np.where(is_repeat, products / np.sqrt(before * own + TINY), 0)
    places, _ = scipy.signal.find_peaks(fit, distance=max(1, len(lead) // 2))
    after = energy[ends[places] + 3 * length // 4] - energy[ends[places] + length // 4]
    return 1 if (2 * after / length <= SILENT_SHARE * before[places] / len(lead)).all() else -1
