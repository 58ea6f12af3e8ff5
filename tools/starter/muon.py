"""Muon for convolutions, in float32: torch's own takes only matrices, in slow bfloat16."""

import torch
from torch import Tensor, nn


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 by Newton-Schulz iteration (Jordan et al., 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon:
    """Orthogonalised momentum for kernels and matrices, Adam for the rest, at one learning rate."""

    def __init__(self, network: nn.Module) -> None:
        def is_matrix(p: Tensor) -> bool:
            return p.ndim > 1 and min(len(p), p[0].numel()) >= 8

        self.momenta = {p: torch.zeros_like(p) for p in network.parameters() if is_matrix(p)}
        rest = [p for p in network.parameters() if not is_matrix(p)]
        self.adam = torch.optim.Adam(rest, betas=(0.9, 0.99))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, momentum in self.momenta.items():
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 0.08)
                update = orthogonalise(weight.grad.lerp(momentum, 0.92).flatten(1))
                weight.mul_(1 - 0.03 * rate)
                weight.sub_(update.view(weight.shape), alpha=0.2 * rate * max(update.shape) ** 0.5)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
