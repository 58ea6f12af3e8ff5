"""Steady broadband noise, from tape or from electronics."""

from ....core.tasks import Number, Operation, Stage, Task, Times

DEFAULT_REDUCTION_DB = 18.0

_REDUCTION = Number(
    "reduction",
    DEFAULT_REDUCTION_DB,
    1.0,
    40.0,
    "dB",
    "How far the hiss is lowered. More also takes the faintest of the music.",
    step=1.0,
)
_SAMPLE = Times(
    "noise_sample",
    "",
    "A stretch that holds nothing but the hiss, such as 0-1.5. With none, the hiss is found.",
)
_SNR = Number(
    "hiss_snr", 10.0, -10.0, 60.0, "dB", "How far the hiss lies under the music.", step=1.0
)

TASK = Task(
    name="hiss",
    package=__name__,
    help="Lowers steady hiss.",
    stage=Stage.NOISE,
    describe=Operation("operations:find", (_REDUCTION, _SAMPLE)),
    degrade={"hiss": Operation("operations:add", (_SNR,))},
)
