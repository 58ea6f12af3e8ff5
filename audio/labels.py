"""Lists of labels: typed, exported by Audacity, Reaper or Audition, or pasted from a report."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..core.errors import GeodesicError
from .times import ANY_RANGE, Label, is_typed_range, named, parse_line, parse_time

_REPORT_HEADING = re.compile(
    r"(?:^|[:.] )(?:\d+ gaps?, [\d.]+ m?s in all:|No gaps\.)$|No dropouts found\."
)
_REPORT_SENTENCE = re.compile(r"[A-Z].*\.")
_SPECTRAL_LINE = re.compile(r"\\\s+(-?\d+(?:[.,]\d+)?)\s+(-?\d+(?:[.,]\d+)?)")
_BATCH_ITEM = re.compile(r"Item \d+\. ")
_SHOW_SECONDS = (
    "Set the editor's time format to Minutes:Seconds in Reaper or to Decimal in Audition, "
    "and export the markers again."
)


def read_labels(path: Path) -> str:
    """The text of a label file, which must be UTF-8."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GeodesicError(
            f"The text encoding of {path} is not UTF-8. Open it in a text editor, and save it "
            "again as UTF-8; in a spreadsheet, choose CSV UTF-8."
        ) from error
    except OSError as error:
        raise GeodesicError(
            f"Could not read the label file {path} ({error.strerror}). Check its name."
        ) from error


def is_report(text: str) -> bool:
    """Whether `text` holds a report of ours, pasted back."""
    return any(_REPORT_HEADING.search(line.strip()) for line in text.splitlines())


def parse_labels(text: str) -> list[Label]:
    """Every range and point in `text`, in its order. Typed lines may follow a table or a report."""
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if sum(bool(_BATCH_ITEM.match(line)) for line in lines) > 1:
        raise GeodesicError(
            "This is the report of a batch, and typed times apply to every item. "
            "Paste one item's part of it."
        )
    has_report = is_report(text)
    labels: list[Label] = []
    table = None
    for number, line in enumerate(lines, start=1):
        bare = line.strip()
        if not bare.strip(',;"\t ') or (has_report and _is_report_prose(bare)):
            continue
        with _naming_line(number):
            if header := MarkerTable.from_header(line):
                table = header
            elif table and (row := table.row(line)):
                labels.append(table.label(row))
            elif bare.startswith("\\"):
                labels[-1:] = [_with_spectral_line(labels, bare)]
            elif not bare.startswith("# "):
                labels += parse_line(line)
    if table:
        table.require_known_unit()
    return labels


@contextmanager
def _naming_line(number: int) -> Iterator[None]:
    try:
        yield
    except (GeodesicError, csv.Error) as error:
        raise GeodesicError(f"Line {number}: {error}") from None


def _with_spectral_line(labels: list[Label], line: str) -> Label:
    """The last label, with the band on Audacity's next line. A negative edge is undefined."""
    if not labels or not (edges := _SPECTRAL_LINE.fullmatch(line)):
        raise GeodesicError(
            f"{line!r} is not the frequency range of the label above it. Export the labels again, "
            "or delete this line."
        )
    low, high = (float(edge.replace(",", ".")) for edge in edges.groups())
    if low == high or max(low, high) < 0:  # A click in the spectrogram selects no band.
        return labels[-1]
    band = replace(labels[-1].extent, low=max(low, 0), high=high if high >= 0 else math.inf)
    return replace(labels[-1], extent=band)


def _is_report_prose(line: str) -> bool:
    """A sentence with a range in it is not passed over, since the user may have added it."""
    if _REPORT_HEADING.search(line) or line.startswith("Wrote "):
        return True
    return bool(_REPORT_SENTENCE.fullmatch(line)) and not ANY_RANGE.search(line)


@dataclass
class MarkerTable:
    """A CSV of markers, read by the names of its columns.

    Reaper's are `#,Name,Start,End,Length`. Audition's, parted by tabs, are `Name`, `Start`,
    `Duration`, `Time Format`, `Type` and `Description`. Both write times as their ruler shows them.
    """

    delimiter: str
    columns: list[str]
    has_unit: bool = False
    """Whether a row so far has shown its unit. Whole numbers alone could count anything."""
    has_rows: bool = False

    @classmethod
    def from_header(cls, line: str) -> Self | None:
        """None if the line is no header."""
        for delimiter in "\t,;":
            columns = [cell.lower() for cell in _cells(line, delimiter)]
            if "start" in columns and {"end", "duration", "length"} & set(columns):
                return cls(delimiter, columns)
        return None

    def row(self, line: str) -> dict[str, str] | None:
        """The cells by column, or None if the line is not one of this table's."""
        cells = _cells(line, self.delimiter)
        if len(cells) <= max(1, self.columns.index("start")) or is_typed_range(line):
            return None
        if any(cells[len(self.columns) :]):
            raise GeodesicError(
                f"The row has {len(cells)} cells and the header {len(self.columns)}. "
                f"Put quotes around a cell that holds {self.delimiter!r}."
            )
        return dict(zip(self.columns, cells, strict=False))

    def label(self, row: dict[str, str]) -> Label:
        """A marker with no end, or of no length, is a point."""
        self.has_rows = True
        unit = row.get("time format", "").lower()
        start = stop = self._seconds(row["start"], unit)
        if end := row.get("end"):
            stop = self._seconds(end, unit)
        elif length := row.get("duration") or row.get("length"):
            stop = start + self._seconds(length, unit)
        return named(Label(start, stop), row.get("name") or row.get("label", ""))

    def require_known_unit(self) -> None:
        if not self.has_rows:
            raise GeodesicError("The table has a header and no markers. Export it again with some.")
        if not self.has_unit:
            raise GeodesicError(
                "The markers' times are all whole numbers, which could count samples, frames or "
                f"seconds. {_SHOW_SECONDS} If they are seconds, write one with decimals, as 2.0."
            )

    def _seconds(self, time: str, unit: str) -> float:
        self.has_unit |= bool(unit) or not time.isdecimal()
        if (rate := re.fullmatch(r"([1-9]\d*) ?hz", unit)) and time.isdecimal():
            return int(time) / int(rate[1])
        if unit not in ("", "decimal"):
            raise GeodesicError(f"{time!r} is in the time format {unit!r}. {_SHOW_SECONDS}")
        if re.fullmatch(r"\d+\.\d+\.\d+", time):
            raise GeodesicError(f"{time!r} counts measures and beats. {_SHOW_SECONDS}")
        if re.fullmatch(r"(?:\d+[:;]){3}\d+", time):
            raise GeodesicError(f"{time!r} counts frames. {_SHOW_SECONDS}")
        return parse_time(time)


def _cells(line: str, delimiter: str) -> list[str]:
    [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]
