"""The mains, and its harmonics, picked up on the way to the recorder."""

from ....core.tasks import Number, Operation, Stage, Task

LOWEST_HERTZ, HIGHEST_HERTZ = 40.0, 70.0

_FOUND_MAINS = Number(
    "mains",
    None,
    LOWEST_HERTZ,
    HIGHEST_HERTZ,
    "Hz",
    "The hum's fundamental, for a tape that runs off speed and has it far from 50 or 60 Hz.",
)
_MAINS = Number("mains", 50.0, LOWEST_HERTZ, HIGHEST_HERTZ, "Hz", "The hum's fundamental.")
_SNR = Number("hum_snr", 15.0, -10.0, 60.0, "dB", "How far the hum lies under the music.", step=1.0)
_DRIFT = Number("drift", 0.03, 0.0, 0.2, "Hz", "How far the fundamental wanders each way.")

TASK = Task(
    name="hum",
    package=__name__,
    help="Subtracts mains hum at 50 or 60 Hz, with its harmonics.",
    stage=Stage.INTERFERENCE,
    when_found="repair",
    describe=Operation("operations:find", (_FOUND_MAINS,)),
    degrade={"hum": Operation("operations:add", (_MAINS, _SNR, _DRIFT))},
)
