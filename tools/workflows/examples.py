"""Make media/input/, the damaged examples that the templates load, from the clean ones."""

import shutil

from PIL import Image, ImageDraw

from geodesic_guidance.audio import damage, files
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.core.tasks import experiments

from ..server import ROOT
from .catalogue import SCRATCHED_PHOTO, STYLE, WORN_RECORDING

MEDIA = ROOT / "media"
FOLDER = MEDIA / "input"
WEAR = {
    "bandwidth": {"cutoff": 11_000},
    "hum": {"hum_snr": 20},
    "clicks": {"density": 2, "click_snr": 25},
    "gaps": {"times": "2.4-2.65\n5.5-5.58"},
}
"""The damage to the recording, in the order in which it strikes."""
SCRATCHES = (
    ((30, 0), (52, 70), (61, 150), (95, 255)),
    ((120, 40), (170, 75), (255, 96)),
    ((140, 230), (185, 170), (204, 128)),
)
"""The corners of each scratch on the photo, in pixels."""


def wear_recording() -> None:
    worn = Measurement(files.read(MEDIA / "example.flac").recording)
    for name, settings in WEAR.items():
        task, operation = experiments(damage.TASKS)[name]
        worn = worn.degraded_by(task.run(operation, worn.observed, 0, **settings))
    files.write(FOLDER / WORN_RECORDING, worn.observed, files.Properties("PCM_16", {}))


def scratch_photo() -> None:
    """The scratches are transparent, which is how the Mask Editor saves what is painted."""
    photo = Image.open(MEDIA / "example.png").convert("RGBA")
    for corners in SCRATCHES:
        ImageDraw.Draw(photo).line(corners, (255, 255, 255, 0), width=3)
    photo.save(FOLDER / SCRATCHED_PHOTO, optimize=True)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    wear_recording()
    scratch_photo()
    shutil.copyfile(MEDIA / "example.png", FOLDER / STYLE)
