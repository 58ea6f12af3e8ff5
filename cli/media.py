"""The two media of the command, and their tasks. It imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..audio import damage as audio
from ..core.tasks import Stage, Task
from ..image import damage as image


@dataclass(frozen=True, eq=False)
class Medium:
    """What a file holds, and what `geodesic restore` can do with it."""

    noun: str
    """One such file, in a message."""
    tasks: Mapping[str, Task]
    options: tuple[str, ...] = ()
    """The options that it alone takes, besides those of its tasks."""


AUDIO = Medium("a recording", audio.TASKS, ("rate", "removed"))
PICTURE = Medium(
    "a picture",
    # The others make a new picture, and repair none.
    {name: task for name, task in image.TASKS.items() if task.stage < Stage.ANALYSIS},
)
MEDIA = AUDIO, PICTURE
TASKS = {**AUDIO.tasks, **PICTURE.tasks}
