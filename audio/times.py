"""Time ranges as people type them."""

import re

from ..guidance.errors import GeodesicError

_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_TIME = rf"(?:\d+:){{0,2}}{_NUMBER}\s*(?:ms|s|sec)?"
_RANGE = re.compile(rf"({_TIME})\s*(?:[-–—−]|\.\.|to|\s)\s*({_TIME})", re.IGNORECASE)
_COLON_RANGE = re.compile(rf"({_NUMBER})\s*:\s*({_NUMBER})")
_AUDACITY_LABEL = re.compile(rf"({_NUMBER})\t({_NUMBER})(?:\t.*)?")


def parse_time(text: str) -> float:
    number = text.lower().rstrip("msec ")
    if re.search(r"\d,\d{3}$", number) and ":" not in number and not number.startswith("0"):
        raise GeodesicError(
            f"In {text!r} the comma could mark decimals or thousands. Write a point, or nothing."
        )
    parts = [float(part) for part in number.replace(",", ".").split(":")]
    seconds = sum(part * 60**place for place, part in enumerate(reversed(parts)))
    return seconds / 1000 if text.lower().endswith("ms") else seconds


def parse_ranges(text: str) -> list[tuple[float, float]]:
    """Seconds, from `2.5-3`, `2.5:3`, `1:02.5 - 1:03` or Audacity's labels; one range a line.

    A semicolon, or a comma and a space, also ends a range.
    """
    ranges = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), start=1):
        line = line.strip()
        if line.startswith(("\\", "# ")):  # Audacity starts a label's frequency range with "\".
            continue
        entries = [line] if _AUDACITY_LABEL.fullmatch(line) else re.split(r";|,\s", line)
        for entry in filter(None, (entry.strip(" ,") for entry in entries)):
            found = (form.fullmatch(entry) for form in (_AUDACITY_LABEL, _COLON_RANGE, _RANGE))
            if not (match := next(filter(None, found), None)):
                raise GeodesicError(
                    f"Line {number}: {entry!r} is not a time range. "
                    "Write one range a line, such as 2.5-3 or 1:02.5 - 1:03."
                )
            first, last = (time.strip().lower() for time in match.groups())
            shared_unit = "ms" if last.endswith("ms") and first[-1].isdigit() else ""
            start, stop = parse_time(first + shared_unit), parse_time(last)
            if stop <= start:
                raise GeodesicError(
                    f"Line {number}: {entry!r} runs from {start:g} s to {stop:g} s. "
                    "A gap must end after it starts."
                )
            ranges.append((start, stop))
    return ranges


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes}:{milliseconds / 1000:06.3f}"
