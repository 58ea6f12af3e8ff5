"""DITTO (Novack et al., 2024): gradient descent on the starting noise, through the whole run."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.norms import norm, ratio
from .loop import Denoiser, Problem, are_finite, divergence, sample
from .methods import Method
from .schedule import Level
from .step_sizes import polyak

USUAL_ROUNDS = 10
"""Each round costs a whole run and its backward pass. More fit the measurement more closely."""
LONGEST_STEP = 0.25
"""A step is at most this share of the noise's length. Longer ones leave it less Gaussian."""
BACKTRACK = 3
"""A step that raised the loss is tried again so many times shorter."""


class Recomputed(torch.autograd.Function):
    """A denoiser pass that keeps only its input, and runs again in the backward pass.

    torch.utils.checkpoint would recompute outside the context that makes ComfyUI's models
    differentiable, which gives wrong gradients and no error.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, level: Level, denoise: Denoiser) -> Tensor:
        ctx.save_for_backward(x)
        ctx.level, ctx.denoise = level, denoise
        return denoise(x, level)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(ctx.denoise(x, ctx.level), x, gradients)[0], None, None


class Round(NamedTuple):
    """One run from a starting noise, with its result, its loss and ∂L/∂noise."""

    noise: Tensor
    result: Tensor
    loss: Tensor
    gradient: Tensor


@dataclass(frozen=True, kw_only=True)
class DITTO(Method):
    """DITTO (Novack et al., 2024), which minimises L(sample(z)) over the starting noise z.

    Each round is an unguided run, differentiated from end to end, and one step of gradient descent.
    The best round's result is returned or, with `raw_step`, the last one's.
    """

    name = "ditto"
    rounds: int = 0
    """How many runs are made. 0 leaves the number to the recipe."""
    eta: float = 0.0
    raw_step: float | None = None

    @property
    def differentiates_model(self) -> bool:
        return True

    @property
    def _rounds(self) -> int:
        return (self.rounds or USUAL_ROUNDS) if self.strength else 1

    def passes(self, steps: int) -> int:
        return (steps + 1) * self._rounds

    def solve(self, problem: Problem) -> Tensor:
        checkpointed = replace(
            problem, denoise=lambda x, at: Recomputed.apply(x, at, problem.denoise)
        )
        # From a = 0, a fully stochastic first step would erase the noise being optimised.
        eta = self.eta if problem.levels[0].a else 0.0
        noise, best, trust = problem.noise(0), None, torch.tensor(1.0)
        for done in range(self._rounds):
            last = done == self._rounds - 1
            noise = noise.detach().requires_grad_(not last)
            with torch.set_grad_enabled(not last):
                result = sample(checkpointed, problem.start(noise), None, eta=eta)
                loss = problem.objective(result)
                gradient = noise * 0 if last else torch.autograd.grad(loss.sum(), noise)[0]
            if not are_finite(loss, gradient):
                raise divergence(f"the last step of round {done + 1}")
            problem.observe(result.detach(), loss.detach())
            tried = Round(
                *(x.detach() for x in (noise, result, loss.view_as(norm(noise)), gradient))
            )
            if best is None or self.raw_step is not None:
                best = tried
            else:  # A step that made an item worse is taken back, and tried again shorter.
                better = tried.loss < best.loss
                best = Round(
                    *(torch.where(better, *pair) for pair in zip(tried, best, strict=True))
                )
                trust = torch.where(better, trust, trust / BACKTRACK)
            noise = best.noise - self.strength * trust * self._size(best) * best.gradient
        assert best
        return best.result

    def _size(self, start: Round) -> Tensor | float:
        """Return the raw step size if there is one, and otherwise Polyak's, bounded."""
        if self.raw_step is not None:
            return self.raw_step
        longest = ratio(norm(start.noise) * LONGEST_STEP, norm(start.gradient))
        return torch.minimum(polyak(start.loss, start.gradient), longest)
