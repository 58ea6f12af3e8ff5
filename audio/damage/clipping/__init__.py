"""Peaks that were cut off flat, by a recorder or a mix with too little headroom."""

from ....core.tasks import Number, Operation, Stage, Task

_LEVEL = Number(
    "clip_level",
    None,
    0.001,
    10.0,
    "",
    "The level at which the peaks are cut off, where full scale is 1.",
    step=0.001,
)
_SDR = Number(
    "clip_sdr", 10.0, 1.0, 60.0, "dB", "The signal-to-distortion ratio that is left.", step=0.5
)

TASK = Task(
    name="clipping",
    package=__name__,
    help="Restores peaks that were cut off.",
    stage=Stage.CAPTURE,
    describe=Operation("operations:find", (_LEVEL,)),
    degrade={"clipping": Operation("operations:clip", (_SDR,))},
    when_found="repair",
)
