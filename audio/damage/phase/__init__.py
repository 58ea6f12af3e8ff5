"""Phase retrieval: only the magnitudes of the short-time spectrum are known."""

from ....core.tasks import Operation, Stage, Task

TASK = Task(
    name="phase",
    package=__name__,
    help="Discards the phase, and rebuilds it from the magnitudes.",
    stage=Stage.ANALYSIS,
    when_found="never",
    describe=Operation("operations:find"),
    degrade={"phase": Operation("operations:discard")},
)
