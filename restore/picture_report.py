"""What a repair of a picture tells its user."""

from ..image.degradation import Measurement
from ..image.picture import Picture, in_range

NOTHING_TO_REPAIR = "Nothing to repair: the picture is unchanged."
USED_THE_GUESS = "Started from the first guess, and made it agree with the picture."
IGNORED_THE_GUESS = "The first guess was not used, since this run starts from pure noise."
COLOURS_OF_THE_GUESS = "This model cannot colourise, so the colours are the first guess's."


def cannot_colourise(has_model: bool) -> str:
    """Say that this model, or the lack of one, cannot choose colours, and what can."""
    cause = (
        "This model cannot colourise, since it knows no objects."
        if has_model
        else "Geodesic cannot colourise without a model."
    )
    return (
        f"{cause} Use SD 1.5, SDXL or Flux in ComfyUI, google/ddpm-celebahq-256 for a face, or "
        "google/ddpm-cifar10-32 for broad tints. Or give a colouriser's output as the first guess."
    )


def change(given: Measurement, restored: Picture) -> str:
    """Say how the size changed or, if it did not, how many pixels differ from the input."""
    (height, width), (new_height, new_width) = given.observed.size, restored.size
    if restored.size != given.observed.size:
        return f"Enlarged from {width}×{height} to {new_width}×{new_height} pixels."
    changed = int((restored.pixels != in_range(given.observed.pixels)).any(0).sum())
    if changed == height * width:
        return f"Changed all {changed:,} pixels."
    return f"Changed {changed:,} of {height * width:,} pixels, and kept the others exactly."
