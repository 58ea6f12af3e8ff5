"""ComfyUI's inputs for plain numbers, and for the settings that tasks declare."""

from typing import Any

from comfy_api.latest import io

from ..core.tasks import Attachment, Network, Number, Setting, Times

FIND = 0
"""A widget cannot be empty, so this stands for a value that is to be found."""


def number(
    name: str, default: float, low: float, high: float, tooltip: str, **more: Any
) -> io.Input:
    """A whole number if `default` is one."""
    step = more.pop("step", 0.01)
    if isinstance(default, int):
        return io.Int.Input(name, default=default, min=low, max=high, tooltip=tooltip, **more)
    return io.Float.Input(
        name, default=default, min=low, max=high, step=step, round=False, tooltip=tooltip, **more
    )


def input_for(setting: Setting) -> io.Input:
    match setting:
        case Number(name, default, low, high, unit, about, step):
            tooltip = f"{about} In {unit}." if unit else about
            if default is None:
                default, low, tooltip = FIND, FIND, f"{tooltip} {FIND} finds it."
            more = {"step": step, "optional": setting.is_optional}
            return number(name, type(high)(default), low, high, tooltip, **more)
        case Times(name, text, about):
            hint = None if text else "Empty: find them. Or 2.5-3, one a line."
            return io.String.Input(
                name, default=text, multiline=True, placeholder=hint, tooltip=about
            )
        case Network(name, source, about):
            tooltip = f"Hub id, or folder in models/geodesic, of {about}"
            return io.String.Input(name, default=source, tooltip=tooltip)
        case Attachment(name, kind, about):
            socket = io.Audio if kind == "audio" else io.Mask
            return socket.Input(name, optional=True, tooltip=about)
