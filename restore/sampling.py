"""One recipe run over the windows or tiles of one job."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ..core.guide import Guide
from ..core.words import counted
from ..guidance.loop import Denoiser, Problem
from ..guidance.schedule import Level, seeded_noise
from ..priors.prior import Place, Prior
from .recipes import Recipe

TRIAL_SHARE = 0.8
"""A trial takes this share of the steps, so that with its scoring it costs less than a window."""

NO_MODEL = "Repaired without a model."


class Update(NamedTuple):
    """A report of progress: `done` of the whole job's `total` passes through the denoiser.

    `estimate` is the latest x̂, a latent that `guide` can decode for a preview.
    """

    done: int
    total: int
    guide: Guide | None = None
    estimate: Tensor | None = None


Watcher = Callable[[Update], None]


def unwatched(update: Update) -> None:
    """Ignore an update, for a job that nobody watches."""


@dataclass(frozen=True)
class Restoration[Medium]:
    """A job's result, and what it has to say about it."""

    result: Medium
    damage: list[str]
    """A description of each degradation that was undone."""
    outcome: list[str]
    """Sentences on how that was done."""
    loss: float | None = None
    """The sample's loss before the measured data is put back, averaged over the windows."""
    curves: list[list[float]] = field(default_factory=list)
    """For each window, the loss at each guided pass, and last the sample's."""

    @property
    def report(self) -> str:
        return "\n".join([*self.damage, *self.outcome])

    def then(self, later: "Restoration[Medium]", between: str) -> "Restoration[Medium]":
        """Join this to a `later` repair of its result. `between` says what lay between the two."""
        earlier = [line for line in self.outcome if line != NO_MODEL or line not in later.outcome]
        damage, outcome = [*self.damage, *later.damage], [*earlier, between, *later.outcome]
        loss = self.loss if later.loss is None else later.loss
        return Restoration(later.result, damage, outcome, loss, [*self.curves, *later.curves])


@dataclass
class Sampler:
    """Runs one recipe on one prior for each of a job's `windows` in turn.

    Each window takes the next seed. The sampler tells `watch` of its progress over the whole job,
    and keeps each window's losses in `curves` for the report.
    """

    prior: Prior[object]
    recipe: Recipe
    seed: int
    windows: int
    watch: Watcher
    curves: list[list[float]] = field(default_factory=list)
    has_trial: bool = False
    """Whether the check samples a window of its own first."""
    _passes: int = 0

    @cached_property
    def levels(self) -> list[Level]:
        """The noise levels that the recipe visits, noisiest first."""
        return self.recipe.levels(self.prior.levels)

    @property
    def _trial_steps(self) -> int:
        return math.ceil(TRIAL_SHARE * self.recipe.steps)

    @cached_property
    def total(self) -> int:
        """How many passes through the denoiser it will report."""
        passes = self.recipe.method.passes
        trial = replace(self.recipe, steps=self._trial_steps).levels(self.prior.levels)
        return self.windows * passes(len(self.levels) - 1) + self.has_trial * passes(len(trial) - 1)

    def sample(
        self, guide: Guide, place: Place | None = None, start: float = 0, is_trial: bool = False
    ) -> Tensor:
        """Sample the next window under `guide`, and return its latent, (1, ...).

        A `start` replaces the recipe's own for this window, though never one that was typed.
        A trial leaves no curve, and the next window takes its seed as if it had never run.
        """
        steps = self._trial_steps if is_trial else self.recipe.steps
        recipe, losses = replace(self.recipe, start=start or self.recipe.start, steps=steps), []
        levels = recipe.levels(self.prior.levels)

        def observe(estimate: Tensor, loss: Tensor | None) -> None:
            self._passes += 1
            if loss is not None:
                losses.append(loss)
            self.watch(Update(self._passes, self.total, guide, estimate))

        def loop(denoise: Denoiser) -> Tensor:
            problem = Problem(
                denoise,
                guide.loss,
                levels,
                noise=seeded_noise(guide.latent, self.seed + len(self.curves), recipe.temperature),
                warm=None if recipe.from_noise else guide.latent,
                observe=observe,
                project=guide.project,
                shortcut=guide.shortcut,
            )
            return recipe.method.solve(problem)

        latent = self.prior.run(loop, guide.latent, levels, place)
        if not is_trial:
            self.curves.append(torch.cat([*losses, guide.loss(latent)]).tolist())
        return latent

    def finish[Medium](
        self, result: Medium, damage: list[str], unit: str, *notes: str
    ) -> Restoration[Medium]:
        """Wrap `result` with a report of the run. `unit` is the word for a window, or a tile."""
        recipe, windows = self.recipe, len(self.curves)
        loss = sum(curve[-1] for curve in self.curves) / windows
        lines = [
            *notes,
            f"Sampled with {recipe.method.name}, recipe {recipe.name}: "
            f"{counted(len(self.levels) - 1, 'step')} in {counted(windows, unit)}. "
            f"Loss {loss:.4g}.",
            *([] if recipe.keeps_measured else ["All of it is made anew."]),
        ]
        return Restoration(result, damage, lines, loss, self.curves)
