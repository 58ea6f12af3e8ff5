"""The options of `geodesic restore`, as the jobs take them."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..core.errors import GeodesicError
from ..core.tasks import Attachment, Task
from ..restore.recipes import METHODS, Choices
from .arguments import flag
from .media import TASKS, Medium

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


def tasks(args: Namespace, medium: Medium) -> list[Task]:
    """The medium's chosen tasks, if any. An option that none of them takes is refused."""
    chosen = [TASKS[name] for name in dict.fromkeys(args.task or ()) if name in medium.tasks]
    taken = {option for task in chosen or medium.tasks.values() for option in _options(task)}
    for task in medium.tasks.values():
        for option in sorted(_options(task) - taken):
            if getattr(args, option) is not None:
                raise GeodesicError(f"--{option} belongs to --task {task.name}. Add that task.")
    return chosen


def typed_for(args: Namespace, medium: Medium) -> list[str]:
    """The given tasks and options that only this medium has, as they are typed."""
    own = {*medium.options}.union(*map(_options, medium.tasks.values()))
    return [
        *(f"--task {name}" for name in args.task or () if name in medium.tasks),
        *(f"--{option}" for option in sorted(own) if getattr(args, option) is not None),
    ]


def is_implied(args: Namespace, task: Task) -> bool:
    """Whether one of the task's own options is given."""
    return any(getattr(args, option) is not None for option in _options(task))


def given(args: Namespace, kind: type) -> dict[str, Any]:
    """The values of the given options whose settings are of that kind, by their flags."""
    every = (setting for task in TASKS.values() for setting in task.describe.settings)
    values = {flag(s): getattr(args, flag(s)) for s in every if isinstance(s, kind)}
    return {name: value for name, value in values.items() if value is not None}


def inputs(args: Namespace) -> list[Path]:
    """The files that are read besides IN."""
    return [*given(args, Attachment).values(), *filter(None, [args.labels, args.first_guess])]


def _options(task: Task) -> set[str]:
    own = task.describe.settings
    return {flag(setting) for setting in own} | {"labels" for s in own if s.name == LABELLED}
