"""Saying what is wrong with a picture. It is apart from `diagnosis`, which loads the audio code."""

from dataclasses import replace
from functools import reduce
from typing import Any

from ..core.findings import Finding
from ..core.tasks import Task
from ..image.degradation import Degradation, Measurement
from ..image.picture import Picture


def describe(measurement: Measurement, task: Task, **typed: Any) -> tuple[Measurement, str]:
    """Look for one linear task's damage. Return the measurement that it explains, and a report."""
    measurement = replace(measurement, observed=measurement.observed.bled())
    finding: Finding[Degradation] = task.run(task.describe, _patched(measurement), **typed)
    explained = _without_erased_holes(reduce(Measurement.explained_by, finding.chain, measurement))
    if finding.degradation is None:
        return explained, finding.report
    return explained, f"{finding.report} {noise_report(explained.noise)}"


def noise_report(deviation: float) -> str:
    return f"Noise: {255 * deviation:.1f} of 255."


def _patched(measurement: Measurement) -> Picture:
    """Fill the holes that are known. Their black edges would pass for sharp detail."""
    observed = measurement.observed
    for degradation in measurement.degradations:
        if degradation.lost(observed.size) is not None:
            observed = observed.with_pixels(degradation.estimate(observed.pixels, 0))
    return observed


def _without_erased_holes(measurement: Measurement) -> Measurement:
    """Drop an alpha that is the mask itself, as a mask editor saves it. It would hide the fill."""
    observed = measurement.observed
    if observed.alpha is not None:
        holes = (degradation.lost(observed.size) for degradation in measurement.degradations)
        if any(h is not None and h.any() and h.equal(observed.alpha < 1) for h in holes):
            return replace(measurement, observed=Picture(observed.pixels))
    return measurement
