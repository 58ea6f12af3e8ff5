"""The distances from a picture to a reference, as each kind of network sees them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from ....core.norms import norm
from ...guide.augment import Augmentation
from ...picture import Picture, luma, resize, size_of


@dataclass(frozen=True, eq=False)
class Likeness(ABC):
    """A measurement through a frozen network: a new picture should look to it like the reference.

    `aspect` is the report's word for what the two then share.
    """

    aspect: ClassVar[str]

    observed: Picture
    """The reference picture."""
    network: nn.Module

    def describe(self) -> str:
        return f"A new picture with the {self.aspect} of the reference."

    @abstractmethod
    def distance(self, pixels: Tensor, augment: Augmentation) -> Tensor:
        """Return the distance of `pixels`, (1, 3, H, W), for each augmented copy."""

    def _reference(self, like: Tensor) -> Tensor:
        return self.observed.pixels[None].to(like)


class Identity(Likeness):
    """The distance is 1 − cos between the two pictures' embeddings.

    An embedding has no geometry, so the reference is not augmented.
    """

    aspect = "identity"

    def distance(self, pixels: Tensor, augment: Augmentation) -> Tensor:
        target = self.network(self._reference(pixels))
        return 1 - cosine_similarity(self.network(augment(pixels)), target)


class Style(Likeness):
    """The distance is ‖G − G*‖/‖G*‖ of Gram matrices (Gatys et al., 2016), averaged over layers."""

    aspect = "style"

    def distance(self, pixels: Tensor, augment: Augmentation) -> Tensor:
        own, targets = (
            [layer @ layer.mT for layer in self.network(augment(x))]
            for x in (pixels, self._reference(pixels))
        )
        errors = [
            norm(gram - target) / norm(target) for gram, target in zip(own, targets, strict=True)
        ]
        return torch.stack(errors).mean(0).flatten()


class Parsing(Likeness):
    """The distance is Euclidean, between the class maps that a segmentation network makes."""

    aspect = "layout"

    def distance(self, pixels: Tensor, augment: Augmentation) -> Tensor:
        difference = self.network(augment(pixels)) - self.network(augment(self._reference(pixels)))
        return norm(difference * augment.visible(difference)).flatten()


class Sketch(Likeness):
    """The distance is Euclidean, from the picture's drawing to a reference that is a drawing."""

    aspect = "lines"

    @classmethod
    @torch.no_grad()
    def of(cls, photo: Picture, network: nn.Module) -> Self:
        """Take the network's own drawing of a photograph as the reference."""
        drawing = resize(network(photo.pixels[None])[0], photo.size)
        return cls(Picture.of(drawing.clamp(0, 1)), network)

    def distance(self, pixels: Tensor, augment: Augmentation) -> Tensor:
        drawing = self.network(augment(pixels))
        target = augment(resize(luma(self._reference(pixels)), size_of(drawing)))
        return norm((drawing - target) * augment.visible(drawing)).flatten()
