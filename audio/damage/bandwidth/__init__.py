"""Everything above a cutoff is lost. Degrade's defaults are the DGG paper's (Appendix B.2)."""

from ....core.tasks import Number, Operation, Stage, Task

LOWEST_HERTZ = 100

_HELP = "The frequency above which the band is lost."
_FOUND_CUTOFF = Number("cutoff", None, LOWEST_HERTZ, 96_000, "Hz", _HELP)
_CUTOFF = Number("cutoff", 4000, LOWEST_HERTZ, 96_000, "Hz", _HELP)
_TREBLE = Number(
    "treble", 0.0, -24.0, 6.0, "dB", "Raises or lowers the new band.", step=0.5, is_optional=True
)
_FACTOR = Number("factor", 2, 2, 32, "", "As if the sample rate were this many times lower.")

TASK = Task(
    name="bandwidth",
    package=__name__,
    help="Gives a muffled recording its treble back.",
    stage=Stage.TRANSMISSION,
    describe=Operation("operations:find", (_FOUND_CUTOFF, _TREBLE)),
    degrade={
        "audio super-resolution": Operation("operations:downsample", (_FACTOR,)),
        "bandwidth": Operation("operations:cut", (_CUTOFF,)),
    },
)
