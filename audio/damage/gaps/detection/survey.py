"""All that has dropped out of a recording, and what only may have."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .....core.findings import CERTAIN, confidence
from .....core.windows import Span
from ....degradation import Region
from ....recording import Recording
from ....times import clock
from ..dips import Dip
from ..regions import simplest
from ..specks import is_speck
from .breaks import Samples
from .channels import depth_in_channels, find_channel_dropouts, own_channels
from .fades import cliff
from .glitches import find_glitches
from .hiss import find_hissing
from .intent import keeps_the_beat, parts_two_tracks, recurring
from .silences import DEPTH_DB, SHORTEST_MS, block_size, find_dropouts, low_powers
from .steps import SHALLOWEST_DIP_DB, find_dips

GLITCH_SECONDS = 0.012
"""What is lost for less than this is a glitch: a buffer of 512 samples, or less."""
FADE_DB, CUT_DB, PLAIN_CUT_DB = 10, 12, 27
"""The `cliff` of a fade of 10 ms is under the first. That of a cut is over the second even after
MP3, and over the third without. In between lie the short fades with which an editor hides a cut."""
FEWEST_RESTS, ALIKE_SHARE = 2, 0.15
"""So many faded silences, of its length to within this share, make an unclear one a rest too."""
PLAIN_DEPTH_DB, PLAIN_DIP_DB = 60, 18
"""No music falls this far at once by itself, nor this far in all bands and back."""
MOST_DOUBTS = 20
"""A report names at most so many, and counts the rest."""
_RECURS = "the music breaks off there each time that it comes round"


class Survey(NamedTuple):
    """A recording's gaps and dips, with sentences on the breaks that are left alone."""

    lost: tuple[Region, ...]
    dips: tuple[Dip, ...]
    doubts: tuple[str, ...]
    confidence: float
    """That of the least plain of the dropouts and dips."""
    suspects: list[Region]
    """What `all_dropouts` gives once the `dips` are undone."""


def survey(audio: Recording) -> Survey:
    """Find the dropouts, glitches and dips. What the music may have meant is left out."""
    powers = low_powers(audio)
    glitches, silences, hissing, dips = _suspects(audio, powers)
    cliffs = {
        region: cliff(own_channels(audio, region), region[:2], in_hiss=region in hissing)
        for region in silences
    }
    cuts = _cuts(cliffs)
    rests = recurring(audio, [cut[:2] for cut in cuts] + [dip[:2] for dip in dips])
    reasons = {r: _reason(audio, powers, r[:2], cliffs[r], rests) for r in cuts}
    reasons |= {dip.region(): _RECURS for dip in dips if dip[:2] in rests}
    dropouts = [region for region in cuts if not reasons[region]]
    suspects = _avoided(glitches, silences, (dip for dip in dips if dip[:2] in rests))
    dips = [dip for dip in dips if dip[:2] not in rests]
    plainness = [
        *(_plainness(audio, region) for region in dropouts),
        *(confidence(dip.depth, SHALLOWEST_DIP_DB, PLAIN_DIP_DB) for dip in dips),
    ]
    doubts = _doubts({region: why for region, why in reasons.items() if why}, audio.rate)
    lost = simplest([*glitches, *dropouts])
    return Survey(lost, tuple(dips), tuple(doubts), min(plainness, default=CERTAIN), suspects)


def all_dropouts(audio: Recording) -> list[Region]:
    """Return all that a fill should not borrow from, meant or not. Specks do not matter."""
    glitches, silences, _, dips = _suspects(audio, low_powers(audio))
    return _avoided(glitches, silences, dips)


def _avoided(
    glitches: Iterable[Region], silences: Iterable[Region], dips: Iterable[Dip]
) -> list[Region]:
    regions = *glitches, *silences, *(dip.region() for dip in dips)
    return [region for region in regions if not is_speck(region)]


def is_glitch(region: Region, rate: int) -> bool:
    return region.stop - region.start < GLITCH_SECONDS * rate


def _suspects(
    audio: Recording, powers: Samples
) -> tuple[list[Region], tuple[Region, ...], set[Region], list[Dip]]:
    """Return the plain glitches, the silences, those of them that hiss, and the dips."""
    quiet, glitches, flats = find_dropouts(audio), [], []
    for region in find_glitches(audio):
        if region.stop - region.start < SHORTEST_MS * block_size(audio):
            glitches.append(region)
            continue
        inside = own_channels(audio, region).samples[:, region.start : region.stop]
        if inside.diff().any():
            glitches.append(region)
        elif inside.any() or is_glitch(region, audio.rate):  # Longer zeros are judged by level.
            flats.append(region)
    plain = simplest([*flats, *(Region(*span) for span in quiet)])
    hissing = {Region(*span) for span in find_hissing(audio, powers) if not _meets(span, plain)}
    everywhere = sorted(region[:2] for region in (*plain, *hissing) if not region.channels)
    silences = simplest([*plain, *hissing, *find_channel_dropouts(audio, everywhere)])
    dips = [dip for dip in find_dips(audio, powers) if not _meets(dip[:2], silences)]
    return glitches, silences, hissing, dips


def _cuts(cliffs: dict[Region, float]) -> list[Region]:
    """Leave out the fades, and any unclear edge among fades as long: a staccato's rests."""
    lengths = np.array([region.stop - region.start for region in cliffs])
    is_fade = np.array([height < CUT_DB for height in cliffs.values()])
    cuts = []
    for (region, height), length in zip(cliffs.items(), lengths, strict=True):
        alike = np.abs(lengths - length) <= ALIKE_SHARE * length
        if height >= PLAIN_CUT_DB or (height >= FADE_DB and is_fade[alike].sum() < FEWEST_RESTS):
            cuts.append(region)
    return cuts


def _meets(span: Span, regions: Iterable[Region]) -> bool:
    """Whether one of the regions takes up over half of the span."""
    start, stop = span
    return any(2 * (min(r.stop, stop) - max(r.start, start)) > stop - start for r in regions)


def _reason(
    audio: Recording, powers: Samples, silence: Span, height: float, rests: set[Span]
) -> str:
    """Say why a silence whose cliff has that `height` may be meant, or nothing if it is not."""
    if silence in rests:
        return _RECURS
    if height < CUT_DB:
        return "its edges may be quick fades"
    if height < PLAIN_CUT_DB and keeps_the_beat(audio, powers, silence):
        return "it keeps the beat"
    if parts_two_tracks(audio, silence):
        return "different music follows it"
    return ""


def _plainness(audio: Recording, dropout: Region) -> float:
    inside = own_channels(audio, dropout).samples[:, dropout.start : dropout.stop]
    if not inside.diff().any():
        return CERTAIN
    return confidence(depth_in_channels(audio, dropout), DEPTH_DB, PLAIN_DEPTH_DB)


def _doubts(reasons: dict[Region, str], rate: int) -> Iterator[str]:
    regions = sorted(reasons, key=lambda region: region.start)
    for region in regions[:MOST_DOUBTS]:
        when, ms = clock(region.start / rate), 1000 * (region.stop - region.start) / rate
        yield f"The break at {when}, for {ms:.0f} ms, is left alone, since {reasons[region]}."
    if len(regions) > MOST_DOUBTS:
        yield f"That goes for {len(regions) - MOST_DOUBTS} more."
    if regions:
        yield "If one is damage, type its times. Add the line 'found' to repair what was found too."
