"""Going through a recording window by window, so that each continues the one before it."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..audio.dsp.limiter import HIGHEST_INTEGER, limit
from ..audio.dsp.seams import splice
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..audio.times import clock
from ..core.errors import GeodesicError
from ..core.threads import in_parallel
from ..core.windows import Window, longest_span, plan, size_for

Refine = Callable[[Window, Tensor], Tensor]
"""Takes a window and its estimate, and returns the audio that the measured data is put into."""


def plan_windows(measurement: Measurement, seconds: float, everything: bool) -> list[Window]:
    """Windows over the damage, or over `everything`. Each gap lies whole in one of them."""
    observed, gaps = measurement.observed, measurement.gaps()
    size = round(seconds * observed.rate)
    for start, stop in gaps:
        where = f"The gap from {clock(start / observed.rate)} to {clock(stop / observed.rate)}"
        if stop - start > longest_span(size):
            raise GeodesicError(
                f"{where} is too long: at most {longest_span(size) / observed.rate:.2f} s can be "
                "filled by this model. Shorten it, or fill it without a model: give --model none, "
                "or unwire model and vae."
            )
        if stop - start == observed.length:
            raise GeodesicError(f"{where} is the whole audio. Leave some to restore it from.")
    spans = [(0, observed.length)] if everything else measurement.spans()
    return plan(spans, observed.length, size, whole=gaps)


def plan_estimates(measurement: Measurement, seconds: float) -> list[Window]:
    """Windows over the damage for a job with no model.

    They grow to hold the longest gap, and leave out the context that no estimate looks at.
    """
    longest = max((stop - start for start, stop in measurement.gaps()), default=0)
    seconds = max(seconds, size_for(longest) / measurement.observed.rate)
    windows = plan_windows(measurement, seconds, everything=False)
    reach = max((d.reach_seconds or seconds for d in measurement.degradations), default=seconds)
    return [window.trimmed(round(reach * measurement.observed.rate)) for window in windows]


def walk(
    measurement: Measurement,
    windows: list[Window],
    refine: Refine,
    keep_measured: bool,
    has_cores: bool = False,
) -> Recording:
    """Estimate, refine and put back each window. It starts from the finished audio before it.

    `has_cores` says that `refine` leaves the cores free, so the next windows are estimated on them.
    """
    rate, output = measurement.observed.rate, measurement.observed.samples.clone()
    # Vectorised kernels round each channel a little differently, and iterating magnifies that.
    twins = [next(i for i, other in enumerate(output) if other.equal(own)) for own in output]

    def estimated(window: Window) -> tuple[Window, Measurement, Tensor]:
        here = measurement.excerpt(window.start, window.stop)
        return window, here, here.estimate()

    for window, here, own in (in_parallel if has_cores else map)(estimated, windows):
        so_far = output[:, window.start : window.stop].float()
        estimate = splice(so_far, own, window.settled, rate)
        restored = splice(so_far, refine(window, estimate), window.settled, rate)
        restored = here.put_back(restored) if keep_measured else restored
        _write(output, window, restored[twins], rate)
    raises_peaks = any(degradation.raises_peaks for degradation in measurement.degradations)
    if keep_measured and measurement.is_local and not raises_peaks:
        peak = measurement.observed.peak  # Float audio may be past full scale already.
        for start, stop in measurement.spans():
            stretch = output[:, start:stop]
            stretch.copy_(limit(stretch, peak if peak > 1 else HIGHEST_INTEGER, rate))
    return Recording(output, rate)


def _write(output: Tensor, window: Window, restored: Tensor, rate: int) -> None:
    """The seam lies inside the finished part, where this window and the last still agree."""
    if not restored.isfinite().all():
        raise GeodesicError(
            f"The result near {clock(window.keep[0] / rate)} is not finite. "
            "Lower the method's strength; if the model runs in 16 bits, try 32."
        )
    old = output[:, window.start : window.keep[1]]
    seam = max(window.settled // 2, window.settled - rate // 2)
    new = splice(old.float(), restored[:, : old.shape[-1]], seam, rate)
    # Untouched samples keep any precision beyond float32.
    old.copy_(torch.where(new == old.float(), old, new))
