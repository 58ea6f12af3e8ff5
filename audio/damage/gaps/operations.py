"""Finding gaps in a damaged recording, and cutting them into a clean one."""

import random
from dataclasses import replace

import torch

from ....core.errors import GeodesicError
from ....core.findings import CERTAIN, Finding, absent, given
from ...dismissals import Dismissals
from ...extents import WHOLE
from ...labels import parse_labels
from ...recording import Recording
from ...times import Label
from . import TASK
from .degradation import Gaps
from .detection.channels import dead_channels
from .detection.survey import is_glitch, survey
from .listing import is_dip, read
from .regions import region_of, spans_of

ROUNDING_SECONDS = 1e-6


def find(audio: Recording, times: str = "", reference: Recording | None = None) -> Finding[Gaps]:
    """The typed gaps, the found ones, or both. They may also borrow from the `reference`."""
    dismissed, times = Dismissals.split(times)
    typed, wanted = read(times)

    def found() -> Finding[Gaps]:
        return dismissed.edit(TASK, _as_found(audio, only_glitches=wanted == "glitches"), audio)

    if not typed:
        finding = found()
    elif wanted == "nothing":
        finding = _as_typed(typed, audio)
    else:
        finding = _both(_as_typed(typed, audio), found())
    if reference is None or finding.degradation is None:
        return finding
    gaps = replace(finding.degradation, reference=reference.like(audio))
    return replace(finding, degradation=gaps)


def _as_found(audio: Recording, only_glitches: bool = False) -> Finding[Gaps]:
    lost, dips, doubts, sure, suspects = survey(audio)
    glitches = tuple(region for region in lost if is_glitch(region, audio.rate))
    if only_glitches:
        lost, dips, doubts, sure = glitches, (), (), CERTAIN
    if not (lost or dips):
        return replace(absent("No dropouts found."), doubts=doubts)
    avoided = None if only_glitches else tuple(spans_of(suspects))
    gaps = Gaps(lost, audio.rate, dips=dips, glitches=glitches, avoided=avoided)
    return Finding(gaps, "Found:", sure, doubts=doubts)


def _as_typed(labels: list[Label], audio: Recording) -> Finding[Gaps]:
    """A plain range, in which some channels drop out and the others play on, spares the others."""
    typed = Gaps.labelled(labels, audio)
    lost = [label for label in labels if not is_dip(label)]
    plain = {region_of(label, audio) for label in lost if label.extent == WHOLE}
    others = [region_of(label, audio) for label in lost if label.extent != WHOLE]
    spared = [region._replace(channels=dead_channels(audio, region)) for region in plain]
    gaps = replace(typed, lost=(*others, *spared))
    return given(
        gaps, "As given:" if gaps == typed else "As given, but for the channels that play on:"
    )


def _both(typed: Finding[Gaps], found: Finding[Gaps]) -> Finding[Gaps]:
    if typed.degradation is None or found.degradation is None:
        return replace(typed, doubts=found.doubts)
    gaps = typed.degradation.merged(found.degradation)
    return replace(found, degradation=gaps, source="As given, with what was found:")


def cut(clean: Recording, seed: int, times: str) -> Gaps:
    if not (labels := parse_labels(times)):
        raise GeodesicError("No gap is typed. Write one range a line, such as 2-3.")
    return Gaps.labelled(labels, clean)


def cut_at_random(clean: Recording, seed: int, ratio: float, duration: float) -> Gaps:
    """`ratio` of the audio, in pieces of `duration` at random places."""
    slots = int(clean.seconds / duration + ROUNDING_SECONDS)
    chosen = random.Random(seed).sample(range(slots), round(ratio * slots))
    return Gaps.at([(slot * duration, (slot + 1) * duration) for slot in chosen], clean)


def cut_periodically(clean: Recording, seed: int, interval: float, duration: float) -> Gaps:
    """A gap at the start of every interval."""
    if duration >= interval:
        raise GeodesicError("Periodic gaps would leave nothing. Make duration below interval.")
    starts = torch.arange(0, clean.seconds - ROUNDING_SECONDS, interval, dtype=torch.float64)
    return Gaps.at([(t, min(t + duration, clean.seconds)) for t in starts.tolist()], clean)
