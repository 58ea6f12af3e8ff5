"""Gradients through ComfyUI's models, whose weights were made under inference mode."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from comfy import model_management
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.overrides import TorchFunctionMode

from ..guidance.errors import GeodesicError


def _is_plain(value: Any) -> bool:
    return type(value) in (Tensor, nn.Parameter)


def _alias(value: Any) -> Any:
    """An inference tensor as an ordinary one over the same memory, which autograd can save."""
    if type(value) in (list, tuple):
        return type(value)(map(_alias, value))
    if not (_is_plain(value) and value.is_inference()):
        return value
    view = value.untyped_storage(), value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype, device=value.device).set_(*view)


class _Aliasing(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return function(*_alias(args), **{k: _alias(v) for k, v in (kwargs or {}).items()})


@contextmanager
def _recording(networks: Sequence[nn.Module]) -> Iterator[None]:
    """ComfyUI's networks overwrite activations and reuse weight buffers, so autograd gets copies.

    Only resident weights are safe to keep by reference.
    """
    weights = (weight for network in networks for weight in network.parameters())
    resident = {weight.untyped_storage().data_ptr() for weight in weights if _is_plain(weight)}

    def pack(saved: Tensor) -> Tensor:
        is_safe = not _is_plain(saved) or saved.untyped_storage().data_ptr() in resident
        return saved if is_safe else saved.detach().clone()

    # This flag is how ComfyUI's own training turns off the kernels that have no backward.
    before, model_management.in_training = model_management.in_training, True
    try:
        with _Aliasing(), saved_tensors_hooks(pack, lambda saved: saved):
            yield
    finally:
        model_management.in_training = before


def refusal(network: nn.Module, cause: str) -> GeodesicError:
    return GeodesicError(
        f"{type(network).__name__} gives no gradients ({cause}), so it cannot be guided this way. "
        "If it is the diffusion model, turn through_model off and avoid ditto and freedom; "
        "otherwise choose another model."
    )


def call(function: Callable[[Tensor], Tensor], x: Tensor, networks: Sequence[nn.Module]) -> Tensor:
    """`function`(x) in float32, differentiable if autograd is following x."""
    if not (torch.is_grad_enabled() and x.requires_grad):
        with torch.inference_mode():
            result = function(x)
        return result.to(torch.float32, copy=True)

    x = x.clone()
    entry = x.view_as(x)
    with _recording(networks):
        result = function(entry.clone()).float()
    if not result.requires_grad:
        raise refusal(networks[0], "it runs under no_grad")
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
