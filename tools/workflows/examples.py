"""Make media/input/, the damaged examples that the templates load, from the clean ones."""

import shutil
from typing import Any

from PIL import Image, ImageDraw

from geodesic_guidance.audio import damage, files
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.core.tasks import experiments

from ..server import ROOT
from .catalogue import MUFFLED_RECORDING, SCRATCHED_PHOTO, STYLE, WORN_RECORDING

MEDIA = ROOT / "media"
FOLDER = MEDIA / "input"
WEAR: dict[str, dict[str, dict[str, Any]]] = {
    WORN_RECORDING: {
        "hum": {"hum_snr": 20},
        "clicks": {"density": 2, "click_snr": 25},
        "gaps": {"times": "2.4-2.65\n5.5-5.58"},
    },
    MUFFLED_RECORDING: {"bandwidth": {"cutoff": 6000}},
}
"""The damage to each recording, in the order in which it strikes."""
SCRATCHES = (
    ((30, 0), (52, 70), (61, 150), (95, 255)),
    ((120, 40), (170, 75), (255, 96)),
    ((140, 230), (185, 170), (204, 128)),
)
"""The corners of each scratch on the photo, in pixels."""


def wear_recording(file: str) -> None:
    worn = Measurement(files.read(MEDIA / "example.flac").recording)
    for name, settings in WEAR[file].items():
        task, operation = experiments(damage.TASKS)[name]
        worn = worn.degraded_by(task.run(operation, worn.observed, 0, **settings))
    files.write(FOLDER / file, worn.observed, files.Properties("PCM_16", {}), overwrite=True)


def scratch_photo() -> None:
    """The scratches are transparent, which is how the Mask Editor saves what is painted."""
    photo = Image.open(MEDIA / "example.png").convert("RGB")
    intact = Image.new("L", photo.size, "white")
    for corners in SCRATCHES:
        ImageDraw.Draw(intact).line(corners, "black", width=3)
    photo = Image.composite(photo, Image.new("RGB", photo.size, "white"), intact)
    photo.putalpha(intact)
    photo.save(FOLDER / SCRATCHED_PHOTO, optimize=True)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for recording in WEAR:
        wear_recording(recording)
    scratch_photo()
    shutil.copyfile(MEDIA / "example.png", FOLDER / STYLE)
