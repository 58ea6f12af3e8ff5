"""The `keep` lines among typed times, which say that something found is no damage."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

from ..core.errors import GeodesicError
from ..core.findings import Finding, absent
from ..core.tasks import Task
from ..core.windows import Span, merge
from .damage import TASKS
from .extents import WHOLE
from .recording import Recording
from .times import Label, parse_line

_KEEP = re.compile(r"^ *keep +(?P<words>[^#\t\r\n]*)(?:#[^\r\n]*)?(?=\r|$)", re.I | re.M)
"""A line with a tab is a row of an editor's table, whose name may start with that word."""


@dataclass(frozen=True)
class Dismissals:
    """What `keep 1.2-1.25`, `keep 1.2-1.25 clicks` and `keep hum` take out of the findings."""

    labels: tuple[Label, ...]
    """The text of each is a task's name. With none, it stands for all that come as events."""
    lines: str
    """The `keep` lines as they were typed."""

    @classmethod
    def split(cls, text: str) -> tuple[Self, str]:
        """Return the `keep` lines of `text`, and the rest with its line numbers unchanged."""
        matches, rest = list(_KEEP.finditer(text)), _KEEP.sub("", text)
        labels = tuple(label for match in matches for label in _labels(match["words"].strip()))
        return cls(labels, "\n".join(match[0] for match in matches)), rest.strip() and rest

    def touch(self, task: Task, spans: Sequence[Span], rate: int) -> list[bool]:
        """Say of each of the task's `spans`, in samples, whether a line reaches into it."""
        names = (task.name, "") if task.has_events else (task.name,)
        if any(label.text in names and label.stop == math.inf for label in self.labels):
            return [True] * len(spans)
        own = (
            (round(label.start * rate), round(label.stop * rate))
            for label in self.labels
            if label.text in names
        )
        kept = merge([(start, max(stop, start + 1)) for start, stop in own])
        earlier = (bisect_left(kept, stop, key=itemgetter(0)) for _, stop in spans)
        return [n > 0 and kept[n - 1][1] > span[0] for n, span in zip(earlier, spans, strict=True)]

    def edit(self, task: Task, finding: Finding[Any], audio: Recording) -> Finding[Any]:
        """Return the finding without the regions that are touched. Each stays or goes whole."""
        if not self.labels or finding.degradation is None:
            return finding
        regions = finding.degradation.regions(audio.length)
        touched = self.touch(task, [region[:2] for region in regions], audio.rate)
        if not any(touched):
            return finding
        left = finding.degradation.only({r for r, t in zip(regions, touched, strict=True) if not t})
        if left is None:
            return absent(f"The keep lines leave out all that was found for the task {task.name}.")
        note = f"The keep lines leave out {sum(touched)} of the places found for {task.name}."
        return replace(finding, degradation=left, doubts=(*finding.doubts, note))


def _labels(words: str) -> list[Label]:
    if words.lower() in TASKS:
        return [Label(0, math.inf, words.lower())]
    labels = parse_line(words) if re.match(r"[.\d]", words) else []
    if not labels or any(x.extent != WHOLE or x.text.lower() not in ("", *TASKS) for x in labels):
        raise GeodesicError(
            f"In the line 'keep {words}', write a time, a task or both after keep, as in "
            f"keep 1.2-1.25 clicks. The tasks are {', '.join(TASKS)}."
        )
    return [replace(label, text=label.text.lower()) for label in labels]
