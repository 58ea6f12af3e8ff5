"""The one sampling loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import torch
from torch import Tensor

from ..core.errors import GeodesicError
from ..core.norms import Objective
from .schedule import Level, Noise, Step

Denoiser = Callable[[Tensor, Level], Tensor]
"""A denoiser takes a noisy batch x and its level, and returns x̂, its estimate of the clean x0."""

Observer = Callable[[Tensor, Tensor | None], None]
"""An observer is told x̂, and its loss if that was measured, after each pass of the denoiser."""

EXACT_EVERY = 8
"""Where a loss has a shortcut, one step in so many is still guided by the loss itself."""


def ignore(estimate: Tensor, loss: Tensor | None) -> None:
    """Observe nothing, for a run that nobody watches."""


@dataclass(frozen=True)
class Problem:
    """An inverse problem as a method sees it: sample an x0 from the prior with a low loss L(x0).

    `denoise` is the prior, and `objective` is L, the data fidelity, such as ‖y − A(x0)‖. Tensors
    are batches of latents, (B, ...), and L gives one value for each item.
    """

    denoise: Denoiser
    objective: Objective
    levels: Sequence[Level]
    """The run visits these levels, noisiest first."""
    noise: Noise
    """Draw 0 starts the run; the steps take 1, 2, ..."""
    warm: Tensor | None = None
    """A first guess at x0, which is noised to the first level. Without one, the start is noise."""
    observe: Observer = ignore
    project: Callable[[Tensor], Tensor] | None = None
    """The projection x0 + A†(y − A·x0), where the measurement is linear in x0 itself."""
    shortcut: Objective | None = None
    """A cheap approximation of L, which holds near the x0 that L was last measured at."""

    @property
    def steps(self) -> int:
        return len(self.levels) - 1

    def at(self, step: int) -> "Problem":
        """Return the problem with the loss that guides `step`, from 1. The first is exact."""
        if self.shortcut and (step - 1) % EXACT_EVERY:
            return replace(self, objective=self.shortcut)
        return self

    def start(self, unit_noise: Tensor) -> Tensor:
        """Return x at the first level, made from `unit_noise` and the first guess, if any."""
        top = self.levels[0]
        return top.n * unit_noise if self.warm is None else top.a * self.warm + top.s * unit_noise


@dataclass(frozen=True)
class State:
    """Everything that a guidance rule may use in one step. Tensors are (B, ...), as x is.

    `estimate` and `epsilon` are the denoiser's x̂ and ε, `mean` is a'·x̂ + b·ε, and `noise` is the
    step's new draw z. See `Step`.
    """

    step: Step
    estimate: Tensor
    epsilon: Tensor
    mean: Tensor
    noise: Tensor
    loss: Tensor
    """L(x̂), shaped (B, 1, ...) to broadcast over each item."""
    gradient: Tensor
    """g = ∇L with respect to x̂."""
    through: Tensor | None
    """G = ∇L with respect to x, where it was taken through the denoiser."""

    @property
    def unguided(self) -> Tensor:
        """The plain DDIM result, x' = mean + σ·z."""
        return self.mean + self.step.sigma * self.noise


Rule = Callable[[State], Tensor]
"""A guidance rule turns one step's state into the next iterate, x'."""


def are_finite(*tensors: Tensor | None) -> Tensor:
    """Whether none holds a NaN or an infinity. The answer stays on the device."""
    return torch.stack([t.isfinite().all() for t in tensors if t is not None]).all()


def divergence(where: str) -> GeodesicError:
    return GeodesicError(
        f"Sampling diverged at {where}: the loss or its gradient is not finite. "
        "Lower the method's strength; if the model runs in 16 bits, try 32, with --fp32 in the "
        "command or --force-fp32 in ComfyUI."
    )


def differentiate(
    problem: Problem, x: Tensor, level: Level, through: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Denoise x, and return x̂, L(x̂), g = ∂L/∂x̂ and, if `through` the denoiser, G = ∂L/∂x."""
    x = x.detach().requires_grad_(through)
    with torch.set_grad_enabled(through):
        estimate = problem.denoise(x, level)
    with torch.enable_grad():
        estimate = estimate if through else estimate.detach().requires_grad_()
        loss = problem.objective(estimate)
        g, *rest = torch.autograd.grad(loss.sum(), [estimate, x] if through else [estimate])
    return estimate.detach(), loss.detach(), g, rest[0] if through else None


def sample(
    problem: Problem,
    x: Tensor,
    rule: Rule | None,
    *,
    eta: float = 1.0,
    through: bool = False,
    repeats: int = 1,
) -> Tensor:
    """Walk x down the levels, and return its variance-preserving form at the last.

    Without a rule the run is plain DDIM, and differentiable. With `repeats` above 1, each step is
    re-noised and taken again (FreeDoM's time travel). No step waits for the device, so a run that
    diverges is reported at its end.
    """
    draws, finite = map(problem.noise, count(1)), []
    for index, (now, then) in enumerate(pairwise(problem.levels), start=1):
        step, here = Step(now, then, eta), problem.at(index)
        for repeat in range(repeats):
            if repeat:
                x = now.a / then.a * x + now.s * step.fresh * next(draws)
            loss = gradient = through_gradient = None
            if rule is None:
                estimate = problem.denoise(x, now)
            else:
                estimate, loss, gradient, through_gradient = differentiate(here, x, now, through)
            epsilon = (x - now.a * estimate) / now.s
            mean = then.a * estimate + step.b * epsilon
            noise = next(draws)
            if rule is None or loss is None or gradient is None:
                x = mean + step.sigma * noise
            else:
                item_loss = loss.view(-1, *[1] * (x.ndim - 1))
                x = rule(
                    State(
                        step, estimate, epsilon, mean, noise, item_loss, gradient, through_gradient
                    )
                )
            finite.append(are_finite(x, loss, gradient, through_gradient))
            problem.observe(estimate.detach(), loss)
    if finite and False in (passes := torch.stack(finite).tolist()):
        raise divergence(f"step {passes.index(False) // repeats + 1} of {problem.steps}")
    return x / problem.levels[-1].n
