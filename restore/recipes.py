"""Recipes: how the prior is sampled and what is done with the sample. The same for every model."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from ..audio.losses import Space
from ..guidance.ditto import DITTO
from ..guidance.errors import GeodesicError
from ..guidance.methods import DGG, DPS, DSG, MPGD, DiffuseGuide, Method

Render = Literal["auto", "envelope", "decoder"]

METHODS: dict[str, type[Method]] = {m.name: m for m in (DGG, DPS, MPGD, DITTO, DSG, DiffuseGuide)}
MOST_STEPS = 1000


@dataclass(frozen=True)
class Recipe:
    name: str
    space: Space
    steps: int
    start: float
    """How far up the noise levels the classical estimate is taken. At 1, sampling starts from noise."""
    render: Render = "auto"
    keeps_measured: bool = True
    method: Method = DGG()

    def using(
        self, method: Method, steps: int = 0, start: float = 0, render: Render = "auto"
    ) -> Self:
        """With the user's choices. 0 and "auto" leave a choice to the recipe."""
        if not (0 <= steps <= MOST_STEPS and 0 <= start <= 1 and 0 <= method.strength <= 100):
            raise GeodesicError(
                f"Steps must be from 1 to {MOST_STEPS}, start from 0 to 1 and strength from 0 to 100."
            )
        published = self.name == "paper"
        return replace(
            self,
            method=method.as_published() if published else method,
            steps=steps or (20 if published and isinstance(method, DITTO) else self.steps),
            start=start or self.start,
            render=self.render if render == "auto" else render,
        )


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("default", "mel", steps=30, start=0.4),
        Recipe("fast", "latent", steps=25, start=0.4),
        Recipe("paper", "waveform", steps=500, start=1, render="decoder", keeps_measured=False),
    )
}
