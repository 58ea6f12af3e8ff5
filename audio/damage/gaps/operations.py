"""Finding gaps in a damaged recording, and cutting them into a clean one."""

import random
from dataclasses import replace

import torch

from ....core.errors import GeodesicError
from ....core.findings import Finding, absent, confidence, given
from ...extents import WHOLE
from ...labels import parse_labels
from ...recording import Recording, downmix_weights, resample
from ...times import Label
from .dead_channels import all_dropouts, dead_channels, depth_in_channels
from .degradation import Gaps
from .dropouts import DEPTH_DB
from .regions import region_of

PLAIN_DEPTH_DB = 60
"""No music falls this far at once by itself."""
ROUNDING_SECONDS = 1e-6


def find(audio: Recording, times: str = "", reference: Recording | None = None) -> Finding[Gaps]:
    """The typed gaps, or else the dropouts. They may also borrow from the `reference`."""
    typed = parse_labels(times)
    finding = _as_typed(typed, audio) if typed else _as_found(audio)
    if reference is None or finding.degradation is None:
        return finding
    gaps = replace(finding.degradation, reference=_conformed(reference, audio))
    return replace(finding, degradation=gaps)


def _conformed(reference: Recording, audio: Recording) -> Recording:
    """Give the reference the audio's rate. If its channels differ, each gets their mix."""
    samples = reference.checked().samples.float()
    if len(samples) != len(audio.samples):
        samples = (downmix_weights(samples) @ samples)[None]
    samples = resample(samples, reference.rate, audio.rate)
    return Recording(samples.expand(len(audio.samples), -1), audio.rate)


def _as_found(audio: Recording) -> Finding[Gaps]:
    """A found list is as sure as its shallowest dropout."""
    if not (found := all_dropouts(audio)):
        return absent("No dropouts found.")
    shallowest = min(depth_in_channels(audio, region) for region in found)
    sure = confidence(shallowest, DEPTH_DB, PLAIN_DEPTH_DB)
    return Finding(Gaps(tuple(found), audio.rate), "Found:", sure)


def _as_typed(labels: list[Label], audio: Recording) -> Finding[Gaps]:
    """A plain range, in which some channels drop out and the others play on, spares the others."""
    typed = tuple(region_of(label, audio) for label in labels)
    lost = tuple(
        region._replace(channels=dead_channels(audio, region)) if label.extent == WHOLE else region
        for label, region in zip(labels, typed, strict=True)
    )
    source = "As given:" if lost == typed else "As given, but for the channels that play on:"
    return given(Gaps(lost, audio.rate), source)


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
