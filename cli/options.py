"""The options of `geodesic restore`, as the job takes them."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..audio import files
from ..audio.damage import TASKS
from ..audio.labels import read_labels
from ..core.errors import GeodesicError
from ..core.tasks import Attachment, Setting, Task, Times
from ..restore.diagnosis import Settings
from ..restore.recipes import METHODS, Choices
from .arguments import flag

LABELLED = "times"
"""The setting that --labels adds to."""


def choices(args: Namespace) -> Choices:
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


def tasks(args: Namespace) -> list[Task]:
    """The chosen tasks, if any. An option that none of them takes is a mistake, and is refused."""
    chosen = [TASKS[name] for name in dict.fromkeys(args.task or ())]
    taken = {option for task in chosen or TASKS.values() for option in _options(task)}
    for task in TASKS.values():
        for option in sorted(_options(task) - taken):
            if getattr(args, option) is not None:
                raise GeodesicError(f"--{option} belongs to --task {task.name}. Add that task.")
    return chosen


def settings(args: Namespace) -> Settings:
    """Every task's typed settings, with the files that they name read."""
    return {
        name: {setting.name: _value(setting, args) for setting in task.describe.settings}
        for name, task in TASKS.items()
    }


def given(args: Namespace, kind: type) -> dict[str, Any]:
    """The values of the given options whose settings are of that kind, by their flags."""
    every = (setting for task in TASKS.values() for setting in task.describe.settings)
    values = {flag(s): getattr(args, flag(s)) for s in every if isinstance(s, kind)}
    return {name: value for name, value in values.items() if value is not None}


def inputs(args: Namespace) -> list[Path]:
    """The files that are read besides IN."""
    return [*given(args, Attachment).values(), *filter(None, [args.labels])]


def _options(task: Task) -> set[str]:
    own = task.describe.settings
    return {flag(setting) for setting in own} | {"labels" for s in own if s.name == LABELLED}


def _value(setting: Setting, args: Namespace) -> Any:
    value = getattr(args, flag(setting))
    if isinstance(setting, Times):
        labels = [read_labels(args.labels)] if args.labels and setting.name == LABELLED else []
        if not all(map(str.strip, texts := [*labels, *(value or [])])):
            raise GeodesicError(
                f"The --labels file or a --{flag(setting)} is empty. "
                "Leave it out to have the damage found."
            )
        return "\n".join(texts) or None
    if value and isinstance(setting, Attachment):
        return files.read_response(value) if setting.is_response else files.read(value).recording
    return value
