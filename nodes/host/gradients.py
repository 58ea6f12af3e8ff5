"""Gradients through ComfyUI's models, whose weights were made under inference mode."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from comfy import model_management
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge, saved_tensors_hooks
from torch.overrides import TorchFunctionMode

from ...core.errors import GeodesicError

Stage = Callable[..., Tensor]
Packed = Callable[[], Tensor]
"""What autograd holds in place of a saved tensor. Calling it gives the tensor."""

_CONVOLUTIONS = (torch.conv1d, torch.conv2d, torch.conv_transpose1d, torch.conv_transpose2d)


def _is_plain(value: Any) -> bool:
    return type(value) in (Tensor, nn.Parameter)


def _alias(value: Any) -> Any:
    """A weight or an inference tensor as a constant that autograd can save. Memory is shared."""
    if type(value) in (list, tuple):
        return type(value)(map(_alias, value))
    if not _is_plain(value):
        return value
    if not value.is_inference():
        return value.detach() if isinstance(value, nn.Parameter) else value
    view = value.untyped_storage(), value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype, device=value.device).set_(*view)


def _shape_only(saved: Tensor) -> Packed:
    layout = saved.shape, saved.stride()
    return partial(torch.empty_strided, *layout, dtype=saved.dtype, device=saved.device)


def _by_reference(saved: Tensor) -> Packed:
    """Saved-tensor hooks turn off autograd's own check for overwriting, so it is made here."""
    kept, version = saved.detach(), saved._version

    def unpack() -> Tensor:
        if kept._version != version:
            raise RuntimeError("a saved activation was modified by an inplace operation")
        return kept

    return unpack


class _Recording(TorchFunctionMode):
    """Gives each operation weights that autograd can save, and chooses how to keep what it saves.

    ComfyUI streams weights through buffers that it reuses, so only resident ones are kept by
    reference. Activations are copied if the network `overwrites` them.
    """

    def __init__(self, networks: Sequence[nn.Module], overwrites: bool) -> None:
        super().__init__()
        weights = (weight for network in networks for weight in network.parameters())
        self.resident = {weight.untyped_storage() for weight in weights if _is_plain(weight)}
        self.overwrites = overwrites

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        args, kwargs = _alias(args), {k: _alias(v) for k, v in (kwargs or {}).items()}
        if function in _CONVOLUTIONS and len(args) > 1 and not args[1].requires_grad:
            with saved_tensors_hooks(self.pack_convolution, operator.call):
                return function(*args, **kwargs)
        return function(*args, **kwargs)

    def pack(self, saved: Tensor) -> Packed:
        if not _is_plain(saved) or saved.untyped_storage() in self.resident:
            return lambda: saved
        if saved.requires_grad and not self.overwrites:
            return _by_reference(saved)
        copy = saved.detach().clone()
        return lambda: copy

    def pack_convolution(self, saved: Tensor) -> Packed:
        """Autograd keeps a convolution's input, though only the kernel's gradient would read it."""
        return _shape_only(saved) if saved.requires_grad else self.pack(saved)


@contextmanager
def _recording(networks: Sequence[nn.Module], overwrites: bool) -> Iterator[None]:
    mode = _Recording(networks, overwrites)
    # This flag is how ComfyUI's own training turns off the kernels that have no backward.
    before, model_management.in_training = model_management.in_training, True
    try:
        with mode, saved_tensors_hooks(mode.pack, operator.call):
            yield
    finally:
        model_management.in_training = before


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Stage, network: nn.Module, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        ctx.function, ctx.network = function, network
        return function(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [saved.detach().requires_grad_() for saved in ctx.saved_tensors]
        with torch.enable_grad(), _recording([ctx.network], overwrites=False):
            # Holding only its place in the graph frees the output before the backward pass.
            output: Any = get_gradient_edge(ctx.function(*inputs))
        return None, None, *torch.autograd.grad([output], inputs, gradients)


def recomputed(function: Stage, network: nn.Module) -> Stage:
    """For use within `call`: a part of `network` that keeps only its inputs, and runs again.

    torch.utils.checkpoint would run it again outside the context that makes ComfyUI's networks
    differentiable, which gives wrong gradients and no error.
    """
    return partial(_Recomputed.apply, function, network)


def refusal(part: str, cause: str) -> GeodesicError:
    return GeodesicError(
        f"The {part} gives no gradients ({cause}), so it cannot be guided this way. If it is the "
        "diffusion model, turn through_model off and avoid ditto and freedom; otherwise choose "
        "another model."
    )


def call(
    function: Callable[[Tensor], Tensor],
    x: Tensor,
    networks: Sequence[nn.Module],
    *,
    overwrites: bool = True,
) -> Tensor:
    """`function`(x) in float32, differentiable if autograd is following x.

    `overwrites` may be false for networks that are known to leave their activations intact.
    """
    if not (torch.is_grad_enabled() and x.requires_grad):
        with torch.inference_mode():
            result = function(x)
        return result.to(torch.float32, copy=True)

    x = x.clone()
    entry = x.view_as(x)
    with _recording(networks, overwrites):
        result = function(entry.clone()).float()
    if not result.requires_grad:
        raise refusal("VAE", "it runs under no_grad")
    return _with_loss_scaling(entry, result)


def _with_loss_scaling(entry: Tensor, result: Tensor) -> Tensor:
    """Between the two, gradients travel near 1: in fp16 a loss's tiny ones would vanish."""
    scales: list[Tensor] = []

    def raise_(gradient: Tensor) -> Tensor:
        scales[:] = [gradient.abs().max().clamp(min=1e-30).log2().ceil().exp2()]
        return gradient / scales[0]

    entry.register_hook(lambda gradient: gradient * scales[0].to(gradient))
    result = result.view_as(result)
    result.register_hook(raise_)
    return result
