"""The nodes: thin schemas over `restore`, and the only code that imports ComfyUI."""

from comfy_api.latest import ComfyExtension, io

from .compare import Compare
from .degrade import Degrade
from .describe import DescribeDamage
from .examples import ExampleAudio, ExampleImage
from .loaders import AudioLDM2Loader, PixelModelLoader, register_folders
from .loss import TaskLoss
from .sampler import GuidedSampler
from .stock import ApplyGuidance, MatchingLatent

NODES = [
    AudioLDM2Loader,
    PixelModelLoader,
    ExampleAudio,
    ExampleImage,
    Degrade,
    DescribeDamage,
    TaskLoss,
    GuidedSampler,
    ApplyGuidance,
    MatchingLatent,
    Compare,
]


class Geodesic(ComfyExtension):
    async def on_load(self) -> None:
        register_folders()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return NODES
