"""The small regressions that were fitted on training music, and where their weights are kept."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import linear, silu

WEIGHTS = Path(__file__).parent / "weights"
LAYERS = 3
BLOCK = 2048
"""So many rows go through the layers at once, which keeps them in the cache."""

Weights = Mapping[str, Tensor]
"""A perceptron's matrices and offsets, as `0.weight`, `0.bias` and so on."""


def perceptron(weights: Weights, features: Tensor) -> Tensor:
    """Map (..., features) to (..., outputs), with a SiLU between the layers."""
    blocks = []
    for block in features.flatten(0, -2).split(BLOCK):
        for layer in range(LAYERS):
            block = silu(block) if layer else block
            block = linear(block, weights[f"{layer}.weight"], weights[f"{layer}.bias"])
        blocks.append(block)
    return torch.cat(blocks).unflatten(0, features.shape[:-1])


@cache
@torch.inference_mode(False)
def fitted(name: str) -> Weights:
    """Load the weights that `tools/starter/treble.py` saved under that name."""
    stored = load_file(WEIGHTS / f"{name}.safetensors")
    return {key: value.float() for key, value in stored.items()}
