"""Saying what is wrong with a picture. It is apart from `diagnosis`, which loads the audio code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from ..core.findings import Finding
from ..core.tasks import Task
from ..image.degradation import Degradation, Measurement
from ..image.picture import Picture


def describe(
    measurement: Measurement, tasks: Sequence[Task], settings: Mapping[str, Mapping[str, Any]]
) -> tuple[Measurement, str]:
    """Look for the damage of those linear `tasks`, the last to strike first.

    Return the measurement that it explains, and a report. `settings` is by the tasks' names.
    """
    measurement = replace(measurement, observed=measurement.observed.bled())
    findings: list[Finding[Degradation]] = []
    for task in sorted(tasks, key=lambda task: task.order, reverse=True):
        typed = settings.get(task.name, {})
        findings.append(task.run(task.describe, _patched(measurement), **typed))
        measurement = reduce(Measurement.explained_by, findings[-1].chain, measurement)
    report = "\n".join(finding.report for finding in findings)
    if any(d.scale == 1 for finding in findings for d in finding.chain):  # Only those measure it.
        report += f"\n{noise_report(measurement.noise)}"
    return _without_erased_holes(measurement), report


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
