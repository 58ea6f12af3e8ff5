"""Geodesic: repair music and pictures with a pretrained diffusion model and no training."""

import sys

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> object:
    """Hand ComfyUI the nodes. The import is late because the command runs without ComfyUI."""
    if sys.version_info < (3, 12):  # noqa: UP036 (ComfyUI itself still runs on 3.10.)
        raise RuntimeError(
            f"Geodesic needs Python 3.12 or newer, not {sys.version_info[0]}.{sys.version_info[1]}."
            " Run ComfyUI on a newer Python."
        )

    import comfyui_version

    if tuple(map(int, comfyui_version.__version__.split(".")[:2])) < (0, 30):
        raise RuntimeError(
            f"Geodesic needs ComfyUI 0.30 or newer, not {comfyui_version.__version__}. Update it."
        )

    from .nodes import Geodesic

    return Geodesic()
