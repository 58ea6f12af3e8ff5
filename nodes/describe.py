"""DescribeDamage: a measurement from damaged audio or a damaged picture, with no clean copy."""

from typing import Any

from comfy_api.latest import io

from ..audio import measurement as audio
from ..audio.recording import RATES
from ..core.tasks import Task
from ..image.damage.likeness.distances import Likeness
from ..restore.diagnosis import GAPS, diagnose, examine, explain
from .sockets import CATEGORY, Measured, MeasurementSocket, join_reports, source_input
from .tasks import TASKS, chosen, task_inputs
from .widgets import number

AUTO = "auto"
MENU = {AUTO: (GAPS, GAPS.describe)} | {task.node_name: (task, task.describe) for task in TASKS}
"""`AUTO` looks for every kind of damage to audio, and has the settings of gaps."""
RATE_HELP = (
    "Audio: the result's sample rate in Hz. The band that a higher one makes room for is filled. "
    "0 keeps the input's."
)


def _described(
    item: Any, task: Task, values: dict[str, Any], is_auto: bool, rate: int
) -> tuple[Measured, str]:
    """A picture that a network judges is a reference, and takes the measurement's place."""
    if isinstance(item, audio.Measurement):
        tasks = [] if is_auto else [task]
        diagnosis = diagnose(item.observed, tasks, {task.name: values}, rate=rate)
        return diagnosis.explain(item), diagnosis.report
    finding = examine(item.observed, task, **values)
    if isinstance(finding.degradation, Likeness):
        return finding.degradation, finding.report
    measurement = explain(item, finding)
    return measurement, f"{finding.report} Noise: {255 * measurement.noise:.1f} of 255."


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
            ],
            inputs=[
                source_input(
                    "Damaged audio, a damaged picture, or a measurement with more damage."
                ),
                *task_inputs(MENU, "What is wrong. auto finds what is clearly damage in audio."),
                number("rate", 0, 0, RATES[-1], RATE_HELP, optional=True),
            ],
            outputs=[MeasurementSocket.Output("measurement"), io.String.Output("report")],
        )

    @classmethod
    def execute(cls, source: Any, task: dict[str, Any], rate: int = 0, **wires: Any) -> Any:
        items = chosen(MENU, source, task, wires)
        is_auto = task["task"] == AUTO
        described = [_described(item, own, values, is_auto, rate) for item, own, _, values in items]
        results, reports = zip(*described, strict=True)
        return io.NodeOutput(results, join_reports(reports))
