"""DescribeDamage: a measurement from damaged audio or a damaged picture, with no clean copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..audio import measurement as audio
from ..audio.recording import RATES, Recording
from ..core.errors import GeodesicError
from ..core.findings import Finding
from ..core.tasks import Stage, Task
from ..image import degradation as image
from ..image.damage.likeness.distances import Likeness
from ..image.picture import Picture
from ..restore.diagnosis import GAPS, Diagnosis, diagnose, examine
from ..restore.picture_diagnosis import describe
from .sockets import (
    CATEGORY,
    Measured,
    MeasurementSocket,
    cut_out,
    for_each,
    join_reports,
    masks,
    pictures,
    recordings,
    source_input,
)
from .tasks import TASKS, chosen, task_inputs
from .timeline import timeline
from .widgets import number

AUTO, MASK = "auto", "mask"
MENU = {AUTO: (GAPS, GAPS.describe)} | {task.node_name: (task, task.describe) for task in TASKS}
"""`AUTO` looks for every kind of damage to audio, and has the settings of gaps."""
RATE_HELP = (
    "Audio: the result's sample rate in Hz. The band that a higher one makes room for is filled. "
    "0 keeps the input's."
)
GUESS_HELP = (
    "Another node's repair of the source, such as an upscaler's. It is refined, and made to agree "
    "with what was measured."
)


def _audio(
    item: audio.Measurement, task: Task, values: dict[str, Any], is_auto: bool, rate: int
) -> Diagnosis:
    return diagnose(item.observed, [] if is_auto else [task], {task.name: values}, rate=rate)


def _picture(
    item: image.Measurement, task: Task, values: dict[str, Any], mask: Tensor | None
) -> tuple[Measured, str]:
    """Diagnose a picture. One that a network judges becomes a reference, and not a measurement."""
    if task.stage is Stage.ANALYSIS:
        finding: Finding[Any] = examine(item.observed, task, **values)
        return finding.chain[0], finding.report
    if MASK not in values:
        item = replace(item, observed=cut_out(item.observed, mask))
    return describe(item, [task], {task.name: values})


def _guesses(first_guess: Any) -> Sequence[Recording | Picture | None]:
    if first_guess is None:
        return [None]
    return pictures(first_guess) if isinstance(first_guess, Tensor) else recordings(first_guess)


def _guessed(item: Measured, guess: Recording | Picture | None) -> Measured:
    match item, guess:
        case _, None:
            return item
        case audio.Measurement() as heard, Recording() as recording:
            return heard.guessed(recording)
        case image.Measurement() as seen, Picture() as picture:
            return replace(seen, guess=picture.bled())
        case Likeness(), _:
            raise GeodesicError("This task makes a new picture from noise. Unwire first_guess.")
    has, needs = ("audio", "a picture") if isinstance(guess, Recording) else ("a picture", "audio")
    raise GeodesicError(
        f"The source is {needs}, and first_guess is {has}. Wire a repair of the source."
    )


class DescribeDamage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DescribeDamage",
            display_name="Describe Damage",
            category=CATEGORY,
            description="Says what is wrong with audio or a picture. auto finds it in audio.",
            search_aliases=[
                "detect dropouts",
                "find cutoff",
                "dereverb",
                "declick",
                "declip",
                "denoise",
                "remove hum",
                "repair",
                "restore photo",
                "geodesic",
                "upscale",
                "deblur",
                "colorize",
                "scratch",
            ],
            inputs=[
                source_input(
                    "Damaged audio, a damaged picture, or a measurement with more damage."
                ),
                *task_inputs(MENU, "What is wrong. auto finds what is clearly damage in audio."),
                number("rate", 0, 0, RATES[-1], RATE_HELP, optional=True),
                io.MultiType.Input(
                    "first_guess", [io.Audio, io.Image], optional=True, tooltip=GUESS_HELP
                ),
            ],
            outputs=[MeasurementSocket.Output("measurement"), io.String.Output("report")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, source: Any, task: dict[str, Any], rate: int = 0, first_guess: Any = None, **wires: Any
    ) -> Any:
        items = list(chosen(MENU, source, task, wires))
        wired = [None] if wires.get(MASK) is None else masks(wires[MASK])
        own_masks = for_each(wired, len(items), MASK)
        guesses = for_each(_guesses(first_guess), len(items), "first_guess")
        results, reports = [], []
        shown: dict[str, Any] = {}
        for (item, own, _, values), mask, guess in zip(items, own_masks, guesses, strict=True):
            measured: Measured
            if isinstance(item, audio.Measurement):
                diagnosis = _audio(item, own, values, task["task"] == AUTO, rate)
                measured, report = diagnosis.explain(item), diagnosis.report
                shown = shown or timeline(diagnosis, item.observed)
            else:
                measured, report = _picture(item, own, values, mask)
            results.append(_guessed(measured, guess))
            reports.append(report)
        report = join_reports(reports)
        return io.NodeOutput(tuple(results), report, ui={**shown, "geodesic_report": [report]})
