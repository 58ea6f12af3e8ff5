"""Clicks, crackle and ticks: bursts of a few milliseconds at most, added to the music."""

from ....core.tasks import Number, Operation, Stage, Task

_SENSITIVITY = Number(
    "sensitivity",
    0.5,
    0.0,
    1.0,
    "",
    "For clicks: raise it to take out fainter crackle, or lower it to take only the loudest.",
)
_DENSITY = Number("density", 20.0, 0.1, 200.0, "clicks a second", "How often they strike.", 0.1)
_LEVEL = Number("click_snr", 20.0, 0.0, 60.0, "dB", "The music's energy over the clicks'.", 1.0)

TASK = Task(
    name="clicks",
    package=__name__,
    help="Takes out a record's clicks and crackle, and digital ticks.",
    stage=Stage.CARRIER,
    when_found="repair",
    has_events=True,
    describe=Operation("operations:find", (_SENSITIVITY,)),
    degrade={"clicks": Operation("operations:scratch", (_DENSITY, _LEVEL))},
)
