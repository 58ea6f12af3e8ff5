"""What a look at a damaged file finds for one kind of damage."""

from dataclasses import dataclass
from typing import Protocol


class Described(Protocol):
    """A degradation of either medium, which can describe itself for the report."""

    def describe(self) -> str: ...


CERTAIN = 1.0
BORDERLINE = 0.5


@dataclass(frozen=True)
class Finding[Damage: Described]:
    """The damage or None, how that came to be known, and how sure it is."""

    degradation: Damage | None
    source: str
    """The start of the report, such as "Found:", or all of it if there is no damage."""
    confidence: float
    """That the damage is there: 0 for none, `BORDERLINE` for what only just counts as damage, and
    `CERTAIN` for what is typed or plain. It ranks findings, and is no calibrated probability."""
    may_be_meant: bool = False
    """Whether it is repaired only if it is asked for, though its kind is usually plain damage."""
    doubts: tuple[str, ...] = ()
    """Sentences on what might be damage of this kind, and is left alone."""
    later: tuple[Damage, ...] = ()
    """More of the same task's damage, which struck afterwards and so is undone first."""

    @property
    def chain(self) -> tuple[Damage, ...]:
        """All that was found, in the order in which it struck."""
        return () if self.degradation is None else (self.degradation, *self.later)

    @property
    def report(self) -> str:
        if self.degradation is None:
            return "\n".join([self.source, *self.doubts])
        doubt = f"The confidence in this is {self.confidence:.2f}. " * (self.confidence < CERTAIN)
        damage = " ".join(degradation.describe() for degradation in self.chain)
        found = f"{doubt}{self.source} {damage}".strip()
        return "\n".join([found, *self.doubts])


def given[Damage: Described](degradation: Damage, source: str = "As given:") -> Finding[Damage]:
    """What the user says is there."""
    return Finding(degradation, source, CERTAIN)


def absent[Damage: Described](source: str) -> Finding[Damage]:
    """A finding of no damage, with `source` as its whole report."""
    return Finding(None, source, 0.0)


def confidence(evidence: float, borderline: float, certain: float) -> float:
    """Map `evidence` linearly from `borderline`..`certain` to `BORDERLINE`..`CERTAIN`, clamped."""
    share = min(max((evidence - borderline) / (certain - borderline), 0), 1)
    return BORDERLINE + (CERTAIN - BORDERLINE) * share
