"""A room, known or unknown. Degrade's defaults are the DGG paper's (Appendix B.2)."""

from ....core.tasks import Attachment, Number, Operation, Stage, Task

SHORTEST_DECAY, LONGEST_DECAY = 0.1, 10.0

_ROOM = Attachment("room", "audio", "For reverb: the room's impulse response.", is_response=True)
_DECAY_TIME = Number(
    "decay_time",
    None,
    SHORTEST_DECAY,
    LONGEST_DECAY,
    "seconds",
    "The room's RT60, where there is no impulse response.",
    flag="decay",
)
_LENGTH = Number("length", 5000 / 16_000, 0.01, 10.0, "seconds", "How long a synthetic room rings.")
_DECAY = Number("decay", 0.99, 0.5, 1.0, "", "Its gain in each millisecond.", step=0.001)

TASK = Task(
    name="reverb",
    package=__name__,
    help="Removes a room's reverb, given its impulse response, or else reduces it.",
    stage=Stage.SCENE,
    describe=Operation("operations:find", (_ROOM, _DECAY_TIME)),
    degrade={"reverb": Operation("operations:reverberate", (_ROOM, _LENGTH, _DECAY))},
)
