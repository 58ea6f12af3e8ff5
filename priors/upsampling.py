"""A decoder's upsamplers with 4/9 of the arithmetic and the same result."""

import torch
from torch import nn

_TAPS = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
"""Which of a 3-tap kernel's weights fall on the same input once that is doubled."""


def fold_upsamplers(decoder: nn.Module) -> None:
    """Doubling and then a 3×3 convolution is one 4×4 transposed convolution of stride 2."""
    for block in decoder.get_submodule("up_blocks").children():
        if isinstance(block.upsamplers, nn.ModuleList):
            block.upsamplers[0] = _fold(block.upsamplers[0].get_submodule("conv"))


def _fold(conv: nn.Module) -> nn.Module:
    weight, bias = conv.get_parameter("weight"), conv.get_parameter("bias")
    folded = nn.ConvTranspose2d(weight.shape[1], len(weight), 4, stride=2, padding=1, device="meta")
    kernel = _TAPS @ weight.transpose(0, 1) @ _TAPS.T
    folded.weight, folded.bias = nn.Parameter(kernel, requires_grad=False), bias
    return folded
