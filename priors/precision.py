"""The 16-bit formats that a device computes in faster than in float32."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for bfloat16. Emulated, that is several times slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older versions of torch do not tell.
    flags: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and any(map(flags.get, ("avx512_bf16", "amx_bf16")))


def for_denoiser(device: torch.device) -> torch.dtype:
    """Return a denoiser's fastest dtype. Cards use float16, which is finer than bfloat16."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if has_bfloat16(device) else torch.float32
