"""The kinds of damage to audio, one folder each. docs/architecture.md shows how to add one."""

from ...core.tasks import declared

TASKS = declared(
    __name__,
    [
        "gaps",
        "bandwidth",
        "reverb",
        "phase",
        "hum",
        "hiss",
        "clipping",
        "clicks",
    ],
)
