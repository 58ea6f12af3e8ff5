"""The `task` input of Degrade and Describe Damage, built from the tasks' declarations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from comfy_api.latest import io

from ..audio import damage as audio
from ..audio.measurement import Measurement
from ..core.errors import GeodesicError
from ..core.tasks import Attachment, Network, Number, Operation, Setting, Task
from ..image import damage as image
from ..image.damage.likeness.distances import Likeness
from .host.folders import network_folder
from .sockets import Measured, for_each, masks, measurements, recordings
from .widgets import FIND, input_for

TASKS = [*audio.TASKS.values(), *image.TASKS.values()]

Menu = Mapping[str, tuple[Task, Operation]]
"""What each option of the `task` input does."""


def task_inputs(menu: Menu, tooltip: str) -> list[io.Input]:
    """Each option shows its own widgets. Wires cannot come and go, so all options share theirs."""
    options = []
    wires: dict[str, io.Input] = {}
    for name, (_, operation) in menu.items():
        widgets = [input_for(s) for s in operation.settings if not isinstance(s, Attachment)]
        wires |= {s.name: input_for(s) for s in operation.settings if isinstance(s, Attachment)}
        options.append(io.DynamicCombo.Option(name, widgets))
    return [io.DynamicCombo.Input("task", options=options, tooltip=tooltip), *wires.values()]


def chosen(
    menu: Menu, source: Any, widgets: dict[str, Any], wires: dict[str, Any]
) -> Iterator[tuple[Any, Task, Operation, dict[str, Any]]]:
    """Each item of the batch, with the chosen task and operation, and its settings' values."""
    items, (task, operation) = measurements(source), menu[widgets["task"]]
    _require_medium(items[0], menu, widgets["task"])
    inputs = wires | widgets
    columns = {
        s.name: for_each(_values(s, inputs.get(s.name)), len(items), s.name)
        for s in operation.settings
    }
    for index, item in enumerate(items):
        yield item, task, operation, {name: values[index] for name, values in columns.items()}


def _values(setting: Setting, value: Any) -> Sequence[Any]:
    """An input as a task takes it: one value for the whole batch, or one for each item."""
    match setting:
        case _ if value is None:
            return [None]
        case Number(default=None) if value == FIND:
            return [None]
        case Network() if value.strip() or setting.default:
            return [network_folder(value)]
        case Attachment(kind="audio"):
            return recordings(value, check=False)
        case Attachment(kind="mask"):
            return masks(value)
    return [value]


def _require_medium(measured: Measured, menu: Menu, name: str) -> None:
    if isinstance(measured, Likeness):
        raise GeodesicError(
            "Nothing can follow a task that a network judges. Give each task its own Task Loss, "
            "and join them through add_to."
        )
    is_audio = isinstance(measured, Measurement)
    suited = [key for key, (task, _) in menu.items() if is_audio == (task in audio.TASKS.values())]
    if name not in suited:
        has, needs = ("audio", "a picture") if is_audio else ("a picture", "audio")
        raise GeodesicError(
            f"The task '{name}' is for {needs}, and the source is {has}. "
            f"Choose from {', '.join(suited)}."
        )
