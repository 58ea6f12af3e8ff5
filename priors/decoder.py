"""A VAE decoder made cheaper to differentiate, with the same values and gradients."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, group_norm, silu

_TAPS = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
"""Which of a 3-tap kernel's weights fall on the same input once that is doubled."""


def streamline(decoder: Any) -> None:
    """Rewrite a frozen diffusers `Decoder` in place, to need less memory and arithmetic."""
    for block in [decoder.mid_block, *decoder.up_blocks]:
        for resnet in block.resnets:
            if isinstance(resnet.nonlinearity, nn.SiLU):
                resnet.conv1 = _NormSiluConv(resnet.norm1, resnet.conv1)
                resnet.conv2 = _NormSiluConv(resnet.norm2, resnet.conv2)
                resnet.norm1 = resnet.norm2 = resnet.nonlinearity = nn.Identity()
        if getattr(block, "upsamplers", None):
            block.upsamplers[0] = _fold(block.upsamplers[0].conv)
    decoder.conv_out = _NormSiluConv(decoder.conv_norm_out, decoder.conv_out)
    decoder.conv_norm_out = decoder.conv_act = nn.Identity()


def _fold(conv: Any) -> nn.Module:
    """Doubling and then a 3×3 convolution is a 4×4 transposed one, at 4/9 of the arithmetic."""
    folded = nn.ConvTranspose2d(conv.in_channels, conv.out_channels, 4, 2, 1, device="meta")
    kernel = _TAPS @ conv.weight.transpose(0, 1) @ _TAPS.T
    folded.weight, folded.bias = nn.Parameter(kernel, requires_grad=False), conv.bias
    return folded


class _NormSiluConv(nn.Module):
    """Group norm, SiLU and a convolution as one layer, which saves only its input for backward."""

    def __init__(self, norm: nn.GroupNorm, conv: nn.Conv2d) -> None:
        super().__init__()
        self.norm, self.conv = norm, conv

    def forward(self, x: Tensor) -> Tensor:
        return _KeepingInputOnly.apply(x, self.norm, self.conv)


class _KeepingInputOnly(torch.autograd.Function):
    """Autograd would keep three maps here. A frozen convolution needs none, and the norm is cheap
    to run again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, norm: nn.GroupNorm, conv: nn.Conv2d) -> Tensor:
        ctx.save_for_backward(x)
        ctx.norm, ctx.conv = norm, conv
        return conv(silu(norm(x), inplace=True))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        x, norm = ctx.saved_tensors[0].detach().requires_grad_(), ctx.norm
        with torch.enable_grad():
            # Copies, since ComfyUI's weights are inference tensors, which autograd cannot save.
            weight, bias = (part.to(x.dtype, copy=True) for part in (norm.weight, norm.bias))
            normed = group_norm(x, norm.num_groups, weight, bias, norm.eps)
        # Under autocast, the forward convolution's precision is the one that its gradient has.
        kernel = ctx.conv.weight.to(gradients[0].dtype)
        gradient = conv_transpose2d(gradients[0], kernel, padding=ctx.conv.padding).to(x.dtype)
        torch.ops.aten.silu_backward(gradient, normed, grad_input=gradient)
        return torch.autograd.grad(normed, x, gradient)[0], None, None
