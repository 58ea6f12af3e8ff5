"""What `geodesic inspect` says of a picture."""

from argparse import Namespace
from typing import Any

from ..core.errors import GeodesicError
from ..core.findings import Finding
from ..image import files
from ..image.damage.deblurring import TASK as DEBLURRING
from ..image.picture import estimate_noise
from ..restore.picture_diagnosis import noise_report
from .picture_job import ASK_FOR_A_TASK


def inspect(args: Namespace) -> tuple[str, dict[str, Any]]:
    """Return the report, and the same for JSON. Blur is the only damage that can be found."""
    if args.labels:
        raise GeodesicError("Labels mark times in a recording. Leave out --labels for a picture.")
    source = files.read(args.input)
    picture, stored = source.picture.bled(), source.properties
    (height, width), noise = picture.size, estimate_noise(picture.pixels)
    blur: Finding[Any] = DEBLURRING.run(DEBLURRING.describe, picture)
    has_alpha = picture.alpha is not None
    kind = ("grey" if stored.is_grey else "RGB") + " with alpha" * has_alpha
    about = f"{width}×{height} pixels, {stored.bits}-bit {kind}. {noise_report(noise)}"
    finding = {
        "task": DEBLURRING.name,
        "found": blur.degradation is not None,
        "repaired_by_default": False,
        "confidence": round(blur.confidence, 2),
        "report": blur.report,
    }
    return "\n".join([about, blur.report, ASK_FOR_A_TASK]), {
        "width": width,
        "height": height,
        "bits": stored.bits,
        "grey": stored.is_grey,
        "alpha": has_alpha,
        "noise": noise,
        "findings": [finding],
    }
