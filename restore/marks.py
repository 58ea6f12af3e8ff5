"""A diagnosis as Audacity labels, which a user edits and feeds back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from ..audio.damage import TASKS
from ..audio.degradation import Degradation, Region
from ..audio.dismissals import Dismissals
from ..audio.extents import Extent
from ..audio.labels import parse_labels
from ..audio.recording import Recording
from ..audio.times import Label, named
from ..core.findings import Finding, absent
from ..core.tasks import Task

FOUND, POSSIBLE = "found", "possible"
"""A label's name is one of these, a task, and any channels. Only the first kind is repaired."""

_MARK = re.compile(
    rf"^(?P<times>[\d.,]+\t[\d.,]+)\t(?P<state>{FOUND}|{POSSIBLE}) (?P<task>{'|'.join(TASKS)})\b"
    r"(?P<extent>[^\r\n]*)(?:\r?\n\\[^\r\n]*)?",
    re.M,
)


def as_labels(damage: Degradation, audio: Recording, is_repaired: bool) -> Iterator[str]:
    """One line for each event, or one for the whole recording if the damage has none."""
    name = f"{FOUND if is_repaired else POSSIBLE} {damage.task.name}"
    regions = damage.regions(audio.length) if damage.task.has_events else [Region(0, audio.length)]
    for start, stop, low, high, channels in regions:
        times = f"{start / audio.rate:.6f}\t{stop / audio.rate:.6f}"
        yield f"{times}\t{name} {Extent(low, high, channels)}".rstrip()


@dataclass(frozen=True)
class Marks:
    """The labels of ours that the user has left as `FOUND`, by task."""

    labels: dict[str, list[Label]]

    @classmethod
    def split(cls, text: str) -> tuple[Self | None, str]:
        """Return our labels in `text`, or None if it has none, and the rest of the text."""
        if not (matches := list(_MARK.finditer(text.removeprefix("\ufeff")))):
            return None, text.strip() and text
        labels: dict[str, list[Label]] = {name: [] for name in TASKS}
        for match in matches:
            if match["state"] == FOUND:
                [label] = parse_labels(match["times"])
                labels[match["task"]].append(named(label, match["extent"]))
        rest = _MARK.sub("", text.removeprefix("\ufeff"))
        return cls(labels), rest.strip() and rest

    def without(self, dismissed: Dismissals, rate: int) -> Self:
        """Drop the events that a `keep` line touches, also those that were moved or added."""
        labels = dict(self.labels)
        for task in (task for task in TASKS.values() if task.has_events):
            own = labels[task.name]
            spans = [(round(x.start * rate), round(x.stop * rate)) for x in own]
            touched = dismissed.touch(task, spans, rate)
            labels[task.name] = [x for x, is_out in zip(own, touched, strict=True) if not is_out]
        return type(self)(labels)

    def asks_for(self, task: Task) -> bool:
        return bool(self.labels[task.name])

    def edit(
        self, task: Task, finding: Finding[Any], audio: Recording
    ) -> tuple[Finding[Any], list[str]]:
        """Narrow a finding to what is marked. Events that were moved or added become typed gaps."""
        damage, labels = finding.degradation, self.labels[task.name]
        regions = damage.regions(audio.length) if damage else []
        kept, moved = set(regions if labels else ()), []
        if task.has_events:
            marked = {_region(label, audio): label for label in labels}
            kept &= set(marked)
            moved = [_typed(label) for region, label in marked.items() if region not in kept]
        if damage is None or (not labels and (finding.may_be_meant or task.when_found != "repair")):
            return finding, moved
        if (left := damage.only(kept)) is None:
            return absent(f"The labels leave out what was found for the task {task.name}."), moved
        return replace(finding, degradation=left), moved


def _region(label: Label, audio: Recording) -> Region:
    start, stop = (round(seconds * audio.rate) for seconds in (label.start, label.stop))
    return Region(start, stop, label.extent.low, label.extent.high, label.extent.channels)


def _typed(label: Label) -> str:
    return f"{label.start:.6f}-{label.stop:.6f} {label.extent}".rstrip()
