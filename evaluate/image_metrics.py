"""Scores of a restored picture against the clean, by torchmetrics. All take (3, H, W), 0 to 1."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from ..image.damage.likeness import networks
from ..image.picture import luma

LPIPS_BACKBONE = "timm/vgg16.tv_in1k"
"""torchvision's VGG-16, on which LPIPS was fitted, in safetensors."""
LPIPS_WEIGHTS = Path(__file__).parent / "lpips_vgg.safetensors"
FID_NETWORK = "timm/inception_v3.tf_in1k"


def scores(clean: Tensor, restored: Tensor) -> dict[str, Any]:
    """Return PSNR, SSIM, `consistency` (the brightness's mean squared error) and two pairs.

    PSNR rewards blur and grey, so `detail`, the total variation, and `colourfulness`, the deviation
    between the channels, are each given as [restored, clean].
    """
    from torchmetrics.functional import image

    pair = restored[None], clean[None]
    ssim: Any = image.structural_similarity_index_measure(*pair, data_range=1.0)
    return {
        "PSNR": image.peak_signal_noise_ratio(*pair, data_range=1.0).item(),
        "SSIM": ssim.item(),
        "consistency": (luma(clean) - luma(restored)).square().mean().item(),
        "detail": [image.total_variation(picture).item() for picture in pair],
        "colourfulness": [picture.std(1).mean().item() for picture in pair],
    }


def lpips() -> Callable[[Tensor, Tensor], float]:
    """Load LPIPS (Zhang et al., 2018) on VGG-16, as a function of the clean and the restored.

    torchmetrics' public class would read both its backbone and its weights from pickles.
    """
    from torchmetrics.functional.image.lpips import _LPIPS

    metric = _LPIPS(pretrained=False, net="vgg", pnet_rand=True)
    metric.load_state_dict(load_file(LPIPS_WEIGHTS), strict=False)
    backbone = networks.layers(LPIPS_BACKBONE).get_submodule("network").state_dict().values()
    metric.net.load_state_dict(dict(zip(metric.net.state_dict(), backbone, strict=True)))

    @torch.no_grad()
    def distance(clean: Tensor, restored: Tensor) -> float:
        return float(metric(clean[None], restored[None], normalize=True))

    return distance
