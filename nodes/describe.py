"""DescribeDamage: a measurement from damaged audio or a damaged picture, with no clean copy."""

from typing import Any

from comfy_api.latest import io

from ..audio import measurement as audio
from ..core.tasks import Task
from ..image.damage.likeness.distances import Likeness
from ..restore.diagnosis import GAPS, diagnose, examine, explain
from .sockets import CATEGORY, Measured, MeasurementSocket, join_reports, source_input
from .tasks import TASKS, chosen, task_inputs

AUTO = "auto"
MENU = {AUTO: (GAPS, GAPS.describe)} | {task.node_name: (task, task.describe) for task in TASKS}
"""`AUTO` looks for every kind of damage to audio, and has the settings of gaps."""


def _described(
    item: Any, task: Task, values: dict[str, Any], is_auto: bool
) -> tuple[Measured, str]:
    """A picture that a network judges is a reference, and takes the measurement's place."""
    if isinstance(item, audio.Measurement):
        diagnosis = diagnose(item.observed, [] if is_auto else [task], {task.name: values})
        return explain(item, *diagnosis.to_repair), diagnosis.report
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
            ],
            outputs=[MeasurementSocket.Output("measurement"), io.String.Output("report")],
        )

    @classmethod
    def execute(cls, source: Any, task: dict[str, Any], **wires: Any) -> Any:
        items = chosen(MENU, source, task, wires)
        is_auto = task["task"] == AUTO
        described = [_described(item, own, values, is_auto) for item, own, _, values in items]
        results, reports = zip(*described, strict=True)
        return io.NodeOutput(results, join_reports(reports))
