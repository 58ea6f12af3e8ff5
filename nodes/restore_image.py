"""Restore Image: the whole job for a picture, in one node."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..image.damage import TASKS
from ..image.degradation import Measurement
from ..image.guide.image_guide import Term
from ..image.picture import Picture, resize
from ..restore.picture_diagnosis import describe
from .restore_base import HIDDEN, Case, RestoreNode, model_inputs
from .sockets import CATEGORY, as_image, cut_out, for_each, masks, pictures
from .widgets import number

FILLING, ENLARGING = TASKS["inpainting"], TASKS["super-resolution"]
DEBLURRING, COLOURING = TASKS["deblurring"], TASKS["colourisation"]
DAMAGE, TRANSPARENCY = "damage to fill", "transparency"
MOST_FACTOR = 16

MASK_HELP = "Load Image's MASK. Paint over scratches and holes in its mask editor."
MASK_IS_HELP = (
    "Load Image sends both what you paint and a cut-out's transparency through its MASK. "
    "Choose transparency to keep a cut-out one."
)
COLOURISE_HELP = f"{COLOURING.help} It needs a model that knows colours, such as SD 1.5."
MODEL_HELP = "Optional. It invents detail for large holes and enlargements, and chooses colours."
NOTHING_ASKED = (
    "No mask is painted, and no repair is switched on. To fill scratches, right-click Load Image, "
    "paint over them in the mask editor, and wire its MASK to mask. Or raise enlarge, or switch "
    "on deblur or colourise."
)


class RestoreImage(RestoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicRestoreImage",
            display_name="Restore Image",
            category=CATEGORY,
            description="Fills painted scratches, and enlarges, sharpens or colourises a picture.",
            search_aliases=[
                "upscale",
                "deblur",
                "colorize",
                "colourise",
                "scratch",
                "inpaint",
                "enlarge",
                "sharpen",
                "restore photo",
            ],
            inputs=[
                io.Image.Input("image", tooltip="The picture. An alpha channel is kept."),
                io.Mask.Input("mask", optional=True, tooltip=MASK_HELP),
                io.Combo.Input("mask_is", options=[DAMAGE, TRANSPARENCY], tooltip=MASK_IS_HELP),
                number("enlarge", 1, 1, MOST_FACTOR, "How many times larger each side becomes."),
                io.Boolean.Input(
                    "deblur", default=False, tooltip=f"{DEBLURRING.help} A sharp one is left alone."
                ),
                io.Boolean.Input("colourise", default=False, tooltip=COLOURISE_HELP),
                *model_inputs(MODEL_HELP, "positive", "negative"),
            ],
            hidden=HIDDEN,
            outputs=[
                io.Image.Output("image", tooltip="The restored picture, with any transparency."),
                io.Image.Output("removed", tooltip="The difference. Black is unchanged."),
                io.String.Output("report", tooltip="What was found, and what was done."),
            ],
            has_intermediate_output=True,
        )

    @classmethod
    def diagnose(
        cls,
        image: Tensor,
        mask_is: str,
        enlarge: int,
        deblur: bool,
        colourise: bool,
        mask: Tensor | None = None,
    ) -> list[Case]:
        items, cases = pictures(image), []
        own_masks = for_each([None] if mask is None else masks(mask), len(items), "mask")
        for item, own in zip(items, own_masks, strict=True):
            picture = cut_out(item, own) if mask_is == TRANSPARENCY else item
            is_painted = mask_is == DAMAGE and own is not None and bool(own.any())
            asked = [
                (FILLING, is_painted),
                (ENLARGING, enlarge > 1),
                (DEBLURRING, deblur),
                (COLOURING, colourise),
            ]
            tasks = [task for task, is_asked in asked if is_asked]
            settings = {FILLING.name: {"mask": own}, ENLARGING.name: {"factor": enlarge}}
            measurement, report = describe(Measurement(picture), tasks, settings)
            cases.append(Case(picture, Term(measurement), None, report or NOTHING_ASKED))
        return cases

    @classmethod
    def present(cls, cases: list[Case], results: list[Picture]) -> tuple[Any, Any, dict[str, Any]]:
        removed = [_difference(case.source, own) for case, own in zip(cases, results, strict=True)]
        return as_image(results), as_image(removed), {}


def _difference(before: Picture, after: Picture) -> Picture:
    """How far each visible pixel moved. An enlargement is compared with a bicubic one."""
    pixels = before.pixels
    if before.size != after.size:
        pixels = resize(before.bled().pixels, after.size)
    moved = (pixels - after.pixels).abs_().clamp_(max=1)
    return Picture(moved if after.alpha is None else moved.mul_(after.alpha))
