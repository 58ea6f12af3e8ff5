"""The guidance methods: each is its settings and one rule for the loop.

`strength` is 1 at the default and 0 for no guidance, whatever the loss and the step count.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ..core.norms import norm, ratio
from .loop import Problem, Rule, State, sample
from .step_sizes import (
    OVERSHOOT,
    DistanceOverGradients,
    guidance_rate,
    limit,
    polyak,
    trust_radius,
)

PARALLEL_SINE = 1e-6
"""Noise at a smaller angle to the gradient's line than this has no direction to turn in."""
FULL_POLYAK_STEPS = 30
"""DPS takes Polyak's whole step in runs up to this long. Longer runs scale it by this/steps."""
CORRECTION_STRENGTH = 1.5
"""A correction by DPS or MPGD moves x' at most as far downhill as DGG would at this strength."""
LEAST_SIGNAL_TO_NOISE = 1e-3
"""Below this a/s, DiffuseGuide's gradient for ε is so large that it would swamp all later ones."""


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to steer a diffusion sampler towards a low loss, together with its settings.

    Most methods define one `Rule`, which replaces the DDIM update in the shared loop. An instance
    is immutable and keeps nothing between runs. `name` is what a user types to choose it.

    Settings that several methods share mean the same in each. `eta` is DDIM's η. `through_model`
    takes the gradient through the denoiser, at the cost of a backward pass. `raw_step` is a fixed
    step size, as in the papers, in place of one that adapts to the loss.
    """

    name: ClassVar[str]
    strength: float = 1.0

    @abstractmethod
    def solve(self, problem: Problem) -> Tensor:
        """Run the sampler on `problem`, and return the sample x0, (B, ...)."""

    @property
    def differentiates_model(self) -> bool:
        """Whether a run needs gradients through the denoiser."""
        return bool(getattr(self, "through_model", False))

    def passes(self, steps: int) -> int:
        """Return how often a run of so many steps reports to its observer."""
        return steps

    def _run(self, problem: Problem, rule: Rule, eta: float = 1, through: bool = False) -> Tensor:
        start = problem.start(problem.noise(0))
        guide = rule if self.strength else None
        return sample(problem, start, guide, eta=eta, through=through, repeats=self.passes(1))


@dataclass(frozen=True, kw_only=True)
class TimeTravelling(Method):
    """A method that can take each step several times, which FreeDoM calls time travel."""

    usual_repeats: ClassVar[int] = 1
    repeats: int = 0
    """How often each step is taken, re-noised in between. 0 leaves it to the recipe."""

    def passes(self, steps: int) -> int:
        return steps * (self.repeats or self.usual_repeats)


@dataclass(frozen=True, kw_only=True)
class Spherical(Method):
    """A method that turns each step's noise z towards −∇L, and keeps it on its sphere.

    Gaussian noise in many dimensions lies close to a sphere, so x' stays a likely sample.
    """

    through_model: bool = False
    bounded: bool = True
    """Through the model, move no further than is useful. The papers always turn by λ, which in a
    short run drives a published model to saturated colours."""

    @abstractmethod
    def turn(self, noise: Tensor, downhill: Tensor, fraction: Tensor | float) -> Tensor:
        """Move `noise` by `fraction`, the papers' λ, of the way to the unit vector `downhill`."""

    def solve(self, problem: Problem) -> Tensor:
        def rule(state: State) -> Tensor:
            # At a = 0 the denoiser ignores x, so only g has a direction.
            through = state.through if state.step.now.a else None
            gradient = state.gradient if through is None else through
            length = norm(gradient)
            sine = torch.full_like(length, guidance_rate(problem.steps, self.strength))
            if through is not None and self.bounded:
                radius = state.step.sigma * norm(state.noise)
                sine = sine.minimum(self.strength * ratio(trust_radius(state), radius))
            turned = self.turn(state.noise, -ratio(gradient, length), sine.asin() / (math.pi / 2))
            return state.mean + state.step.sigma * torch.where(length > 0, turned, state.noise)

        return self._run(problem, rule, through=self.through_model)


@dataclass(frozen=True, kw_only=True)
class DGG(Spherical):
    """Diffusion Geodesic Guidance (Liao et al., Algorithm 4).

    The noise z moves λ of the way along the great circle to d = −‖z‖·g/‖g‖, an angle β away:

        z' = (sin((1 − λ)β)·z + sin(λβ)·d) / sin β
    """

    name = "dgg"

    def turn(self, noise: Tensor, downhill: Tensor, fraction: Tensor | float) -> Tensor:
        radius = norm(noise)
        along = (noise * downhill).sum(tuple(range(1, noise.ndim)), keepdim=True) / radius
        tangent = downhill - along * noise / radius
        # The exponential map (Appendix A) equals the slerp, and stays exact as β nears 0 or π.
        sine = norm(tangent)
        angle = torch.where(sine > PARALLEL_SINE, fraction * torch.atan2(sine, along), 0)
        return angle.cos() * noise + angle.sin() * radius * ratio(tangent, sine)


@dataclass(frozen=True, kw_only=True)
class DSG(Spherical):
    """Diffusion with Spherical Gaussian constraint (Yang et al., 2024).

    The noise z is mixed with d = −√n·g/‖g‖ as z + λ(d − z), and scaled back to the radius √n, where
    n is the number of its elements.
    """

    name = "dsg"

    def turn(self, noise: Tensor, downhill: Tensor, fraction: Tensor | float) -> Tensor:
        radius = math.sqrt(noise[0].numel())
        mixed = torch.lerp(noise, radius * downhill, fraction)
        return radius * ratio(mixed, norm(mixed))


@dataclass(frozen=True, kw_only=True)
class DPS(TimeTravelling):
    """Diffusion Posterior Sampling (Chung et al., 2023): x' ← x' − ζ·∂L/∂x.

    Unless `through_model` is set, ε is held fixed, so that ∂L/∂x = g/a. The step size ζ is
    Polyak's, bounded, unless `raw_step` or `distance_over_gradients` is set.
    """

    name = "dps"
    through_model: bool = False
    distance_over_gradients: bool = False
    eta: float = 1.0
    raw_step: float | None = None

    def solve(self, problem: Problem) -> Tensor:
        dog = DistanceOverGradients()

        def rule(state: State) -> Tensor:
            now, then = state.step.now, state.step.then
            if not now.a:
                return state.unguided
            gradient = state.gradient / now.a if state.through is None else state.through
            direction = self.strength * now.n * then.n * gradient
            if self.distance_over_gradients:
                size = now.s / now.n * dog(state.estimate, state.gradient)
            elif self.raw_step is not None:
                return state.unguided - self.raw_step * direction
            else:
                size = min(1, FULL_POLYAK_STEPS / problem.steps) * polyak(
                    state.loss, state.gradient
                )
                if state.through is not None:
                    farthest = self.strength * trust_radius(state)
                    size = size.minimum(ratio(farthest, norm(direction)))
            longest = guidance_rate(problem.steps, CORRECTION_STRENGTH * self.strength)
            return state.unguided - limit(size * direction, state, longest)

        return self._run(problem, rule, self.eta, self.through_model)


@dataclass(frozen=True, kw_only=True)
class FreeDoM(DPS):
    """FreeDoM (Yu et al., 2023), which is DPS through the denoiser, with time travel."""

    name = "freedom"
    usual_repeats = 2
    through_model: bool = True


@dataclass(frozen=True, kw_only=True)
class MPGD(TimeTravelling):
    """Manifold Preserving Guided Diffusion (He et al., 2024): x̂ ← x̂ − ζ·g.

    ε is then recomputed from the new x̂, so x' moves by −ζ·m·g. See `Step.m`.
    """

    name = "mpgd"
    eta: float = 1.0
    raw_step: float | None = None

    def solve(self, problem: Problem) -> Tensor:
        def rule(state: State) -> Tensor:
            direction = self.strength * state.step.m * state.gradient
            if self.raw_step is not None:
                return state.unguided - self.raw_step * direction
            longest = guidance_rate(problem.steps, CORRECTION_STRENGTH * self.strength)
            return state.unguided - limit(
                OVERSHOOT * polyak(state.loss, state.gradient) * direction, state, longest
            )

        return self._run(problem, rule, self.eta)


@dataclass(frozen=True, kw_only=True)
class DiffuseGuide(TimeTravelling):
    """DiffuseGuide's Algorithm 1: x̂ and ε both descend, each by distance over gradients.

    `strength` multiplies the paper's step. At 4, a published DDPM diverges from noise.
    """

    name = "diffuseguide"
    clip: float = 0.0
    """This bounds each element of g, which ties the result to the loss's scale. 0 is off."""
    descend: Literal["both", "estimate", "noise"] = "both"
    """Which of x̂ and ε descend."""

    def solve(self, problem: Problem) -> Tensor:
        estimate_size, epsilon_size = DistanceOverGradients(), DistanceOverGradients()

        def rule(state: State) -> Tensor:
            step, now = state.step, state.step.now
            g = state.gradient.clamp(-self.clip, self.clip) if self.clip else state.gradient
            size = torch.zeros_like(state.loss)
            if self.descend != "noise":
                size = size + estimate_size(state.estimate, g) * step.then.a
            if self.descend != "estimate" and now.a > LEAST_SIGNAL_TO_NOISE * now.s:
                noise_to_signal = now.s / now.a  # −∂x̂/∂ε, with x held.
                size = (
                    size
                    + epsilon_size(state.epsilon, noise_to_signal * g) * step.m * noise_to_signal**2
                )
            return state.unguided - self.strength * now.s / now.n * size * g

        return self._run(problem, rule)
