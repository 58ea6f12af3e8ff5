"""Filling holes and measuring blurs with no model."""

import io
import time
from argparse import Namespace
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw
from tabulate import tabulate
from torch import Tensor
from torchvision.transforms.functional import to_pil_image, to_tensor

from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.evaluate import image_metrics, image_study
from geodesic_guidance.evaluate.image_study import without_model
from geodesic_guidance.image.damage import deblurring, inpainting
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.picture import Picture, gaussian_blur
from geodesic_guidance.restore.picture_diagnosis import describe

LARGE = (4000, 3000)


def box(seed: int) -> Hole:
    mask = torch.zeros(1, 256, 256, dtype=torch.bool)
    mask[:, 96:160, 96:160] = True
    return Hole(mask)


def strokes(seed: int) -> Hole:
    mask, draw = Image.new("1", (256, 256)), np.random.default_rng(seed)
    for stroke in range(4):
        a, b = draw.integers(0, 256, 2).tolist()
        ImageDraw.Draw(mask).line((20, a, 236, b) if stroke % 2 else (a, 20, b, 236), 1, 6)
    return Hole(to_tensor(mask) > 0)


def saved(pixels: Tensor, quality: int | None = None) -> Tensor:
    """Round to 8 bits, and code as a JPEG if a `quality` is given."""
    image, file = to_pil_image((255 * pixels.clamp(0, 1)).round().byte()), io.BytesIO()
    if quality is None:
        return to_tensor(image)
    image.save(file, "JPEG", quality=quality)
    return to_tensor(Image.open(file))


STORED: dict[str, Callable[[Tensor], Tensor]] = {
    "8 bits": saved,
    "noise of 0.02": lambda pixels: saved(pixels + 0.02 * torch.randn_like(pixels)),
    "JPEG 90": lambda pixels: saved(pixels, 90),
    "JPEG 75": lambda pixels: saved(pixels, 75),
}


def psnr(clean: Tensor, restored: Tensor) -> float:
    return -10 * (clean - restored).square().mean().log10().item()


def holes(pictures: list[Picture]) -> None:
    lpips = image_metrics.lpips()
    for damage in (box, strokes):
        scores = []
        for seed, clean in enumerate(pictures):
            measurement = Measurement(clean).degraded_by(damage(seed))
            fills = measurement.baseline(), without_model(measurement).pixels
            scores.append([[score(clean.pixels, x) for score in (psnr, lpips)] for x in fills])
        headers = damage.__name__, "PSNR", "LPIPS"
        print(tabulate(np.mean(scores, 0), headers, showindex=["smooth", "no model"]), "\n")


def loss_by_measuring(clean: Tensor, blurred: Tensor, sigma: float) -> float:
    """Return how many dB the measured blur's result is under the true one's."""
    observed = Measurement(Picture(blurred))
    measurements = observed.explained_by(Blur(sigma)), describe(observed, [deblurring.TASK], {})[0]
    true, measured = (psnr(clean, without_model(m).pixels) for m in measurements)
    return true - measured


def blurs(pictures: list[Picture]) -> None:
    torch.manual_seed(0)
    rows, cleans = [], [picture.pixels for picture in pictures]
    for name, store in STORED.items():
        sharp = [describe(Measurement(Picture(store(x))), [deblurring.TASK], {})[0] for x in cleans]
        row = [name, f"{sum(not m.degradations for m in sharp)} of {len(sharp)}"]
        for sigma in (1, 2, 3):
            losses = [loss_by_measuring(x, store(gaussian_blur(x, sigma)), sigma) for x in cleans]
            row.append(f"{np.mean(losses):.2f}, {max(losses):.2f}")
        rows.append(row)
    print(tabulate(rows, ["mean and worst loss in dB", "sharp, left alone", "σ 1", "σ 2", "σ 3"]))


def speed(image: Image.Image) -> None:
    mask, picture = Image.new("1", LARGE), Picture(to_tensor(image.convert("RGB").resize(LARGE)))
    ImageDraw.Draw(mask).line((100, 200, 3900, 2800), 1, 8)
    start = time.process_time()
    settings = {inpainting.TASK.name: {"mask": to_tensor(mask)[0]}}
    without_model(describe(Measurement(picture), [inpainting.TASK], settings)[0])
    print(f"A scratch across 12 megapixels takes {time.process_time() - start:.1f} CPU seconds.")


def main(args: Namespace) -> None:
    paths = files_in(args.folder, image_study.SUFFIXES, args.limit)
    if args.part == "speed":
        speed(Image.open(paths[0]))
    else:
        {"holes": holes, "blur": blurs}[args.part]([image_study.load(path) for path in paths])
