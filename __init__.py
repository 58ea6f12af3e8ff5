"""Geodesic: repair recordings with a pretrained diffusion model and no training."""


async def comfy_entrypoint() -> object:
    """Hand ComfyUI the nodes. The import is late because the command runs without ComfyUI."""
    from .nodes import Geodesic

    return Geodesic()
