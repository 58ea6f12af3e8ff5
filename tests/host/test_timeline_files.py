"""The files that the timeline leaves in ComfyUI's temp folder."""

import json

import folder_paths
import numpy as np
import pytest
import torch

from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.nodes import timeline
from geodesic_guidance.restore.diagnosis import Diagnosis

NOTHING = Diagnosis((), is_of_everything=True)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_paths, "temp_directory", str(tmp_path))
    return tmp_path / timeline.SUBFOLDER


def written(folder, *recordings):
    [name] = timeline.timeline(NOTHING, *recordings)["geodesic_timeline"]
    return json.loads((folder / name).read_bytes())["audio"]


def test_surround_at_a_new_rate_is_folded_to_stereo_with_its_peaks_whole(folder):
    before = Recording(3 * torch.randn(6, 70_001), 16_000)
    samples = before.at(32_000).samples.clone()
    samples[0, 135_000] -= 30
    audio = written(folder, before, Recording(samples, 32_000))
    steps = np.fromfile(folder / f"{audio['tracks']['removed']}.pcm", "<i2").reshape(-1, 2)
    assert (audio["rate"], audio["channels"]) == (32_000, 2) and len(steps) >= audio["length"]
    assert np.argwhere(steps).tolist() == [[135_000, 0]]
    assert steps.max() * audio["scales"]["removed"] / 32767 == pytest.approx(10, abs=0.01)


def test_runs_on_one_input_share_it_and_older_runs_make_room(folder, clip, song, monkeypatch):
    first, second = (written(folder, clip, clip)["tracks"] for _ in range(2))
    assert first["before"] == second["before"] and len(list(folder.glob("*.pcm"))) == 3
    monkeypatch.setattr(timeline, "MOST_BYTES", 1)
    latest = written(folder, song)["tracks"]
    assert [file.stem for file in folder.glob("*.pcm")] == [latest["before"]]


def test_a_folder_that_cannot_be_written_does_not_fail_the_node(folder, clip, caplog):
    folder.write_text("A file is in the way.")
    timeline.timeline(NOTHING, clip)
    assert "could not write its timeline" in caplog.text
