"""A Gaussian blur. Degrade's defaults are DiffuseGuide's (Appendix A)."""

from ....core.tasks import Number, Operation, Stage, Task

MOST_SIGMA = 30.0
_REMOVED = Number(
    "sigma", None, 0.3, MOST_SIGMA, "pixels", "The blur's deviation. Too much gives halos."
)
_ADDED = Number("sigma", 3.0, 0.3, MOST_SIGMA, "pixels", "The Gaussian's deviation.")

TASK = Task(
    name="deblurring",
    package=__name__,
    help="Measures a blur, and sharpens the picture.",
    stage=Stage.SCENE,
    describe=Operation("operations:describe", (_REMOVED,)),
    degrade={"deblurring": Operation("operations:degrade", (_ADDED,))},
)
