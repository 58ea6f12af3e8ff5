"""The recording and the photograph that the quick starts run on."""

from pathlib import Path
from typing import Any

from comfy_api.latest import io
from PIL import Image
from torchvision.transforms.functional import to_tensor

from ..audio import files
from ..image.picture import Picture
from .sockets import CATEGORY, as_audio, as_image

MEDIA = Path(__file__).parent.parent / "media"


class ExampleAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicExampleAudio",
            display_name="Example Recording",
            category=CATEGORY,
            description="Eight seconds of music to try things on. Load Audio takes its place.",
            search_aliases=["sample audio", "test music"],
            outputs=[io.Audio.Output()],
        )

    @classmethod
    def execute(cls) -> Any:
        return io.NodeOutput(as_audio([files.read(MEDIA / "example.flac").recording]))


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
