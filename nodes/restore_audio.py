"""Restore Audio: the whole job for a recording, in one node."""

from typing import Any

from comfy_api.latest import io

from ..audio.damage import TASKS
from ..audio.guide.losses import Term
from ..audio.measurement import Measurement
from ..audio.recording import RATES, Recording
from ..core.tasks import Task
from ..restore.diagnosis import GAPS, Advice, diagnose
from .restore_base import HIDDEN, Case, RestoreNode, model_inputs
from .sockets import CATEGORY, as_audio, recordings
from .timeline import timeline
from .widgets import number

EVERYTHING = "all clear damage"
PLAIN_NAMES = {"gaps": "dropouts", "bandwidth": "lost treble"}
ONLY = {
    f"only {PLAIN_NAMES.get(task.name, task.name)}": task
    for task in sorted(TASKS.values(), key=lambda task: task.when_found != "repair")
    if task.when_found != "never"
}
SWITCHES = {
    "reduce_hiss": TASKS["hiss"],
    "restore_treble": TASKS["bandwidth"],
    "reduce_reverb": TASKS["reverb"],
}
"""These repairs are for what may be meant, so each is made only if it is switched on."""

REPAIR_HELP = (
    "All clear damage is dropouts, clicks, clipping and hum. One kind alone is repaired even where "
    "it is slight."
)
TIMES_HELP = (
    "Faults that you hear, besides those that are found. One range or point a line: 2.5-3, "
    "1:02.5 - 1:03, 62.5. Editing the regions on the timeline writes them here."
)
RATE_HELP = (
    "The result's sample rate in Hz. The treble that a higher one makes room for is filled. "
    "0 keeps the input's."
)
MODEL_HELP = "Optional. It helps with long dropouts and lost treble, and is loaded only for those."


def _to_ask_for(task: Task) -> str:
    ways = {own.name: f"set repair to {name}" for name, own in ONLY.items()}
    ways |= {own.name: f"switch on {name}" for name, own in SWITCHES.items()}
    return ways[task.name]


ADVICE = Advice(
    _to_ask_for,
    "Nothing was found that is clearly damage. If you hear a fault, drag over it on the timeline, "
    "or type its time into times.",
    f"To look for every kind of damage, set repair to {EVERYTHING}.",
)


class RestoreAudio(RestoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicRestoreAudio",
            display_name="Restore Audio",
            category=CATEGORY,
            description="Finds what is wrong with a recording, and repairs it. It needs no model.",
            search_aliases=[
                "declick",
                "declip",
                "denoise",
                "decrackle",
                "dehum",
                "dereverb",
                "remove hiss",
                "fix dropouts",
                "repair audio",
                "upsample audio",
            ],
            inputs=[
                io.Audio.Input("audio", tooltip="The recording. A clean one comes back untouched."),
                io.Combo.Input("repair", options=[EVERYTHING, *ONLY], tooltip=REPAIR_HELP),
                *(
                    io.Boolean.Input(name, default=False, tooltip=task.help)
                    for name, task in SWITCHES.items()
                ),
                io.String.Input(
                    "times",
                    default="",
                    multiline=True,
                    placeholder="Faults that were not found: 2.5-3, one a line.",
                    tooltip=TIMES_HELP,
                ),
                number("rate", 0, 0, RATES[-1], RATE_HELP, advanced=True),
                *model_inputs(MODEL_HELP, "positive"),
            ],
            hidden=HIDDEN,
            outputs=[
                io.Audio.Output("audio", tooltip="The restored recording."),
                io.Audio.Output("removed", tooltip="The input minus the output."),
                io.String.Output("report", tooltip="What was found, and what was done."),
            ],
            is_output_node=True,
        )

    @classmethod
    def diagnose(
        cls, audio: Any, repair: str, times: str, rate: int, **switches: bool
    ) -> list[Case]:
        tasks = [] if repair == EVERYTHING else [ONLY[repair]]
        also = [task for name, task in SWITCHES.items() if switches[name]]
        cases = []
        for item in recordings(audio):
            found = diagnose(item, tasks, {GAPS.name: {"times": times}}, rate=rate, also=also)
            term = Term(found.explain(Measurement(item)))
            cases.append(Case(item, term, found, found.report_with(ADVICE)))
        return cases

    @classmethod
    def present(
        cls, cases: list[Case], results: list[Recording]
    ) -> tuple[Any, Any, dict[str, Any]]:
        removed = [case.source.minus(own) for case, own in zip(cases, results, strict=True)]
        shown = timeline(cases[0].diagnosis, cases[0].source, results[0])
        return as_audio(results), as_audio(removed), shown
