"""Reading a mask, however its painter saved it."""

from pathlib import Path

from torch import Tensor

from .reading import read

HALF = 0.5
NEARLY_BLACK = 0.1
"""A pixel this close to black, or to white, counts as that tone."""
TWO_TONE_SHARE = 0.9
"""A drawing in black and white has at least this share of such pixels. The rest are soft edges."""


def read_mask(path: Path) -> Tensor:
    """Return (H, W) from 0 to 1, as the file is shown. White is lost, and so is any other colour.

    A file with transparency that is no such drawing marks by its alpha: either strokes on a clear
    layer, or holes erased from the picture, as ComfyUI's Mask Editor saves them.
    """
    file = read(path)
    pixels, alpha = file.picture.pixels, file.picture.alpha
    paint = pixels[0] if file.properties.is_grey else pixels.amax(0)
    if file.properties.format == "JPEG":  # It rings faintly around every stroke.
        return (paint > HALF).float()
    if alpha is None or alpha.min() == 1:
        return paint
    opacity = alpha[0]
    seen = paint[opacity > HALF]
    is_black, is_white = seen < NEARLY_BLACK, seen > 1 - NEARLY_BLACK
    if is_white.any() and (is_black | is_white).float().mean() > TWO_TONE_SHARE:
        return paint * opacity
    return opacity if opacity.mean() < HALF else 1 - opacity
