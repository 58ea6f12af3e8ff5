"""Times as people type them, and as reports print them."""

import re
from dataclasses import dataclass, replace
from itertools import count

from ..core.errors import GeodesicError
from .extents import BAND, EXTENT, WHOLE, Extent

_NUMBER = r"(?:\d+(?:[.,]\d+|\.(?!\.))?|[.,]\d+)"
_UNIT = r"(?: ?(?:ms|msec|milliseconds?|s|secs?|seconds?)\b)?"
_TIME = rf"(?:\d+:){{0,2}}{_NUMBER}{_UNIT}"
_DASH = r"(?:[-–—−]|\.\.|to)"
_TEXT = r"(?::? (?:[-–—] )?(?P<text>(?:[^\W\d]|[(\[\"'“]).*))?"

_PARTS = re.compile(rf"((?:\d+:){{0,2}})({_NUMBER})({_UNIT})", re.I)
_RANGE = re.compile(rf"(?P<start>{_TIME})(?: ?{_DASH} ?| )(?P<stop>{_TIME}){_TEXT}", re.I)
_COLON = re.compile(rf"(?P<start>{_NUMBER}) ?: ?(?P<stop>{_NUMBER}{_UNIT}){_TEXT}", re.I)
_POINT = re.compile(rf"(?P<start>{_TIME}){_TEXT}", re.I)
_AUDACITY = re.compile(
    rf'"?(?P<start>{_TIME})"? *\t *"?(?P<stop>{_TIME})"? *(?:\t(?P<text>.*))?', re.I
)
_NO_START = re.compile(rf" *\t{_TIME}\t", re.I)
_CLOCK = re.compile(r"\d+ ?: ?[0-5]\d(?:[.,]\d*)?(?: ?s\w*)?", re.I)
_NEXT_ENTRY = re.compile(rf"(?:; ?|, (?!{BAND}))(?=[.,]?\d)", re.I)
_WITH_EXTENT = re.compile(rf"(?P<time>.*?\d\.?{_UNIT})[:,]? (?:[-–—] )?(?P<extent>{EXTENT})", re.I)
_OTHER_UNIT = re.compile(
    r"(?:m|mins?|minutes?|h|hours?|[uµμ]s|samples?|frames?|bars?|beats?|measures?|to)\b", re.I
)
ANY_RANGE = re.compile(rf"\d{_UNIT} ?{_DASH} ?\.?\d", re.I)
"""Finds what looks like a range among other words."""


@dataclass(frozen=True)
class Label:
    """A range of time in seconds, or a point if it stops where it starts, and what it is called."""

    start: float
    stop: float
    text: str = ""
    extent: Extent = WHOLE
    """Its channels and its band."""

    def __post_init__(self) -> None:
        if self.stop < self.start:
            raise GeodesicError(
                f"The range runs from {self.start:g} s to {self.stop:g} s. "
                "A gap must end after it starts."
            )


def parse_time(text: str) -> float:
    """Seconds, from `62.5`, `62,5 s`, `62500 ms`, `1:02.5` or `0:01:02.5`."""
    if not (match := _PARTS.fullmatch(text)):
        raise GeodesicError(f"{text!r} is not a time. Write one such as 62.5 or 1:02.5.")
    larger, number, unit = match.groups()
    if not larger and re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise GeodesicError(
            f"In {text!r} the comma could mark decimals or thousands. Write a point, or nothing."
        )
    parts = (larger + number.replace(",", ".")).split(":")
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    return seconds / 1000 if "m" in unit.lower() else seconds


def parse_line(line: str) -> list[Label]:
    """One of Audacity's labels, or typed ranges and points, each with or without a name.

    A semicolon, or a comma and a space, parts typed entries. What follows ` # ` is a free name.
    Words that name only channels, a band or both are no name, but the label's extent.
    """
    if match := _AUDACITY.fullmatch(line.strip()):
        return [named(_range(match["start"], match["stop"], ""), match["text"] or "")]
    if _NO_START.match(line):
        raise GeodesicError("The label's first cell is empty. Put its start there.")
    typed, _, comment = " ".join(line.split()).partition(" # ")
    entries = [entry.strip(" ,;") for entry in _NEXT_ENTRY.split(typed.strip(" ,;"))]
    return [_entry(entry, comment, alone=len(entries) == 1) for entry in entries]


def named(label: Label, name: str) -> Label:
    """An editor's label with its name, which may be nothing but its channels or its band."""
    name = name.strip(' \t"')
    if re.fullmatch(EXTENT, name, re.I):
        return replace(label, extent=Extent.parse(name))
    return replace(label, text=name)


def is_typed_range(line: str) -> bool:
    """Whether the line starts with a range such as `0,7-0,8`, whose commas part no columns."""
    time, _ = _part_extent(_NEXT_ENTRY.split(line)[0])
    return "\t" not in line and bool(_RANGE.fullmatch(time))


def _match_time(entry: str) -> re.Match[str] | None:
    return _RANGE.fullmatch(entry) or _COLON.fullmatch(entry) or _POINT.fullmatch(entry)


def _part_extent(entry: str) -> tuple[str, Extent]:
    """Take off the channels and the band, if nothing but they follow the time."""
    parts = _WITH_EXTENT.fullmatch(entry)
    if parts and (time := _match_time(parts["time"])) and not time["text"]:
        return parts["time"], Extent.parse(parts["extent"])
    return entry, WHOLE


def _entry(entry: str, comment: str, alone: bool) -> Label:
    entry, extent = _part_extent(entry)
    match = _match_time(entry)
    if not match:
        raise GeodesicError(
            f"{entry!r} is not a time range or a point. Write one a line, such as 2.5-3, "
            "1:02.5 - 1:03 or 62.5, or paste an export of Audacity, Reaper or Audition whole."
        )
    words = match["text"] or ""
    if _OTHER_UNIT.match(words):
        raise GeodesicError(
            f"In {entry!r}, {words.split()[0]!r} could be part of the time. Write seconds or "
            "minutes:seconds, as in 62.5-63 or 1:02.5 - 1:03. If it is a name, put # before it."
        )
    text, start = f"{words} {comment}".strip(), match["start"]
    if match.re is _POINT:
        label = _point(start, text, alone)
    elif match.re is _COLON and _CLOCK.fullmatch(entry, 0, match.end("stop")):
        label = _clock_time(start, match["stop"], text)
    else:
        label = _range(start, match["stop"], text)
    if re.search(r"\d" if label.start == label.stop else ANY_RANGE, words):
        raise GeodesicError(
            f"In {entry!r}, {words!r} could hold another time. Write one range a line, such as "
            "2.5-3. If it is a name, put # before it."
        )
    return replace(label, extent=extent)


def _range(start: str, stop: str, text: str) -> Label:
    """In `800-850 ms` the unit serves both ends."""
    shared_unit = "ms" if "m" in stop.lower() and re.fullmatch(_NUMBER, start) else ""
    return Label(parse_time(start + shared_unit), parse_time(stop), text)


def _point(time: str, text: str, alone: bool) -> Label:
    """A bare number beside a comma may be one end of a range, as in `2, 3` or `2,3`."""
    if re.fullmatch(_NUMBER, time) and ("," in time or not alone):
        raise GeodesicError(
            f"{time!r} could be a point or part of a range. For a point write {time} s, "
            "and for a range use a dash, as in 2.5-3."
        )
    return _range(time, time, text)


def _clock_time(minutes: str, seconds: str, text: str) -> Label:
    """`10:05` can only be a point, but `1:05` may also mean seconds 1 to 5."""
    time = f"{minutes}:{seconds}"
    point, start, stop = parse_time(time), float(minutes), parse_time(f"0:{seconds}")
    if start < stop:
        raise GeodesicError(
            f"{time!r} could be a clock time or a range. For the point at that time write "
            f"{point:.10g}, and for the range of seconds write {start:.10g}-{stop:.10g}."
        )
    return Label(point, point, text)


def clock(seconds: float, decimals: int = 3) -> str:
    """Minutes and seconds, as in `1:02.500`."""
    minutes, ticks = divmod(round(10**decimals * seconds), 60 * 10**decimals)
    return f"{minutes}:{ticks / 10**decimals:0{decimals + 3}.{decimals}f}"


def exact_clock(sample: int, rate: int) -> str:
    """To the millisecond, or with as many more decimals as it takes to name this very sample."""
    spellings = (clock(sample / rate, decimals) for decimals in count(3))
    return next(time for time in spellings if round(parse_time(time) * rate) == sample)
