"""The recordings and photographs that the templates run on."""

import logging
import shutil
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io
from PIL import Image
from torchvision.transforms.functional import to_tensor

from ..audio import files
from ..evaluate import music_study
from ..image.picture import Picture
from .sockets import CATEGORY, as_audio, as_image

MEDIA = Path(__file__).parent.parent / "media"
WHOLE, PAPER_CLIP = "8 s, stereo, 44.1 kHz", "5 s, mono, 16 kHz"


def offer_examples() -> None:
    """Copy the templates' files to the input folder, the only one that the stock loaders list."""
    folder = Path(folder_paths.get_input_directory())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for example in (MEDIA / "input").iterdir():
            if not (folder / example.name).exists():
                shutil.copyfile(example, folder / example.name)
    except OSError as error:
        logging.warning(
            "Geodesic could not copy its examples to %s (%s). In its templates, choose a file of "
            "your own.",
            folder,
            error.strerror,
        )


class ExampleAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicExampleAudio",
            display_name="Example Recording",
            category=CATEGORY,
            description="Eight seconds of music to try things on. Load Audio takes its place.",
            search_aliases=["sample audio", "test music"],
            inputs=[
                io.Combo.Input(
                    "clip",
                    options=[WHOLE, PAPER_CLIP],
                    optional=True,
                    tooltip="The whole example, or its start as the DGG paper prepares a clip.",
                )
            ],
            outputs=[io.Audio.Output()],
        )

    @classmethod
    def execute(cls, clip: str = WHOLE) -> Any:
        file = MEDIA / "example.flac"
        recording = music_study.load(file) if clip == PAPER_CLIP else files.read(file).recording
        return io.NodeOutput(as_audio([recording]))


class ExampleImage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicExampleImage",
            display_name="Example Photo",
            category=CATEGORY,
            description="A 256×256 photograph to try things on. Load Image takes its place.",
            search_aliases=["sample image", "test picture"],
            outputs=[io.Image.Output()],
        )

    @classmethod
    def execute(cls) -> Any:
        with Image.open(MEDIA / "example.png") as photo:
            return io.NodeOutput(as_image([Picture(to_tensor(photo))]))
