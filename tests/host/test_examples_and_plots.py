"""The templates' example files, and the words on their plots."""

import folder_paths
import pytest
import torch

from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.nodes import compare, examples, plots
from geodesic_guidance.nodes.sockets import as_audio
from tools.workflows.catalogue import SCRATCHED_PHOTO, WORN_RECORDING


@pytest.fixture
def titles(monkeypatch):
    drawn = []

    def record(figure):
        drawn.extend(axes.get_title() for axes in figure.axes)
        return torch.zeros(3, 1, 1)

    monkeypatch.setattr(plots, "_pixels", record)
    monkeypatch.setattr(compare.ui, "PreviewImage", lambda *_, **__: None)
    return drawn


def test_the_examples_are_copied_and_replace_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(folder_paths, "input_directory", str(tmp_path))
    (tmp_path / SCRATCHED_PHOTO).write_bytes(b"mine")
    examples.offer_examples()
    assert (tmp_path / SCRATCHED_PHOTO).read_bytes() == b"mine"
    assert (tmp_path / WORN_RECORDING).read_bytes().startswith(b"fLaC")


def test_an_input_folder_that_cannot_be_written_is_only_a_warning(monkeypatch, tmp_path, caplog):
    (tmp_path / "input").touch()
    monkeypatch.setattr(folder_paths, "input_directory", str(tmp_path / "input"))
    examples.offer_examples()
    assert "could not copy its examples" in caplog.text


def test_spectrograms_name_the_task_and_the_method(titles, clip):
    muffled = Measurement(clip).degraded_by(Bandwidth(2000))
    compare.Compare.execute((muffled,), {**as_audio([clip]), plots.METHOD: "DPS"})
    assert titles == ["Damaged: bandwidth", "Restored by DPS"]


def test_loss_curves_name_the_task_and_the_method_only_if_it_ran(titles):
    for curves in ([], [[2, 1]], [[2, 1], [3, 2]]):
        plots.loss_curves(curves, "DGG", "gaps")
    several = "DGG on gaps\nEach line is one window or tile"
    assert titles == ["No model was sampled", "DGG on gaps", several]
