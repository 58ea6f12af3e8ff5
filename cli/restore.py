"""`geodesic restore`: read a recording, run the job on it, write it, and say what was done."""

import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from ..audio import files
from ..audio.damage import TASKS
from ..audio.damage.gaps.degradation import Gaps
from ..audio.degradation import Region
from ..audio.guide.losses import Term
from ..audio.guide.mel_guide import MelCodec
from ..audio.labels import read_labels
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.findings import Finding, given
from ..core.tasks import Attachment, Setting, Task, Times
from ..priors.music import MusicCheckpoint
from ..priors.standalone import music_prior
from ..restore import music
from ..restore.diagnosis import examine, explain
from ..restore.recipes import METHODS, Choices
from ..restore.sampling import Restoration, Update, Watcher
from .arguments import NO_MODEL, flag
from .models import checkpoint


def main(args: Namespace) -> None:
    choices, tasks = _choices(args), _tasks(args)
    _require_free(args)
    source = files.read(args.input)
    files.rehearse(args.output, source.recording, source.properties)

    findings = [examine(source.recording, task, **_typed(task, args)) for task in tasks]
    findings = _with_undecoded(findings, source)
    restoration = _repair(explain(Measurement(source.recording), *findings), choices, args.model)

    saving = _save(restoration.result, source, args)
    found = (finding.report for finding in findings)
    print(*found, *restoration.outcome, *saving, f"Wrote {args.output}", sep="\n")


def _choices(args: Namespace) -> Choices:
    return Choices(
        recipe=args.recipe,
        method=METHODS[args.method]() if args.method else None,
        strength=args.strength,
        steps=args.steps,
        start=args.start,
        render=args.render,
        seed=args.seed,
        keep=args.keep,
    )


def _tasks(args: Namespace) -> list[Task]:
    """The chosen tasks. An option that none of them takes is a mistake, and is refused."""
    chosen = [TASKS[name] for name in dict.fromkeys(args.task)]
    taken = {option for task in chosen for option in _options(task)}
    for task in TASKS.values():
        for option in sorted(_options(task) - taken):
            if getattr(args, option) is not None:
                raise GeodesicError(f"--{option} belongs to --task {task.name}. Add that task.")
    return chosen


def _options(task: Task) -> set[str]:
    settings = task.describe.settings
    labels = {"labels" for setting in settings if isinstance(setting, Times)}
    return labels | {flag(setting) for setting in settings}


def _typed(task: Task, args: Namespace) -> dict[str, Any]:
    return {setting.name: _value(setting, args) for setting in task.describe.settings}


def _value(setting: Setting, args: Namespace) -> Any:
    value = getattr(args, flag(setting))
    if isinstance(setting, Times):
        texts = [*([read_labels(args.labels)] if args.labels else []), *(value or [])]
        if not all(map(str.strip, texts)):
            raise GeodesicError(
                f"The --labels file or a --{flag(setting)} is empty. "
                "Leave it out to have the damage found."
            )
        return "\n".join(texts) or None
    return files.read_response(value) if value and isinstance(setting, Attachment) else value


def _require_free(args: Namespace) -> None:
    settings = (setting for task in TASKS.values() for setting in task.describe.settings)
    attached = (getattr(args, flag(s)) for s in settings if isinstance(s, Attachment))
    inputs = filter(None, (args.input, args.labels, *attached))
    if args.output.exists() and any(p.exists() and args.output.samefile(p) for p in inputs):
        raise GeodesicError(
            f"{args.output} is an input, and is never overwritten. Name another OUT."
        )
    files.require_free(args.output, args.overwrite)


def _with_undecoded(findings: list[Finding[Any]], source: files.AudioFile) -> list[Finding[Any]]:
    """What did not decode joins any other gaps, so that none is filled from another's silence."""
    if not source.lost:
        return findings
    others = [finding for finding in findings if not isinstance(finding.degradation, Gaps)]
    gaps = Gaps(tuple(Region(*span) for span in source.lost), source.recording.rate)
    undecoded = given(gaps, "Did not decode:")
    for finding in findings:
        if finding.degradation and (both := gaps.merged(finding.degradation)) and both != gaps:
            how = f"{finding.source.rstrip(':')}, with what did not decode:"
            undecoded = replace(finding, degradation=both, source=how)
    return [undecoded, *others]


def _repair(
    measurement: Measurement, choices: Choices, model: str | None
) -> Restoration[Recording]:
    """The model is loaded, or downloaded, only if it can hear some of the damage."""
    rate = None if model == NO_MODEL else MelCodec.rate
    is_needed = rate is not None and music.needs_prior(measurement, choices, rate)
    prior = music_prior(checkpoint(MusicCheckpoint, model)) if is_needed else None
    with _progress_bar() as watch:
        return music.restore([Term(measurement)], prior, choices, watch, unloaded_rate=rate)


@contextmanager
def _progress_bar() -> Iterator[Watcher]:
    with tqdm(unit="step", disable=None, leave=False) as bar:

        def watch(update: Update) -> None:
            bar.total = update.total
            bar.update(update.done - bar.n)

        yield watch


def _save(audio: Recording, source: files.AudioFile, args: Namespace) -> list[str]:
    """Returns the report's lines on what saving changed."""
    if audio is source.recording and files.can_copy(source, args.output):
        files.copy(source, args.output, args.overwrite)
        return []
    lines = files.losses(args.output, source.properties)
    if (gain := files.write(args.output, audio, source.properties, args.overwrite)) < 1:
        lines.append(f"Lowered by {-20 * math.log10(gain):.3g} dB, so that no sample is clipped.")
    return lines
