"""The nodes: thin schemas over `restore`, and the only code that imports ComfyUI."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from comfy_api.latest import ComfyExtension, io

from .compare import Compare
from .degrade import Degrade
from .describe import DescribeDamage
from .examples import ExampleAudio, ExampleImage, offer_examples
from .loaders import AudioLDM2Loader, PixelModelLoader, register_folders
from .loss import TaskLoss
from .restore_audio import RestoreAudio
from .restore_image import RestoreImage
from .sampler import GuidedSampler
from .save import SaveAudio
from .sockets import CATEGORY
from .stock import ApplyGuidance, MatchingLatent

NODES = [
    RestoreAudio,
    RestoreImage,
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
    SaveAudio,
]


def searchable(node: type[io.ComfyNode]) -> type[io.ComfyNode]:
    """Give a node the pack's name as an alias, since the editor's search ignores categories."""

    def define_schema(cls: type[io.ComfyNode]) -> io.Schema:
        schema = node.define_schema()
        return replace(schema, search_aliases=[*schema.search_aliases, CATEGORY])

    return type(node.__name__, (node,), {"define_schema": classmethod(define_schema)})


def check_folder_name() -> None:
    """ComfyUI's routes miss a name that a URL must escape, and its editor cuts one at a dot."""
    pack = Path(__file__).parent.parent
    if not re.fullmatch(r"[\w-]+", pack.name, re.ASCII):
        logging.warning(
            "Geodesic's nodes work, but its templates or help pages may not open from a folder "
            "named %r. Rename %s to 'geodesic', and restart ComfyUI.",
            pack.name,
            pack,
        )


class Geodesic(ComfyExtension):
    """The pack as ComfyUI loads it: its nodes, its model folder and its example files."""

    async def on_load(self) -> None:
        check_folder_name()
        register_folders()
        offer_examples()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [searchable(node) for node in NODES]
