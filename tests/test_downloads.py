"""Downloads by the real huggingface_hub client from a stand-in hub, and loading what arrives."""

import json
import os
import shutil
import time

import pytest
import timm
import torch
from torch.torch_version import TorchVersion

from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.image.damage.likeness import networks
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.priors.pixels import PixelCheckpoint

PIXELS, MUSIC = PixelCheckpoint.catalogue, MusicCheckpoint.catalogue
BIN = "diffusion_pytorch_model.bin"
LARGE = bytes(24 << 20)
"""The client writes 10 MiB at a time."""


class Cancelled(BaseException):
    pass


def files_in(folder):
    return {f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file()}


def test_a_timeout_of_many_years_is_taken_as_a_long_one(hub, first_ddpm, tmp_path, monkeypatch):
    for setting in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setenv(setting, str(10**9))
    needed = hub.publish("some/model", first_ddpm)
    assert files_in(PIXELS.locate("some/model", tmp_path)) == set(needed)


def test_a_model_comes_once_with_one_copy_of_its_weights_and_no_code(hub, published, tmp_path):
    extras = f"unet/{BIN}", "vae/diffusion_pytorch_model.fp16.safetensors", "model.safetensors"
    extras += "vocoder/pytorch_model.bin", "pipeline.py", "onnx/model.safetensors"
    needed = hub.publish("some/model", published["audioldm2"], **dict.fromkeys(extras, b"0"))
    folder = MUSIC.locate("some/model", tmp_path)
    assert sorted(hub.sent) == sorted(needed) == sorted(files_in(folder))
    hub.requests.clear()
    assert MUSIC.locate("some/model", tmp_path) == folder
    assert not hub.requests


def test_the_default_pixel_model_loads_from_its_flat_layout_and_its_bin(hub, first_ddpm, tmp_path):
    hub.publish(PIXELS.default, first_ddpm, **{"diffusion_pytorch_model.fp16.safetensors": b"0"})
    folder = PIXELS.locate(PIXELS.default, tmp_path)
    assert files_in(folder) == files_in(first_ddpm)
    ours, expected = (PixelCheckpoint(f).unet().state_dict() for f in (folder, PIXELS.starter))
    torch.testing.assert_close(ours, expected)


@pytest.mark.parametrize(
    ("component", "file"),
    [("unet", BIN), ("vocoder", "pytorch_model.bin")],
    ids=["diffusers", "transformers"],
)
def test_a_bin_that_holds_code_is_refused_without_running(tmp_path, component, file):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    model = shutil.copytree(MUSIC.starter, tmp_path / "model")
    torch.save({"weight": Code()}, model / component / file)
    MusicCheckpoint(model).load(component)  # Beside safetensors, it is not even opened.
    next((model / component).glob("*.safetensors")).unlink()
    with pytest.raises(GeodesicError, match="more than weights"):
        MusicCheckpoint(model).load(component)
    assert not (tmp_path / "ran").exists()
    torch.load(model / component / file, weights_only=False)
    assert (tmp_path / "ran").exists()


def test_a_torch_whose_weights_only_loader_is_unsafe_reads_only_safetensors(
    first_ddpm, monkeypatch
):
    PixelCheckpoint(first_ddpm).unet()
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.5.1+cu121"))
    PixelCheckpoint(PIXELS.starter).unet()
    with pytest.raises(GeodesicError, match=r"Update torch to 2\.6"):
        PixelCheckpoint(first_ddpm).unet()


def test_the_bar_counts_the_whole_and_a_cancelled_download_keeps_its_whole_files(
    hub, first_ddpm, tmp_path
):
    hub.publish("some/model", first_ddpm, **{BIN: LARGE})
    files, hub.stall, shown = hub.repositories["some/model"], ("GET", BIN), []
    whole, began = sum(map(len, files.values())), time.monotonic()

    def cancel_part_way(done, total):
        shown.append((done, total))
        assert time.monotonic() - began < 60
        if done > len(LARGE) / 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        PIXELS.locate("some/model", tmp_path, cancel_part_way)
    assert {total for _, total in shown} == {0, whole}
    assert shown[-1][0] < 0.51 * whole
    assert sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) < 1e5
    hub.stall = None
    folder = PIXELS.locate("some/model", tmp_path, lambda *pair: shown.append(pair))
    assert shown[-1] == (whole, whole)
    assert sorted(hub.sent) == sorted(files) == sorted(files_in(folder))


@pytest.mark.parametrize("stall", [("GET", "some/net"), ("HEAD", ".json"), ("GET", ".safetensors")])
def test_cancel_ends_a_stalled_download_at_once(hub, arcface, tmp_path, monkeypatch, stall):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "20")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "20")
    hub.publish("some/net", arcface)
    hub.stall, moments = stall, []

    def cancel_when_stalled(done, total):
        if hub.stalled.is_set():
            moments.append(time.monotonic())
            raise Cancelled

    with pytest.raises(Cancelled):
        networks.fetch("some/net", tmp_path, cancel_when_stalled)
    assert hub.hung_up.wait(2)
    assert time.monotonic() - moments[0] < 2
    assert not networks.has_weights(tmp_path / "some/net")


@pytest.mark.parametrize(
    ("name", "stall", "cause"),
    [
        ("some/model", ("GET", "some/model"), "timed out"),
        ("some/model", ("HEAD", BIN), "timed out"),
        ("other/model", None, "404"),
    ],
)
def test_a_silent_or_refusing_hub_ends_in_our_advice_and_then_the_cause(
    hub, first_ddpm, tmp_path, monkeypatch, name, stall, cause
):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    hub.publish("some/model", first_ddpm)
    hub.stall, began = stall, time.monotonic()

    def give_up(done, total):
        assert time.monotonic() - began < 9  # The client's own default is 10 s.

    with pytest.raises(GeodesicError) as failure:
        PIXELS.locate(name, tmp_path, give_up)
    advice, _, library = str(failure.value).partition("needs no download.")
    assert str(tmp_path / name) in advice
    assert cause in library
    assert "\n" not in str(failure.value)


def test_a_face_network_comes_once_and_keeps_its_embedding_layer(
    hub, arcface, tmp_path, monkeypatch
):
    monkeypatch.setattr(networks, "DOWNLOADS", tmp_path)
    extras = "pytorch_model.bin", "model.fp16.safetensors", "onnx/config.json", "model.py"
    needed = hub.publish("some/face", arcface, **dict.fromkeys(extras, b"0"))
    faces = torch.rand(2, 3, 112, 112)
    theirs = timm.create_model(f"local-dir:{arcface}", pretrained=True).eval()(2 * faces - 1)
    assert theirs.shape == (2, 512)
    for _ in range(2):
        torch.testing.assert_close(networks.embedder("some/face")(faces), theirs, atol=1e-4, rtol=0)
    assert sorted(hub.sent) == sorted(needed)


def test_a_head_that_names_its_classes_is_no_embedding(arcface, tmp_path):
    folder = shutil.copytree(arcface, tmp_path / "classifier")
    config = json.loads((folder / "config.json").read_bytes())
    config["label_names"] = [f"person {n}" for n in range(512)]
    (folder / "config.json").write_text(json.dumps(config))
    assert networks.embedder(folder)(torch.rand(1, 3, 112, 112)).shape == (1, 192)
