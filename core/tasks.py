"""How a task declares itself. Widgets, flags, help, studies and property tests all follow from it.

A declaration names its code and does not import it, so that `geodesic --help` loads no torch.
"""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Literal

from .errors import GeodesicError


class Stage(IntEnum):
    """Where damage strikes, from first to last. A repair undoes it in the opposite order."""

    SCENE = auto()
    """Before the microphone or the sensor: a room, a lens."""
    INTERFERENCE = auto()
    """On the way to the recorder: the mains."""
    CAPTURE = auto()
    """In the recorder or the camera: too few pixels, too little headroom."""
    TRANSMISSION = auto()
    """In a filter, a codec or a print: a lost band, lost colour."""
    NOISE = auto()
    """From the grain of the tape, or the electronics: hiss."""
    CARRIER = auto()
    """On the tape, disc or paper: a dropout, a scratch."""
    ANALYSIS = auto()
    """Only a description is left: magnitudes, or what a network sees."""


@dataclass(frozen=True)
class Number:
    """A numeric setting. It is a whole number if `high` is."""

    name: str
    default: float | None
    """None means that the value is found from the file, unless the user gives one."""
    low: float
    high: float
    unit: str
    """In the plural, as it follows a value: "seconds", "Hz", "pixels". A ratio has none."""
    help: str
    step: float = 0.01
    flag: str = ""
    """The command's option, where it differs from the name."""
    is_optional: bool = False
    """Whether a workflow may lack it, as those do that were saved before it was added."""

    def checked(self, value: float) -> float:
        if not self.low <= value <= self.high:
            unit = f" in {self.unit}" if self.unit else ""
            raise GeodesicError(
                f"{value:g} is no value for the {self.name.replace('_', ' ')}. "
                f"Give one{unit} from {self.low:g} to {self.high:g}."
            )
        return value


@dataclass(frozen=True)
class Times:
    """Ranges and points of time, as the text that `audio.labels` reads."""

    name: str
    default: str
    help: str
    flag: str = ""


@dataclass(frozen=True)
class Network:
    """A vision network, as a hub id or a folder. The interface decides which folders it allows."""

    name: str
    default: str
    help: str
    flag: str = ""


@dataclass(frozen=True)
class Attachment:
    """An optional second file: a wire in the editor, and a path in the command."""

    name: str
    kind: Literal["audio", "mask"]
    help: str
    flag: str = ""
    default: None = None
    is_response: bool = False
    """Whether it is an impulse response, which may be far shorter than a recording."""


Setting = Number | Times | Network | Attachment


@dataclass(frozen=True)
class Operation:
    """One of a task's functions, and the settings that it takes by name."""

    function: str
    """As `module:function`, within the task's own folder."""
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Task:
    """One kind of damage: how it is found in a real file, and how it is made on purpose."""

    name: str
    """In the command and in tables."""
    package: str
    """The `__name__` of the task's folder."""
    help: str
    stage: Stage
    describe: Operation
    """Takes the damaged recording or picture, and returns a `Finding`."""
    degrade: Mapping[str, Operation]
    """By their names in Degrade. Each takes a clean original and a seed, and returns the damage."""
    label: str = ""
    """Its name in the nodes, where that differs."""
    when_found: Literal["repair", "report", "never"] = "report"
    """What a diagnosis does with it when no task is named: repair it, only report it (damage that
    may be meant), or never look for it (damage that a file cannot show)."""
    has_events: bool = False
    """Whether it comes as separate events, which a user may keep or dismiss one by one."""

    @property
    def node_name(self) -> str:
        return self.label or self.name

    @property
    def order(self) -> tuple[Stage, str]:
        """Sorts damage as it strikes. The name makes the order within a stage a fixed one."""
        return self.stage, self.name

    def run(self, operation: Operation, *arguments: Any, **given: Any) -> Any:
        """Call one of the task's functions. A setting that is left out, or None, is its default."""
        values = {}
        for setting in operation.settings:
            value = given.get(setting.name)
            if value is not None and isinstance(setting, Number):
                value = setting.checked(value)
            values[setting.name] = setting.default if value is None else value
        return self.load(operation)(*arguments, **values)

    def load(self, operation: Operation) -> Any:
        """Import one of the task's functions."""
        module, _, name = operation.function.partition(":")
        return getattr(importlib.import_module(f".{module}", self.package), name)


def declared(package: str, folders: list[str]) -> dict[str, Task]:
    """The tasks that those folders of `package` declare, by name."""
    modules = (importlib.import_module(f"{package}.{folder}") for folder in folders)
    values = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in values if isinstance(value, Task)}


def experiments(tasks: Mapping[str, Task]) -> dict[str, tuple[Task, Operation]]:
    """Every way of damaging a clean original, by the name that a study gives it."""
    return {
        task.name if name == task.node_name else name.replace(" ", "-"): (task, operation)
        for task in tasks.values()
        for name, operation in task.degrade.items()
    }
