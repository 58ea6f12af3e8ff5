"""The interface between a medium and the sampler, and the parts that a loss is made of."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol, get_args

import torch
from torch import Tensor

from .norms import Objective, norm

Space = Literal["latent", "mel", "output"]
"""How far a latent is decoded before its loss is measured. The cheapest comes first."""
SPACES: tuple[Space, ...] = get_args(Space)


class Guide(Protocol):
    """One window or tile of a measurement, expressed in one model's latent space.

    It gives the sampler a place to start and a loss to descend, and hides whether the medium is
    audio or a picture.
    """

    @property
    def latent(self) -> Tensor:
        """The encoded classical estimate, (1, ...), on the model's device."""

    @property
    def project(self) -> Callable[[Tensor], Tensor] | None:
        """The projection onto the measurement, if that is linear in the latent, or else None."""

    @property
    def shortcut(self) -> Objective | None:
        """A cheap approximation of `loss` near the latent that it was last given, or None."""

    def loss(self, latent: Tensor) -> Tensor:
        """Return the differentiable data fidelity of each item: (B, ...) → (B,)."""


def over_items(guides: Sequence[Guide], name: str, batch: Tensor) -> Tensor:
    """Apply each guide's method of that name to its own item of the batch."""
    return torch.cat([getattr(g, name)(x[None]) for g, x in zip(guides, batch, strict=True)])


class Part(NamedTuple):
    """One term of a loss: `weight` times the `distance` of the latent, decoded to `space`."""

    weight: float
    space: Space
    distance: Objective


def weighted_loss(
    parts: Sequence[Part], latent: Tensor, stages: dict[Space, Callable[[Tensor], Tensor]]
) -> Tensor:
    """Return the weighted sum of `parts` for each item of `latent`, (B,).

    `stages` are the decoders in order, each under the space that it leads to. They run only as far
    as some part needs.
    """
    decoded: dict[Space, Tensor] = {"latent": latent}
    value = latent
    for space, decode in stages.items():
        if all(part.space in decoded for part in parts):
            break
        decoded[space] = value = decode(value)
    return torch.stack([p.weight * p.distance(decoded[p.space]) for p in parts]).sum(0)


def latent_distance(estimate: Tensor, known: Tensor) -> Objective:
    """Return the loss ‖known·(z − estimate)‖, where `known` weighs each position of the latent z.

    The target is the encoded estimate, not the encoded measurement, since an encoder would spread
    the damage itself far and wide.
    """
    known = known.to(estimate)
    return lambda latent: norm(known * (latent - estimate)).flatten()
