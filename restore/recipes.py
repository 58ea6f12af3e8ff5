"""Recipes: how the prior is sampled and what is done with the sample. The same for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..core.errors import GeodesicError
from ..core.guide import Space
from ..guidance.ditto import DITTO
from ..guidance.methods import DGG, DPS, DSG, MPGD, DiffuseGuide, FreeDoM, Method, TimeTravelling
from ..guidance.projection import ILVR, ScoreSDE
from ..guidance.schedule import Level, descend
from . import starts

Render = Literal["auto", "envelope", "decoder"]
Keep = Literal["auto", "best", "model"]

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (DGG, DPS, MPGD, DITTO, DSG, DiffuseGuide, FreeDoM, ILVR, ScoreSDE)
}
MOST_STEPS = 1000
MOST_STRENGTH = 100
SHORTEST_WINDOW_SECONDS, SMALLEST_TILE = 1, 64
"""These are the limits of what a user may choose."""
PAPER_DITTO_ROUNDS, PAPER_DITTO_STEPS = 100, 20
"""The paper recipe runs DITTO on music for so many rounds, of so many steps each."""
PAPER_REPEATS, PAPER_CLIP = 3, 0.2
"""The paper recipe's time-travel repeats and gradient clip, where a network judges a picture."""


@dataclass(frozen=True)
class Recipe:
    """The complete settings of one run: a named preset, with the user's `Choices` filled in.

    `method` takes `steps` steps, and its loss is measured in `space`.
    """

    name: str
    space: Space
    steps: int
    method: Method
    start: float = starts.PURE_NOISE
    """The ratio of noise to signal that the classical estimate is taken to."""
    typed_start: float = 0.0
    """It replaces `start`, and is a share of the model's levels, like KSampler's denoise."""
    render: Render = "auto"
    """How a sampled mel becomes audio: as an envelope on the estimate, or by the decoder."""
    keeps_measured: bool = True
    """Whether the measured data is put back into the sample."""
    temperature: float = 1.0
    """This scales the sampler's noise. Below 1 the prior invents less texture."""
    published: bool = False
    """Step sizes, time travel and the loss are the papers', whatever else works better."""

    @property
    def from_noise(self) -> bool:
        """Whether the run starts from pure noise, and not from the classical estimate."""
        return self.typed_start == 1 if self.typed_start else self.start == starts.PURE_NOISE

    def levels(self, trained: Sequence[Level]) -> list[Level]:
        """Choose the run's noise levels among those that a model was `trained` on."""
        below = sum(level.s <= self.start * level.a for level in trained if level.a)
        depth = 1 if self.from_noise else below / len(trained)
        return descend(trained, self.steps, self.typed_start or depth)


MUSIC = (
    Recipe("default", "mel", 30, DGG(), start=starts.AUDIO),
    Recipe("fast", "latent", 12, DGG(), start=starts.AUDIO),
    Recipe("paper", "output", 500, DGG(), render="decoder", keeps_measured=False, published=True),
)
IMAGES = (
    Recipe("default", "output", 50, DiffuseGuide()),
    Recipe("fast", "latent", 25, DiffuseGuide()),
    Recipe("paper", "output", 100, DiffuseGuide(), keeps_measured=False, published=True),
)
"""A picture's start depends on its damage and on the model, so the job fills that in."""
RECIPES = tuple(recipe.name for recipe in MUSIC)

# Raw step sizes suit one loss and one step count, so they belong to the paper recipe alone.
_Settings = dict[type[Method], dict[str, Any]]
_PAPER: _Settings = {DGG: {"bounded": False}, DSG: {"bounded": False}}
_MUSIC_PAPER: _Settings = _PAPER | {
    DPS: {"raw_step": 5e-4, "eta": 0.0},
    MPGD: {"raw_step": 5e-3, "eta": 0.0},
    DITTO: {"raw_step": 0.5, "eta": 1.0},
}
_IMAGE_PAPER: _Settings = _PAPER | {DPS: {"raw_step": 1.0, "through_model": True}}


@dataclass(frozen=True)
class Choices:
    """What a user asks for, before the medium and the model are known.

    0, None and "auto" leave a choice to the recipe or the model. `for_music` and `for_images` lay
    the rest over the preset that `recipe` names, and give a `Recipe`.
    """

    recipe: str = "default"
    method: Method | None = None
    strength: float = 1.0
    """This multiplies the method's own strength."""
    steps: int = 0
    start: float = 0.0
    """The share of the model's levels to start from, where 1 is pure noise."""
    temperature: float = 0.0
    render: Render = "auto"
    window_seconds: float = 0.0
    tile: int = 0
    """The side of a picture's tiles, in pixels."""
    seed: int = 0
    in_output: bool = False
    """Measure the loss in the waveform or pixels: the check on the cheaper spaces."""
    keep: Keep = "auto"
    """For audio: "best" checks the model against the estimate, and "model" does not."""
    is_prompted: bool = False
    """Whether the model runs under a prompt of the user's."""

    def __post_init__(self) -> None:
        limits = {"steps": MOST_STEPS, "start": 1, "temperature": 1, "strength": MOST_STRENGTH}
        for setting, most in limits.items():
            if not 0 <= (value := getattr(self, setting)) <= most:
                raise GeodesicError(f"{value:g} is no value for {setting}. Give 0 to {most}.")
        if 0 < self.window_seconds < SHORTEST_WINDOW_SECONDS or 0 < self.tile < SMALLEST_TILE:
            raise GeodesicError(
                f"A window needs at least {SHORTEST_WINDOW_SECONDS} s, and a tile "
                f"{SMALLEST_TILE} pixels. 0 is the model's."
            )

    def keeps_best(self, *, damage_is_made: bool) -> bool:
        """Whether to check the model. Left alone, a user who is experimenting gets it unchecked."""
        if self.keep != "auto":
            return self.keep == "best"
        steered = self.method or self.is_prompted or self.start or self.render != "auto"
        return not (damage_is_made or steered or self.for_music().published)

    def for_music(self) -> Recipe:
        """Return the recipe for audio."""
        recipe = self._over(MUSIC[RECIPES.index(self.recipe)], _MUSIC_PAPER)
        if recipe.published and isinstance(recipe.method, DITTO):
            method = replace(recipe.method, rounds=recipe.method.rounds or PAPER_DITTO_ROUNDS)
            return replace(recipe, method=method, steps=self.steps or PAPER_DITTO_STEPS)
        return recipe

    def for_images(self, *, by_network: bool) -> Recipe:
        """Return the recipe for a picture. `by_network` says that a network is part of its loss."""
        recipe = self._over(IMAGES[RECIPES.index(self.recipe)], _IMAGE_PAPER)
        method, repeats = recipe.method, 0
        if by_network and recipe.published:
            repeats = PAPER_REPEATS
            if isinstance(method, DiffuseGuide):
                method = replace(method, clip=method.clip or PAPER_CLIP)
        if isinstance(method, TimeTravelling):
            method = replace(method, repeats=method.repeats or repeats)
        return replace(recipe, method=method)

    def _over(self, recipe: Recipe, paper: _Settings) -> Recipe:
        """Lay these choices over a preset, with the papers' settings if it is the paper recipe."""
        method = self.method or recipe.method
        settings = paper.get(type(method), {}) if recipe.published else {}
        return replace(
            recipe,
            method=replace(method, strength=self.strength * method.strength, **settings),
            space="output" if self.in_output else recipe.space,
            steps=self.steps or recipe.steps,
            typed_start=self.start,
            temperature=self.temperature or recipe.temperature,
            render=recipe.render if self.render == "auto" else self.render,
        )
