"""What makes everyday repairs quick, and that it changes no result."""

import subprocess
import sys
import threading
from collections.abc import Iterator

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from geodesic_guidance.audio.damage.clicks.operations import scratch
from geodesic_guidance.audio.damage.gaps import borrowing
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.operations import find
from geodesic_guidance.audio.dsp import autoregression, basics
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.threads import in_parallel
from geodesic_guidance.restore.diagnosis import diagnose
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import Choices
from geodesic_guidance.restore.trial import Trial

RATE = 8000


def chord(seconds: float, rate: int = RATE) -> Recording:
    times = torch.arange(round(seconds * rate), dtype=torch.float64) / rate
    tones = sum((2 * torch.pi * hertz * times).sin() for hertz in (233, 317, 741, 1290))
    noise = torch.randn(2, len(times), generator=torch.Generator().manual_seed(0))
    return Recording((0.1 * tones + 0.001 * noise).float(), rate)


@pytest.fixture
def two_threads() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_a_typed_click_loads_no_model_code_and_no_scipy_signal(tmp_path):
    source, audio = tmp_path / "in.wav", chord(3, 44_100)
    soundfile.write(source, audio.samples.T, audio.rate)
    words = ["restore", str(source), str(tmp_path / "out.wav"), "--gap", "1.5"]
    code = (
        f"import sys, geodesic_guidance.cli as c; assert not c.main({words}); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    slow = {"scipy.signal", "scipy.stats", "scipy.optimize", "huggingface_hub", "diffusers"}
    assert not slow & set(done.stdout.split())


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 12), st.booleans())
def test_the_basics_agree_with_scipy(seed, distance, has_plateaus):
    random = np.random.default_rng(seed)
    row = np.convolve(random.normal(size=200), np.ones(4)).repeat(1 + has_plateaus)
    _, found = signal.find_peaks(row, 1, distance=distance, width=0, rel_height=0.3)
    edges = np.stack([found["left_ips"], found["right_ips"]], axis=1)
    np.testing.assert_allclose(basics.peak_edges(row, 1, distance, 0.3), edges)
    np.testing.assert_allclose(basics.tukey(seed + 2), signal.windows.tukey(seed + 2), atol=1e-12)
    taps, rows = row[:distance], random.normal(size=(2, 3, 50))
    np.testing.assert_allclose(basics.filtered(taps, rows), signal.lfilter(taps, 1, rows))


def test_a_brief_gap_is_predicted_closely_without_burgs_recursion(monkeypatch):
    monkeypatch.delattr(autoregression, "burg")
    before, lost, after = chord(1, 44_100).samples.tensor_split([20_000, 20_265], dim=1)
    fill = autoregression.predict(before, after, 265, 44_100)
    assert (fill - lost).norm() < 0.02 * lost.norm()


def test_work_runs_side_by_side_in_order_and_only_a_little_ahead(two_threads):
    meeting, begun = threading.Barrier(2, timeout=10), []

    def work(item):
        begun.append(item)
        if item < 2:
            meeting.wait()
        return item, torch.is_grad_enabled()

    with torch.no_grad():
        results = in_parallel(work, range(50))
        assert next(results) == (0, False)
    assert len(begun) <= 5
    assert list(results) == [(item, False) for item in range(1, 50)]


def test_one_thread_for_torch_is_one_for_all(two_threads):
    torch.set_num_threads(1)
    assert set(in_parallel(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}


def test_two_cores_give_the_result_of_one(two_threads):
    clean = chord(21)
    clicked = scratch(clean, 0, 5, 20).apply(clean.samples, RATE)
    lost = Gaps.at([(3, 3.008), (12, 12.008), (19, 19.008)], clean)
    damaged, results = Recording(lost.apply(clicked, RATE), RATE), []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        measurement = diagnose(damaged).explain(Measurement(damaged))
        assert {d.task.name for d in measurement.degradations} >= {"gaps", "clicks"}
        results.append(restore([Term(measurement)], None, Choices()).result.samples)
    assert results[0].equal(results[1])


def test_found_gaps_are_surveyed_once_and_a_trial_fills_only_its_own(monkeypatch):
    clean, filled = chord(30), []
    lost = Gaps.at([(2, 2.05), (14, 14.05), (27, 27.1)], clean)
    damaged = Recording(lost.apply(clean.samples, RATE), RATE)

    def fill(track, library, gap, rate):
        filled.append(gap)
        return borrowing.Fill(gap[0], torch.zeros(2, gap[1] - gap[0]))

    monkeypatch.setattr(borrowing, "_fill", fill)
    monkeypatch.delattr(borrowing, "all_dropouts")
    measurement = Measurement(damaged, (find(damaged).degradation,))
    assert len(measurement.prepared.gaps()) == len(filled) == 3
    filled.clear()
    window = Trial.of(measurement, 5).window
    assert filled
    assert all(window.start < stop and start < window.stop for start, stop in filled)
