"""The stated limits: what is past them is refused, and what is within them fits in memory."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from geodesic_guidance.audio.damage.phase.degradation import LostPhase
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, require_within_limits
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate import image_study, tables
from tools.server import ROOT

CAPPED = """
import dataclasses, resource, sys, torch
sys.path.insert(0, {folder!r})
from pack.audio import measurement, recording
from pack.audio.damage.gaps.degradation import Gaps
from pack.audio.guide import losses
from pack.image import degradation as pictures, picture
from pack.image.damage.colourisation.degradation import Grey
from pack.image.damage.deblurring.degradation import Blur
from pack.image.damage.inpainting.degradation import Hole
from pack.image.guide import image_guide as guide
from pack.priors import music, pixels, standalone
from pack.restore import images, music as songs, recipes

torch.set_num_threads(1)
quick = recipes.Choices(steps=1, strength=0)

def audio(share, prior=standalone.music_prior(music.MusicCheckpoint(music.MusicCheckpoint.catalogue.starter))):
    song = recording.Recording(torch.rand(2, int(share * recording.MOST_BYTES / 8)), 48_000)
    lost = measurement.Measurement(song.checked()).explained_by(Gaps.at([(1, 2)], song))
    songs.restore([losses.Term(lost)], prior, quick)

def image(share, prior=standalone.pixel_prior(pixels.PixelCheckpoint(pixels.PixelCheckpoint.catalogue.starter))):
    side = int((share * picture.MOST_PIXELS) ** 0.5)
    lost = pictures.Measurement(picture.Picture(torch.rand(3, side, side)))
    for cause in (Blur(2.0), Grey(), Hole.box((side, side), 9, 0)):
        lost = lost.explained_by(cause)
    prior.codec = dataclasses.replace(prior.codec, knows_colour=True)
    images.restore([guide.Term(lost)], prior, quick)

{medium}(0.002)
[held] = (int(line.split()[1]) * 1024 for line in open("/proc/self/status") if "VmData" in line)
resource.setrlimit(resource.RLIMIT_DATA, (held + {allowed},) * 2)
{medium}({share})
"""  # noqa: E501
WORKING_BYTES = 11e9
"""What a machine of 16 GB has left beside its system, the libraries and a model."""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("medium", "share"), [("audio", 0.05), ("image", 0.03)])
def test_a_share_of_the_largest_job_runs_in_that_share_of_the_memory(tmp_path, medium, share):
    (tmp_path / "pack").symlink_to(ROOT)
    allowed = int(share * WORKING_BYTES)
    script = CAPPED.format(folder=str(tmp_path), medium=medium, share=share, allowed=allowed)
    # glibc would keep these smaller arrays in its heap, where it returns a large job's at once.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(2**20)}
    subprocess.run([sys.executable, "-P", "-c", script], env=environment, check=True)


def test_the_length_allowed_follows_the_channels_the_rate_and_the_sample_size():
    require_within_limits(2, 7200 * 48_000, 48_000)
    with pytest.raises(GeodesicError, match="at most 7 minutes"):
        require_within_limits(8, 8 * 60 * 192_000, 192_000)
    with pytest.raises(GeodesicError, match="at most 60 minutes"):
        require_within_limits(2, 3601 * 48_000, 48_000, sample_bytes=8)


def test_steps_on_the_whole_recording_refuse_an_hour_before_they_start():
    hour = Measurement(Recording(torch.zeros(2, 1).expand(2, 3600 * 44_100), 44_100))
    with pytest.raises(GeodesicError, match="Trim it to 2834 s"):
        hour.degraded_by(LostPhase())
    with pytest.raises(GeodesicError, match="Trim it to 824 s"):
        hour.explained_by(LostPhase()).audible()


@pytest.mark.parametrize("size", [(10_000, 8000), (20_000, 10_000)])
def test_too_large_a_picture_is_refused_from_its_header(tmp_path, size):
    Image.new("1", size).save(path := tmp_path / "huge.png")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(GeodesicError, match=r"huge\.png.*pixels"):
        image_study.load(path)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65_535), ("float32", 1)])
def test_grey_reads_the_same_at_any_depth(tmp_path, dtype, white):
    ramp = np.tile(np.linspace(0, 1, 16), (16, 1))
    Image.fromarray((white * ramp).astype(dtype)).save(tmp_path / "ramp.tif")
    np.testing.assert_allclose(
        image_study.load(tmp_path / "ramp.tif", 16).pixels[0], ramp, atol=5e-3
    )


def test_a_float_picture_of_another_range_is_refused(tmp_path):
    Image.fromarray(np.full((16, 16), 200, "float32")).save(tmp_path / "bright.tif")
    with pytest.raises(GeodesicError, match="white level"):
        image_study.load(tmp_path / "bright.tif")


@pytest.mark.parametrize("damage", [b"\xff\xfe\x00}]", b'["key", {"LSD": }]', b"[{}]", b"7"])
def test_a_damaged_journal_costs_only_its_damaged_lines(tmp_path, damage):
    row = tables.Row("same", lambda value: value)
    study = tables.Study(str, {"task": str}, lambda task: [row], lambda *_: {"LSD": 1.0}, "")
    journal, measured = tmp_path / "journal.jsonl", []
    for _ in range(2):
        [line] = tables.evaluate(study, [ROOT / "LICENSE"], journal, measured.append)
        journal.write_bytes(damage + journal.read_bytes())
    assert (len(measured), line["LSD"]) == (1, 1)
