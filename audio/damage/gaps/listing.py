"""Gaps and dips as a report lists them, and as they are read back from it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ....core.errors import GeodesicError
from ....core.words import counted, duration
from ...degradation import Region
from ...extents import EXTENT, Extent
from ...labels import parse_labels
from ...recording import Recording
from ...times import Label, clock, exact_clock
from .dips import Dip
from .regions import region_of, spans_of

MOST_LISTED = 20
"""More glitches than this are counted, and stand in the list as the one line `found glitches`."""
DEEPEST_DB = 60
"""Undoing a deeper dip would only turn up noise."""

_FOUND = re.compile(r"^[ \t]*found( glitches)?[ \t]*(?:#[^\r\n]*)?(?=\r|$)", re.I | re.M)
_NUMBER = r"\d+(?:\.\d+)?"
_DIP = re.compile(
    rf"(?:(?P<extent>{EXTENT}),? )?dip (?:of )?[-−]?(?P<depth>{_NUMBER}) ?dB"
    rf"(?:,? slopes? (?:of )?(?P<fall>{_NUMBER})(?: and (?P<rise>{_NUMBER}))? ?ms)?",
    re.I,
)


def listing(
    lost: Sequence[Region], dips: Sequence[Dip], glitches: Sequence[Region], rate: int
) -> str:
    """List the gaps and dips, in a form that is read back as the same ones."""
    if not (lost or dips):
        return "No gaps."
    unlisted = set(glitches) if len(glitches) > MOST_LISTED else set()
    events = [(region, "") for region in lost if region not in unlisted]
    events += [(dip.region(), _dip_words(dip, rate)) for dip in dips]
    lines = [_line(*event, rate) for event in sorted(events, key=lambda event: event[0].start)]
    if unlisted:
        first, last = (clock(region.start / rate) for region in (glitches[0], glitches[-1]))
        lines.append(
            f"found glitches # {len(unlisted)}, the first at {first} and the last at {last}"
        )
    regions = [*lost, *(dip.region() for dip in dips)]
    seconds = sum(stop - start for start, stop in spans_of(regions)) / rate
    return "\n  ".join([f"{counted(len(regions), 'gap')}, {duration(seconds)} in all:", *lines])


def _line(region: Region, words: str, rate: int) -> str:
    times = f"{exact_clock(region.start, rate)} - {exact_clock(region.stop, rate)}"
    return " ".join(filter(None, (times, str(Extent(*region[2:])), words)))


def _dip_words(dip: Dip, rate: int) -> str:
    fall, rise = (round(1000 * slope / rate, 3) for slope in (dip.fall, dip.rise))
    return f"dip of {dip.depth:g} dB" + f", slopes of {fall:g} and {rise:g} ms" * bool(fall or rise)


def read(times: str) -> tuple[list[Label], Literal["nothing", "glitches", "everything"]]:
    """Return the labels, and what a line `found` or `found glitches` asks to have added to them."""
    asked, labels = _FOUND.findall(times), parse_labels(_FOUND.sub("", times))
    return labels, "everything" if "" in asked else "glitches" if asked else "nothing"


def is_dip(label: Label) -> bool:
    """Whether the label's name gives a dip's depth. Any other name is only a name."""
    return bool(_DIP.fullmatch(label.text))


def dip_of(label: Label, audio: Recording) -> Dip:
    """Read a label that `is_dip`, such as `2-2.1 left dip of 20 dB, slopes of 5 and 3 ms`."""
    words = _DIP.fullmatch(label.text)
    assert words is not None
    extent = Extent.parse(words["extent"]) if words["extent"] else label.extent
    region, depth = region_of(replace(label, extent=extent), audio), float(words["depth"])
    if not region.is_full_band or not 0 < depth <= DEEPEST_DB:
        raise GeodesicError(
            f"{label.text!r} cannot be undone: a dip takes in all frequencies, and is up to "
            f"{DEEPEST_DB} dB deep. Leave out its depth to have it filled as a gap."
        )
    slopes = words["fall"] or 0, words["rise"] or words["fall"] or 0
    fall, rise = (round(float(ms) * audio.rate / 1000) for ms in slopes)
    return Dip(region.start, region.stop, depth, fall, rise, region.channels)
