"""Stretches of time that are lost. Degrade's defaults are the DGG paper's (Appendix B.2)."""

from ....core.tasks import Attachment, Number, Operation, Stage, Task, Times

_SPELLINGS = (
    "One range or point a line: 2.5-3, 1:02.5 - 1:03, 62.5. "
    "A channel or a band may follow: 2.5-3 left, 2.5-3 500-4000 Hz."
)
_FOUND_OR_TYPED = Times(
    "times",
    "",
    f"{_SPELLINGS} Or paste a report, or labels from Audacity, Reaper or Audition. "
    "With none, the dropouts are found. A line that says 'found' adds those to yours.",
    flag="gap",
)
_REFERENCE = Attachment(
    "reference", "audio", "For gaps: another take, or another copy, to borrow from as well."
)
_TYPED = Times("times", "2-3", f"{_SPELLINGS} Or paste an editor's labels.")
_RATIO = Number("ratio", 0.3, 0, 0.9, "", "The share of the time that is lost.")
_INTERVAL = Number("interval", 1.0, 0.02, 600.0, "seconds", "From one gap's start to the next.")
_DURATION = Number("duration", 0.1, 0.001, 5.0, "seconds", "The length of each gap.")

TASK = Task(
    name="gaps",
    package=__name__,
    help="Repairs dropouts, glitches and dips, and fills any stretches whose times are given.",
    stage=Stage.CARRIER,
    when_found="repair",
    has_events=True,
    describe=Operation("operations:find", (_FOUND_OR_TYPED, _REFERENCE)),
    degrade={
        "gaps": Operation("operations:cut", (_TYPED,)),
        "random gaps": Operation("operations:cut_at_random", (_RATIO, _DURATION)),
        "periodic gaps": Operation("operations:cut_periodically", (_INTERVAL, _DURATION)),
    },
)
