"""Geodesic: repair music and pictures with a pretrained diffusion model and no training."""

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> object:
    """Hand ComfyUI the nodes. The import is late because the command runs without ComfyUI."""
    import comfyui_version

    if tuple(map(int, comfyui_version.__version__.split(".")[:2])) < (0, 30):
        raise RuntimeError(
            f"Geodesic needs ComfyUI 0.30 or newer, not {comfyui_version.__version__}. Update it."
        )

    from .nodes import Geodesic

    return Geodesic()
