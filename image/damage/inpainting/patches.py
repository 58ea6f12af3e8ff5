"""Filling holes with patches from around them, by PatchMatch (Barnes et al., 2009)."""

import patchmatch
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from ...degradation import crop, cut
from ...picture import fill_smoothly, gaussian_blur, pad_to_multiple, resize, size_of
from .pieces import Piece, pieces
from .spectral import continue_spectra

RADIUS = 2
"""PatchMatch compares squares that reach so many pixels from their centres."""
REACH = 8.0
"""Edges are continued about so many pixels into a hole. Further in, that only blurs the patches."""
PEELS = (0, 3)
"""Each pass keeps a rim of so many pixels from the pass before, and refills the rest."""
PEEL_ROOM = 3
"""A later pass runs only if the hole is at least so many pixels deeper than that rim."""
SPECK_PIXELS = 48
"""A hole of so few pixels has no room for texture, and a smooth fill is far quicker."""
FEWEST_SOURCES = 64
"""With fewer intact patches than this to copy from, a piece is filled smoothly."""
LEVELS = 255
"""The library works in 8 bits."""
DEBANDING_SIGMA = 2.0
"""The steps of those 8 bits are smoothed over so many pixels."""
DETAIL_PATCH = 6
"""Detail is copied in half-overlapping squares of this side, in shrunken pixels."""
MOST_DETAIL_SOURCES, SEARCHED_AT_ONCE = 20_000, 256
"""The search for detail tries so many places, for so many patches at once, to bound its cost."""


def fill_from_patches(pixels: Tensor, lost: Tensor) -> Tensor:
    """Fill (3, H, W) where `lost`, (1, H, W), is true. Equal inputs give equal results."""
    filled = pixels.clone()
    for piece in pieces(lost):
        around = cut(filled, piece.box)
        around.copy_(torch.where(piece.own, _fill(around, piece), around))
    return filled


def _fill(pixels: Tensor, piece: Piece) -> Tensor:
    shrink = piece.shrink
    padded, unknown = (pad_to_multiple(x, shrink) for x in (pixels, piece.unknown.float()))
    small, hidden = avg_pool2d(padded, shrink), max_pool2d(unknown, shrink)
    if piece.own.sum() <= SPECK_PIXELS or _intact(hidden, DETAIL_PATCH).sum() < FEWEST_SOURCES:
        return fill_smoothly(pixels, (~piece.unknown).float())
    small = _synthesise(small, hidden > 0)
    if shrink == 1:
        return small
    enlarged = resize(small, size_of(padded))
    enlarged += _borrow_detail(padded - enlarged, small, hidden, shrink)
    return meet_rim(pixels, crop(enlarged, size_of(pixels)), piece.unknown)


def meet_rim(pixels: Tensor, fill: Tensor, unknown: Tensor) -> Tensor:
    """Shift `fill` smoothly until it equals the known `pixels`, as in Poisson blending."""
    mismatch = (pixels - fill) * ~unknown
    return fill + fill_smoothly(mismatch, (~unknown).float()) if mismatch.any() else fill


def _intact(hidden: Tensor, side: int) -> Tensor:
    """Return whether the square of `side` from each pixel is wholly known and in the picture."""
    outside = pad(hidden, (0, side - 1, 0, side - 1), value=1)
    return outside.unfold(1, side, 1).amax(-1).unfold(2, side, 1).amax(-1)[0] == 0


def _synthesise(pixels: Tensor, hidden: Tensor) -> Tensor:
    """Fill with patches, and mend the edges that they break near the rim.

    The mended rim says better what belongs further in, so a deep hole is then matched again.
    """
    depth = torch.from_numpy(ndimage.distance_transform_edt(hidden[0].numpy())).to(pixels)[None]
    trust = torch.exp(-((depth / REACH) ** 2))
    for peeled in PEELS:
        if peeled and depth.max() < peeled + PEEL_ROOM:
            break
        pixels = _match(pixels, depth > peeled)
        pixels = torch.lerp(pixels, continue_spectra(pixels, hidden), trust)
    return pixels


def _match(pixels: Tensor, hidden: Tensor) -> Tensor:
    """Run the library, with its 8 bits spread over the range that this crop uses."""
    low, high = pixels[:, ~hidden[0]].aminmax()
    step = (high - low).clamp(min=torch.finfo(pixels.dtype).eps) / LEVELS
    levels = ((pixels - low) / step).round().clamp(0, LEVELS).byte().movedim(0, -1)
    patchmatch.set_random_seed(0)
    matched = patchmatch.inpaint(levels.numpy(), hidden[0].numpy(), patch_size=RADIUS)
    stepped = torch.where(hidden, low + step * torch.from_numpy(matched).movedim(-1, 0), pixels)
    # Of all that rounds to the same levels, this is near the smoothest.
    smooth = gaussian_blur(stepped, DEBANDING_SIGMA).clamp(stepped - step / 2, stepped + step / 2)
    return torch.where(hidden, smooth, pixels)


def _borrow_detail(detail: Tensor, small: Tensor, hidden: Tensor, shrink: int) -> Tensor:
    """Give each patch of a shrunken fill the `detail` of the intact patch that is most like it.

    `detail` is what shrinking took away, at the full size. Without it a large fill is a blur.
    """
    side, hop = DETAIL_PATCH, DETAIL_PATCH // 2
    intact = _intact(hidden, side)[: 1 - side, : 1 - side]
    sources = intact.nonzero()
    sources = sources[:: 1 + len(sources) // MOST_DETAIL_SOURCES]
    rows, columns = (torch.tensor([*range(0, n - 1, hop), n - 1]) for n in intact.shape)
    targets = torch.cartesian_prod(rows, columns)
    targets = targets[~intact[*targets.T]]
    patches = small.unfold(1, side, 1).unfold(2, side, 1).movedim(0, 2)
    library = patches[*sources.T].flatten(1)
    nearest = [
        torch.cdist(patches[*some.T].flatten(1), library).argmin(1)
        for some in targets.split(SEARCHED_AT_ONCE)
    ]

    span = side * shrink
    taper = torch.sin(torch.pi * (torch.arange(span) + 0.5) / span)
    window = taper[:, None] * taper
    total, power = torch.zeros_like(detail), torch.zeros_like(detail[0])
    pairs = shrink * torch.cat([targets, sources[torch.cat(nearest)]], 1)
    for top, left, row, column in pairs.tolist():
        place = (top, top + span), (left, left + span)
        cut(total, place).addcmul_(window, detail[:, row : row + span, column : column + span])
        cut(power, place).addcmul_(window, window)
    # Unrelated detail adds in power, so this keeps its strength where patches overlap.
    return torch.where(power > 0, total / power.sqrt(), detail)
