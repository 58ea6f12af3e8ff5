"""Guiding a model whose latent decodes to pixels, or is pixels."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d

from ...core.guide import Part, Space, latent_distance, weighted_loss
from ...core.norms import Objective, norm
from ..damage.likeness.distances import Likeness
from ..degradation import Measurement, crop
from ..picture import pad_to_multiple, size_of
from .augment import Augmentation

AUGMENTATIONS = 8
"""A loss is averaged over so many augmented copies. More give a steadier gradient, at more cost."""


@dataclass(frozen=True)
class ImageCodec:
    """An image model's way between pixels and latents, and what it needs of a picture.

    For a model that samples pixels, `is_pixels` is set and both maps leave the values as they are.
    """

    encode: Callable[[Tensor], Tensor]
    """This maps pixels, (B, 3, H, W) from −1 to 1, to a latent."""
    decode: Callable[[Tensor], Tensor]
    """This maps a latent back to pixels. It is differentiable, and does not clamp."""
    multiple: int
    """The model takes sides that are multiples of this."""
    tile: int
    """The side of the pictures it was trained on."""
    is_pixels: bool = False
    downscale: int = 1
    """How many pixels a side one position of the latent covers."""
    highest_start: float = math.inf
    """The highest ratio of noise to signal that the model can make a picture from. Only a weak
    model's folder states this and the fields below."""
    highest_fill_start: float = math.inf
    """The same limit for a hole filled with patches, whose texture a weak model would smooth."""
    highest_guess_start: float = math.inf
    """The same limit for a first guess, for the same reason."""
    fill_reach: float = math.inf
    """The model improves on the estimate only up to so many pixels from the rim of a hole."""
    knows_colour: bool = True
    """Whether it knows what colours things have. One that knows only textures cannot colourise."""
    temperature: float = 1.0
    """The default deviation of the sampler's noise. Below 1, the model invents less texture."""


@dataclass(frozen=True)
class Term:
    """One weighted part of a picture's loss, averaged over so many augmented copies."""

    measurement: Measurement | Likeness
    weight: float = 1.0
    augmentations: int = AUGMENTATIONS


class ImageGuide:
    """The `Guide` for one tile: its encoded estimate, and the weighted sum of its terms' losses.

    `estimate` is (3, H, W), from 0 to 1. Where `settled`, (1, H, W), is true, earlier tiles have
    finished it, and the loss holds the sample to those pixels so that no seam shows.
    """

    shortcut = None

    def __init__(
        self,
        codec: ImageCodec,
        terms: Sequence[Term],
        space: Space,
        estimate: Tensor,
        settled: Tensor,
        seed: int,
    ) -> None:
        self.codec, self.size = codec, size_of(estimate)
        self.latent = codec.encode(2 * pad_to_multiple(estimate, codec.multiple)[None] - 1)
        self._estimate, self._settled = (x.to(self.latent.device) for x in (estimate, settled))
        self._generator = torch.Generator().manual_seed(seed)
        self._parts = [Part(term.weight, *self._distance(term, space)) for term in terms]
        self._linear = [t.measurement for t in terms if isinstance(t.measurement, Measurement)]
        is_linear = codec.is_pixels and len(self._linear) == len(terms)
        self.project = self._project if is_linear else None

    def pixels(self, latent: Tensor) -> Tensor:
        """Decode a latent to the tile's pixels, (B, 3, H, W), nominally from 0 to 1."""
        return crop(self.codec.decode(latent), self.size) / 2 + 0.5

    def loss(self, latent: Tensor) -> Tensor:
        return weighted_loss(self._parts, latent, {"output": self.pixels})

    def _distance(self, term: Term, space: Space) -> tuple[Space, Objective]:
        """Choose where a term is measured, and how. Only a mask can be measured in the latent."""
        measurement = term.measurement
        if isinstance(measurement, Likeness):
            return "output", self._by_network(measurement, term.augmentations)
        if space == "latent" and measurement.is_masked:
            lost = (measurement.lost().to(self._settled) & ~self._settled).float()
            lost = adaptive_max_pool2d(
                pad_to_multiple(lost, self.codec.multiple), size_of(self.latent)
            )
            return "latent", latent_distance(self.latent, 1 - lost)
        return "output", self._in_pixels(measurement, term.augmentations)

    def _in_pixels(self, measurement: Measurement, copies: int) -> Objective:
        """Only misfit beyond the noise's counts (Morozov): a closer fit would copy the noise."""
        observed = measurement.observed.pixels.to(self.latent.device)
        noise = measurement.noise * measurement.unit_noise(seed=1)[None].to(observed)

        def distance(pixels: Tensor) -> Tensor:
            augment = Augmentation.draw(copies, self._generator)
            # Augmenting the residual augments both sides alike, since the maps are linear.
            misfit = norm(augment(measurement.apply(pixels) - observed)).view(len(pixels), -1)
            beyond = (misfit.mean(1) - norm(augment(noise)).mean()).relu()
            seam = norm(self._settled * (pixels - self._estimate)).flatten() / measurement.scale
            # The paper's pixels run from −1 to 1, and its raw step sizes assume that.
            return 2 * norm(torch.stack([beyond, seam], dim=1)).flatten()

        return distance

    def _by_network(self, likeness: Likeness, copies: int) -> Objective:
        """The network's copy on the device lasts only as long as this guide."""
        likeness = replace(likeness, network=copy.deepcopy(likeness.network).to(self.latent.device))

        def distance(pixels: Tensor) -> Tensor:
            augment = Augmentation.draw(copies, self._generator)
            return torch.stack([likeness.distance(item[None], augment).mean() for item in pixels])

        return distance

    def _project(self, latent: Tensor) -> Tensor:
        pixels = self.pixels(latent)
        for measurement in self._linear:
            pixels = measurement.project(pixels)
        projected = latent.clone()
        crop(projected, self.size).copy_(2 * pixels - 1)
        return projected
