"""Pictures through the command, as users bring them."""

import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base
from PIL.JpegImagePlugin import get_sampling
from PIL.PngImagePlugin import PngInfo

from geodesic_guidance import cli
from geodesic_guidance.image import files
from tools.server import ROOT

HEIGHT, WIDTH = 40, 56
SCRATCH = np.zeros((HEIGHT, WIDTH), bool)
SCRATCH[10:13, 5:30] = True
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'>Grandmother</x:xmpmeta>"


@pytest.fixture(autouse=True)
def original(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(SCRATCH).save("mask.png")
    with Image.open(ROOT / "media/example.png") as photo:
        small = photo.convert("RGB").resize((WIDTH, HEIGHT))
    small.save("in.png")
    return small


def restore(source="in.png", out="out.png", *options):
    return cli.main(["restore", source, out, *(options or ("--mask", "mask.png"))])


def shown(name, mode=None):
    with Path(name).open("rb") as file, Image.open(file) as image:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image).convert(mode)))


def assert_only_the_scratch_changed(before, after):
    changed = (before != after).any(2)
    assert changed[SCRATCH].mean() > 0.5 and not changed[~SCRATCH].any()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_the_mode_and_every_other_pixel_are_kept(original, mode, suffix):
    image = original.convert(mode)
    if "A" in mode:
        image.putalpha(Image.linear_gradient("L").resize(image.size).point(lambda v: v * (v > 40)))
    source, out = f"in.{suffix}", f"out.{suffix}"
    image.save(source)
    assert restore(source, out) == 0
    with Image.open(out) as result:
        assert result.mode == mode.replace("P", "RGB")
    assert_only_the_scratch_changed(shown(source, "RGBA"), shown(out, "RGBA"))


@pytest.mark.parametrize(
    ("codec", "layout", "channels"),
    [
        *(("png", *case) for case in (("gray16be", 1), ("ya16be", 2), ("rgb48be", 3))),
        *(("tiff", *case) for case in (("gray16le", 1), ("rgb48le", 3), ("rgba64le", 4))),
        ("png", "rgba64be", 4),
    ],
)
def test_all_sixteen_bits_are_kept(codec, layout, channels):
    kind = ">u2" if layout.endswith("be") else "<u2"
    before = np.random.default_rng(0).integers(1, 2**16, (HEIGHT, WIDTH, channels)).astype(kind)
    frame = av.VideoFrame(WIDTH, HEIGHT, layout)
    rows = np.frombuffer(frame.planes[0], kind).reshape(HEIGHT, -1)
    rows[:, : WIDTH * channels] = before.reshape(HEIGHT, -1)
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, layout
    Path(f"in.{codec}").write_bytes(bytes([*encoder.encode(frame), *encoder.encode()][0]))

    assert restore(f"in.{codec}", f"out.{codec}") == 0
    result = files.read(Path(f"out.{codec}"))
    after = (result.picture.channels * 65535).round().movedim(0, -1).numpy()
    assert result.properties.is_grey == (channels < 3)
    assert_only_the_scratch_changed(
        before, after[..., [0, -1][:channels]] if channels < 3 else after
    )


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(("suffix", "out"), [("jpg", "out.png"), ("tif", "out.tif")])
def test_a_mask_is_painted_on_the_picture_as_it_is_shown(original, orientation, suffix, out):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    stored = original.resize((HEIGHT, WIDTH)) if orientation > 4 else original
    stored.save(source := f"in.{suffix}", exif=exif)
    assert restore(source, out) == 0
    assert_only_the_scratch_changed(shown(source), shown(out))
    assert files.read(Path(out)).properties.orientation == orientation


@pytest.mark.parametrize("out", ["out.png", "out.tif", "out.jpg", "out.webp"])
@pytest.mark.parametrize("source", ["in.png", "in.tif", "in.jpg"])
def test_the_profile_and_the_metadata_are_kept(original, source, out):
    exif, text = Image.Exif(), PngInfo()
    exif[Base.Artist] = "Ada"
    exif[IFD.Exif] = {Base.DateTimeOriginal: "1962:07:01 12:00:00"}
    if source == "in.tif":
        exif[Base.XMLPacket] = XMP
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    text.add_text("workflow", "{}")
    metadata = {"exif": exif.tobytes(), "icc_profile": PROFILE, "xmp": XMP, "pnginfo": text}
    original.save(source, dpi=(600, 600), **metadata)
    assert restore(source, out) == 0
    with Image.open(out) as result:
        tags = result.getexif()
        assert tags[Base.Artist] == "Ada"
        assert tags.get_ifd(IFD.Exif)[Base.DateTimeOriginal].startswith("1962")
        assert (result.info["icc_profile"], result.info["xmp"]) == (PROFILE, XMP)
        assert out == "out.webp" or round(result.info["dpi"][0]) == 600
        assert ("workflow" in result.info) == (source == "in.png" and out == "out.png")


def test_a_jpeg_keeps_its_tables_and_the_report_says_that_it_was_encoded(original, capsys):
    original.save("in.jpg", quality=83, subsampling=1, comment="Summer")
    assert restore("in.jpg", "out.jpg") == 0
    assert "encoded again, with its own tables" in capsys.readouterr().out
    with Image.open("in.jpg") as before, Image.open("out.jpg") as after:
        assert (after.quantization, get_sampling(after)) == (before.quantization, 1)
        assert after.info["comment"] == b"Summer"


def test_with_nothing_to_repair_the_bytes_are_the_same_and_no_model_is_loaded(original):
    original.save("in.jpg")
    Image.new("1", (WIDTH, HEIGHT)).save("mask.png")
    assert restore("in.jpg", "out.jpeg", "--mask", "mask.png", "--model", "missing") == 0
    assert Path("out.jpeg").read_bytes() == Path("in.jpg").read_bytes()


@pytest.mark.parametrize(
    ("name", "lost", "kept"),
    [
        ("m.png", (255, 0, 0), (0, 0, 0)),
        ("m.jpg", (255, 255, 255), (0, 0, 0)),
        ("m.png", (255, 255, 255, 255), (0, 0, 0, 255)),
        ("m.png", (255, 255, 255, 255), (255, 255, 255, 0)),
        ("m.png", (0, 0, 0, 255), (0, 0, 0, 0)),
        ("m.png", (0, 0, 0, 0), (90, 120, 60, 255)),
    ],
)
def test_masks_are_read_as_users_save_them(name, lost, kept):
    Image.fromarray(np.where(SCRATCH[..., None], lost, kept).astype("u1")).save(name)
    assert np.array_equal(files.read_mask(Path(name)) > 0, SCRATCH)


def test_holes_that_were_erased_come_back_filled_and_opaque(original):
    original.putalpha(Image.fromarray(~SCRATCH))
    original.save("in.png")
    assert restore("in.png", "out.png", "--mask", "in.png") == 0
    assert shown("out.png").shape[2] == 3


@pytest.mark.parametrize("options", [("--factor", "2"), ("--sigma", "1.5"), ("--mask", "mask.png")])
def test_a_cut_out_gets_no_dark_fringe(options):
    cut_out = np.zeros((HEIGHT, WIDTH, 4), "u1")
    cut_out[8:30, 12:40] = 200, 180, 160, 255
    Image.fromarray(cut_out).save("in.png")
    assert restore("in.png", "out.png", *options) == 0
    result = shown("out.png").astype(int)
    assert result[0, 0, 3] == 0
    assert np.abs(result[result[..., 3] > 0, :3] - (200, 180, 160)).max() <= 2


def test_a_model_and_a_first_guess_each_change_the_fill(original):
    ImageOps.mirror(original).save("guess.png")
    assert restore() == 0
    for options in (("--model", "starter", "--steps", "2"), ("--first-guess", "guess.png")):
        assert restore("in.png", "other.png", "--mask", "mask.png", "--overwrite", *options) == 0
        assert_only_the_scratch_changed(shown("out.png"), shown("other.png"))


def test_a_first_guess_fills_a_gap_in_audio():
    noise = np.random.default_rng(0).normal(0, 0.1, 32_000)
    soundfile.write("guess.wav", noise, 16_000, "FLOAT")
    soundfile.write("in.wav", noise * (np.arange(32_000) // 4000 != 4), 16_000, "FLOAT")
    options = "--task", "gaps", "--gap", "1-1.25", "--model", "none", "--first-guess", "guess.wav"
    assert restore("in.wav", "out.wav", *options) == 0
    assert (
        np.corrcoef(soundfile.read("out.wav")[0][16_000:20_000], noise[16_000:20_000])[0, 1] > 0.9
    )


def header_only(name, side):
    header = b"IHDR" + struct.pack(">IIBB3x", side, side, 8, 2)
    chunks = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks + b"\0\0\0\0IDAT\0\0\0\0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.png out.png --seed 1", "--mask FILE fills"),
        ("in.png out.png --task gaps", "tasks for that are inpainting, super-resolution"),
        ("in.png out.png --factor 2 --rate 48k", "--rate is for a recording"),
        ("in.wav out.wav --factor 2", "tasks for that are gaps"),
        ("in.wav out.wav --method ilvr", "is for pictures"),
        ("in.png out.png --task inpainting", "--mask"),
        ("in.png out.png --task deblurring --factor 2", "belongs to --task super-resolution"),
        ("in.png out.png --factor 2 --first-guess in.wav", "first guess is a recording"),
        ("in.wav out.wav --first-guess in.png", "first guess is a picture"),
        ("in.png out.wav --factor 2", "End its name in .png"),
        ("in.png mask.png --mask mask.png --overwrite", "never overwritten"),
        ("in.png nowhere/out.png --factor 2", "no folder nowhere"),
        ("clear.png out.jpg --factor 2", "a JPEG cannot hold"),
        ("print.jpg out.jpg --factor 2", "CMYK pixels"),
        ("pages.tif out.tif --factor 2", "several frames or pages"),
        ("short.png out.png --factor 2", "Could not read"),
        ("large.png out.png --factor 2", "64 megapixels"),
        ("huge.png out.png --factor 2", "64 megapixels"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(original, capsys, arguments, message):
    soundfile.write("in.wav", np.zeros(8000), 8000)
    Image.new("RGBA", (9, 9)).save("clear.png")
    original.convert("CMYK").save("print.jpg")
    original.save("pages.tif", save_all=True, append_images=[original])
    Path("short.png").write_bytes(Path("in.png").read_bytes()[:900])
    header_only("large.png", 10_000)
    header_only("huge.png", 100_000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert restore(*arguments.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ("--model none", {"song.wav"}),
        ("--mask album/mask.png", {"cover.jpg", "scan.bmp.png"}),
        (
            "--mask album/mask.png --task inpainting --task gaps",
            {"song.wav", "cover.jpg", "scan.bmp.png"},
        ),
    ],
)
def test_in_a_mixed_folder_the_options_say_which_files_are_meant(
    original, capsys, options, written
):
    Path("album").mkdir()
    Path("mask.png").rename("album/mask.png")
    soundfile.write("album/song.wav", np.zeros(8000), 8000)
    original.save("album/cover.jpg")
    original.save("album/scan.bmp")
    for _ in range(2):
        assert restore("album", "fixed", *options.split()) == 0
    assert {path.name for path in Path("fixed").iterdir()} == written
    assert f"{len(written)} done before" in capsys.readouterr().out


def test_a_sharp_picture_is_copied_and_its_noise_is_not_mentioned(capsys):
    sharp = ROOT / "media/example.png"
    assert restore(str(sharp), "out.png", "--task", "deblurring") == 0
    assert Path("out.png").read_bytes() == sharp.read_bytes()
    assert "Noise:" not in capsys.readouterr().out


def test_inspect_describes_a_picture(capsys):
    assert cli.main(["inspect", "in.png", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["width"], facts["height"], facts["bits"]) == (WIDTH, HEIGHT, 8)
    assert [finding["task"] for finding in facts["findings"]] == ["deblurring"]


def test_a_picture_with_no_model_loads_neither_diffusers_nor_the_audio_code():
    script = (
        "import sys; from geodesic_guidance import cli;"
        "cli.main('restore in.png out.png --mask mask.png'.split());"
        "sys.exit(any(name.endswith(('diffusers', 'audio.measurement')) for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0
    assert Path("out.png").exists()
