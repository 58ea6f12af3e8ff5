"""The first stage of a job: saying what is wrong with a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..audio import measurement as audio
from ..audio.damage import TASKS
from ..audio.damage.bandwidth.degradation import HIGHEST_HERTZ
from ..audio.damage.gaps.degradation import Gaps
from ..audio.damage.gaps.listing import read
from ..audio.damage.gaps.regions import region_of
from ..audio.degradation import Region
from ..audio.dismissals import Dismissals
from ..audio.labels import is_report
from ..audio.recording import Recording
from ..core.findings import Finding, given
from ..core.tasks import Task
from ..core.threads import in_parallel
from ..core.windows import Span
from ..image import degradation as image
from ..image.picture import Picture
from .marks import Marks

Settings = Mapping[str, Mapping[str, Any]]
"""What the user typed for each task, by the task's name and then the setting's."""

GAPS, BANDWIDTH = TASKS["gaps"], TASKS["bandwidth"]
TRY_EVERYTHING = (
    "To look for every kind of damage, choose auto in Describe Damage, or give the command no "
    "--task. If you hear a fault, you can also type its time as a gap."
)
TRY_TIMES = (
    "Nothing was found that is clearly damage. If you hear a fault, type its time: into times in "
    "Describe Damage, or after --gap in the command."
)
TRY_A_HIGHER_RATE = (
    "At a sample rate of {rate} Hz, the file can hold nothing above {nyquist:.0f} Hz. To fill the "
    "band above, set the node's rate to 44100, which in the command is --rate 44100."
)


class Advice(NamedTuple):
    """What a report tells its reader to do next, in the words of the interface that shows it."""

    to_ask_for: Callable[[Task], str]
    """The end of a sentence that starts "To repair it"."""
    try_times: str
    try_everything: str


BY_TASK = Advice(
    lambda task: f"choose the task {task.name}, which in the command is --task {task.name}",
    TRY_TIMES,
    TRY_EVERYTHING,
)


def examine(observed: Recording | Picture, task: Task, **typed: Any) -> Finding[Any]:
    """Look for one kind of damage. What the settings in `typed` leave open is found."""
    return task.run(task.describe, observed, **typed)


def explain[Measurement: (audio.Measurement, image.Measurement)](
    measurement: Measurement, *findings: Finding[Any]
) -> Measurement:
    """The measurement with all the damage that was found, in the order in which it strikes."""
    for finding in findings:
        for degradation in finding.chain:
            measurement = measurement.explained_by(degradation)
    return measurement


class Entry(NamedTuple):
    """One task's finding, and whether the user asked for that repair."""

    task: Task
    finding: Finding[Any]
    is_asked: bool
    is_resampled: bool = False
    """Whether it was looked for at the output's sample rate."""

    @property
    def is_repaired(self) -> bool:
        is_plain = self.task.when_found == "repair" and not self.finding.may_be_meant
        return self.finding.degradation is not None and (self.is_asked or is_plain)

    @property
    def report(self) -> str:
        return self.report_with(BY_TASK)

    def report_with(self, advice: Advice) -> str:
        if self.is_repaired or self.finding.degradation is None:
            return self.finding.report
        return (
            f"{self.finding.report}\nThat may be meant, and is left alone. To repair it, "
            f"{advice.to_ask_for(self.task)}."
        )


@dataclass(frozen=True)
class Typed:
    """The text of `times`, and what it made of the gaps."""

    text: str = ""
    gaps: tuple[Region, ...] = ()
    """Those that it names itself, before they are joined to any that are found."""
    is_instead: bool = False
    """Whether typed gaps take the place of the search for dropouts, unless a line says `found`."""


@dataclass(frozen=True)
class Diagnosis:
    """All that was looked for in a recording, in the order of its repair."""

    entries: tuple[Entry, ...]
    is_of_everything: bool
    resampled: Recording | None = None
    """The recording at the output's sample rate, if that differs."""
    typed: Typed = field(default_factory=Typed)

    @property
    def to_repair(self) -> list[Finding[Any]]:
        return [entry.finding for entry in self.entries if entry.is_repaired]

    def explain(self, measurement: audio.Measurement) -> audio.Measurement:
        """The measurement with all that is to be repaired, each at the rate where it was found."""
        own, widened = (
            [e.finding for e in self.entries if e.is_repaired and e.is_resampled == is_resampled]
            for is_resampled in (False, True)
        )
        if self.resampled:
            resampled = explain(audio.Measurement(self.resampled), *widened)
            measurement = replace(measurement, resampled=resampled)
        return explain(measurement, *own)

    @property
    def report(self) -> str:
        return self.report_with(BY_TASK)

    def report_with(self, advice: Advice) -> str:
        """What is repaired comes first. With nothing to repair, it ends in what to try next."""
        entries = sorted(self.entries, key=lambda entry: not entry.is_repaired)
        lines = [entry.report_with(advice) for entry in entries]
        last = advice.try_times if self.is_of_everything else advice.try_everything
        return "\n".join(lines if self.to_repair or self.resampled else [*lines, last])


def diagnose(
    recording: Recording,
    tasks: Sequence[Task] = (),
    settings: Settings | None = None,
    undecoded: Sequence[Span] = (),
    rate: int | None = None,
    also: Sequence[Task] = (),
) -> Diagnosis:
    """Look for the damage of those `tasks`, or with none for every kind that a file can show.

    In that case a typed setting asks for its task, and typed times add to the gaps that are found.
    A pasted report or our own label file replaces what is found, since the user has edited it.
    A `keep` line among the times leaves alone what was found there.
    An output `rate` that makes room for more of the audible band asks for the task bandwidth.
    The tasks in `also` are asked for besides, even where their damage may be meant.
    The `undecoded` spans, which the file's decoder could not read, join the gaps.
    """
    resampled = recording.at(rate) if rate and rate != recording.rate else None
    is_narrow = recording.rate / 2 < HIGHEST_HERTZ
    widened = resampled if is_narrow and resampled and resampled.rate > recording.rate else None
    typed = {name: dict((settings or {}).get(name, {})) for name in TASKS}
    text = typed[GAPS.name].pop("times", None) or ""
    dismissed, times = Dismissals.split(text)
    marks, times = Marks.split(times)
    marks = marks and marks.without(dismissed, recording.rate)
    named = tuple(region_of(label, recording) for label in read(times)[0])
    chosen = tasks or [task for task in TASKS.values() if task.when_found != "never"]
    for task in [*also, BANDWIDTH] if widened else also:
        chosen = chosen if task in chosen else [*chosen, task]
    is_instead = GAPS in chosen and not marks and (bool(tasks) or is_report(times))
    if times and is_instead:
        chosen = [task for task in chosen if task is not GAPS]
    chosen = sorted(chosen, key=lambda task: task.order, reverse=True)
    for task in chosen:  # Threads that import at once can deadlock.
        task.load(task.describe)

    def look_for(task: Task) -> Finding[Any]:
        heard = widened if task is BANDWIDTH and widened else recording
        return examine(heard, task, **typed[task.name])

    entries = []
    for task, finding in zip(chosen, list(in_parallel(look_for, chosen)), strict=True):
        is_typed = any(value is not None for value in typed[task.name].values())
        is_asked = bool(tasks) or is_typed or task in also
        if task is BANDWIDTH and widened:
            finding = dismissed.edit(task, finding, widened)
            entries.append(Entry(task, finding, True, is_resampled=True))
            continue
        if task is BANDWIDTH and is_narrow and not rate:
            advice = TRY_A_HIGHER_RATE.format(rate=recording.rate, nyquist=recording.rate / 2)
            finding = replace(finding, doubts=(*finding.doubts, advice))
        if marks:
            finding, moved = marks.edit(task, finding, recording)
            times, is_asked = "\n".join([times, *moved]).strip(), is_asked or marks.asks_for(task)
        entries.append(Entry(task, dismissed.edit(task, finding, recording), is_asked))

    if times:
        times = f"{times}\n{dismissed.lines}"  # They apply to what a line `found` adds.
        typed_gaps = examine(recording, GAPS, times=times, **typed[GAPS.name])
        entries = _with_gaps(entries, typed_gaps, "what was given")
    if undecoded:
        lost = Gaps(tuple(Region(*span) for span in undecoded), recording.rate)
        entries = _with_gaps(entries, given(lost, "Did not decode:"), "what did not decode")
    return Diagnosis(tuple(entries), not tasks, resampled, Typed(text, named, is_instead))


def _with_gaps(entries: list[Entry], more: Finding[Gaps], origin: str) -> list[Entry]:
    """Join `more` gaps to those among the `entries`, so that the report has one list of them."""
    for entry in entries:
        if entry.task is GAPS:
            known = entry.finding
            ours, theirs = more.degradation, known.degradation
            both = ours.merged(theirs) if ours and theirs else None
            if both and both != ours:
                source = f"{known.source.rstrip(':')}, with {origin}:"
                more = replace(known, degradation=both, source=source)
            else:
                more = replace(more, doubts=known.doubts)
    return [Entry(GAPS, more, is_asked=True), *(e for e in entries if e.task is not GAPS)]
