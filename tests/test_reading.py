"""Files as people have them: joined, piped, unfinished, damaged and too long."""

import random
import struct
import subprocess
import sys
from mmap import ACCESS_READ, mmap

import av
import numpy as np
import pytest
import soundfile
import torch

from geodesic_guidance.audio import files, recording
from geodesic_guidance.audio.files import blocks, ogg_pages
from geodesic_guidance.core.errors import GeodesicError
from tools.server import ROOT

LENGTH = 200_000
CONSTANT = {"bitrate_mode": "CONSTANT", "compression_level": 0.6}
VARIABLE = {"bitrate_mode": "VARIABLE", "compression_level": 0.2}
KINDS = {
    "flac": ("flac", {}),
    "constant mp3": ("mp3", CONSTANT),
    "constant mp3, no header": ("mp3", {**CONSTANT, "header": False}),
    "variable mp3": ("mp3", VARIABLE),
    "mp3 at 22 kHz": ("mp3", {**CONSTANT, "rate": 22_050}),
    "opus": ("opus", {"codec": "libopus", "rate": 48_000}),
    "vorbis": ("ogg", {}),
    # Without noise substitution, whose random numbers would differ after a loss.
    "aac": ("m4a", {"codec": "aac", "options": {"aac_pns": "0"}}),
}


def encode(path, samples, codec=None, rate=44_100, header=True, **settings):
    """By FFmpeg if a codec is named, or else by libsndfile."""
    if codec:
        with av.open(str(path), "w") as file:
            stream = file.add_stream(codec, rate, **settings)
            frame = av.AudioFrame.from_ndarray(samples.contiguous().numpy(), "fltp", "stereo")
            frame.rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode()])
    else:
        soundfile.write(path, samples.T, rate, **settings)
    if not header:
        data = path.read_bytes()
        path.write_bytes(data[data.index(b"\xff\xfb", data.index(b"LAME")) :])
    return path


@pytest.fixture(scope="module")
def made(song, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    return {
        kind: encode(folder / f"{kind}.{suffix}", song.samples[:, :LENGTH], **settings)
        for kind, (suffix, settings) in KINDS.items()
    }


def saved(folder, like, data):
    (path := folder / f"changed{like.suffix}").write_bytes(data)
    return path


def whole(path):
    file = files.read(path)
    assert not file.lost
    return file.recording.samples


@pytest.mark.parametrize("kind", KINDS)
def test_an_intact_file_is_what_ffmpeg_plays(made, kind):
    with av.open(str(made[kind])) as file:
        planar = av.AudioResampler("fltp")
        frames = [new.to_ndarray() for old in file.decode(audio=0) for new in planar.resample(old)]
    samples = whole(made[kind])
    length = np.hstack(frames).shape[1] if "no header" in kind else LENGTH
    # An M4A may state its length in whole milliseconds.
    assert samples.shape[1] == pytest.approx(length, abs=44 if kind == "aac" else 0)
    assert np.allclose(samples, np.hstack(frames)[:, : samples.shape[1]], rtol=0, atol=1e-6)


def test_a_variable_mp3_with_no_header_is_read_to_its_end(tmp_path, song):
    samples = torch.cat([song.samples[:, :44_100], torch.zeros(2, LENGTH)], 1)
    path = encode(tmp_path / "a.mp3", samples, header=False, **VARIABLE)
    assert 0 <= whole(path).shape[1] - samples.shape[1] < 3 * 1152


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        ("constant mp3", b"", "variable mp3"),
        ("variable mp3", b"TAG".ljust(128, b"\0"), "constant mp3"),
        ("variable mp3", b"ID3\4\0\0\0\0\x10\0" + b"\xff\xfb\x90\0" * 512, "variable mp3"),
        ("vorbis", b"", "vorbis"),
        ("opus", b"", "opus"),
    ],
    ids=["mp3", "mp3 and ID3v1", "mp3 and ID3v2", "vorbis", "opus"],
)
def test_joined_files_are_one_after_the_other(made, tmp_path, first, between, second):
    path = saved(
        tmp_path, made[first], made[first].read_bytes() + between + made[second].read_bytes()
    )
    assert whole(path).equal(torch.cat([whole(made[first]), whole(made[second])], 1))


def test_joined_files_of_different_rates_are_refused(made, tmp_path):
    data = made["constant mp3"].read_bytes() + made["mp3 at 22 kHz"].read_bytes()
    with pytest.raises(GeodesicError, match=r"changes its rate .* at 0:04\.535"):
        files.read(saved(tmp_path, made["constant mp3"], data))


def with_stated_length(flac, length):
    data = bytearray(flac.read_bytes())
    data[18:26] = (int.from_bytes(data[18:26]) >> 36 << 36 | length).to_bytes(8)
    return data


@pytest.mark.parametrize("stated", [0, 1000, 2**36 - 1])
def test_a_flac_is_read_whatever_length_it_states(made, tmp_path, stated):
    path = saved(tmp_path, made["flac"], with_stated_length(made["flac"], stated))
    assert whole(path).equal(whole(made["flac"]))


@pytest.mark.parametrize("stated", [0, 2**32 - 1])
def test_an_unfinished_wav_is_read_and_its_samples_are_not_taken_for_chunks(tmp_path, stated):
    samples = np.frombuffer(b"name\4\0\0\0body" * 2000, "<i2")
    soundfile.write(path := tmp_path / "a.wav", samples, 8000)
    data = path.read_bytes()
    path.write_bytes(data[:40] + struct.pack("<I", stated) + data[44:])
    assert np.array_equal(whole(path)[0] * 2**15, samples)
    assert not files.read(path).properties.chunks


def crc(data, polynomial, bits):
    value = 0
    for byte in data:
        value ^= byte << bits - 8
        for _ in range(8):
            value = (value << 1 ^ polynomial * (value >> bits - 1)) % 2**bits
    return value.to_bytes(bits // 8)


@pytest.mark.parametrize(
    ("bits", "code", "subtype"), [(12, 2, "PCM_16"), (20, 5, "PCM_24"), (32, 7, "PCM_32")]
)
def test_a_flac_of_any_depth_is_exact(tmp_path, bits, code, subtype):
    """One verbatim frame of 1024 samples, mono at 8 kHz."""
    values = np.random.default_rng(0).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), 1024).tolist()
    info = struct.pack(">HH6xQ16x", 1024, 1024, 8000 << 44 | bits - 1 << 36 | 1024)
    frame = bytes([0xFF, 0xF8, 0xA4, code << 1, 0])
    body = int("".join(f"{value % 2**bits:0{bits}b}" for value in values), 2).to_bytes(128 * bits)
    frame += crc(frame, 0x07, 8) + b"\2" + body
    (path := tmp_path / "a.flac").write_bytes(
        b"fLaC\x80\0\0\x22" + info + frame + crc(frame, 0x8005, 16)
    )
    file = files.read(path)
    assert file.properties.subtype == subtype
    assert (file.recording.samples[0] * 2 ** (bits - 1)).tolist() == values


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", s) for s in ("GSM610", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "PCM_U8")),
        *(("AIFF", s) for s in ("PCM_S8", "PCM_U8", "PCM_32", "FLOAT", "DOUBLE")),
        *(("CAF", s) for s in ("PCM_S8", "PCM_24", "DOUBLE", "ALAC_16", "ALAC_24")),
        *(("W64", s) for s in ("PCM_24", "PCM_32", "FLOAT")),
        ("FLAC", "PCM_S8"),
        ("RF64", "PCM_24"),
    ],
)
def test_other_sample_formats_agree_with_libsndfile(tmp_path, song, container, subtype):
    path = tmp_path / "a"
    soundfile.write(path, song.samples[0, :9599].double() * 0.987, 8000, subtype, format=container)
    samples, expected = whole(path)[0].numpy(), soundfile.read(path, frames=20_000)[0]
    assert len(samples) == len(expected)
    assert np.abs(samples - expected).max() <= (0.01 if "ADPCM" in subtype else 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", [0.1, 0.35, 0.5, 0.8])
@pytest.mark.parametrize(
    "junk", [bytes(4096), random.Random(0).randbytes(3000)], ids=["zeros", "noise"]
)
def test_the_timeline_survives_damage(made, tmp_path, kind, place, junk):
    data = bytearray(made[kind].read_bytes())
    at = round(place * len(data))
    data[at : at + len(junk)] = junk
    file, clean = files.read(saved(tmp_path, made[kind], data)), whole(made[kind]).clone()
    assert file.recording.samples.shape == clean.shape
    assert 0 < sum(stop - start for start, stop in file.lost) < 0.6 * LENGTH
    for start, stop in file.lost:
        clean[:, start:stop] = 0
    # Opus predicts each frame's energy from the last, so it is slow to forget a loss altogether.
    assert (file.recording.samples - clean).abs().max() <= (0.002 if kind == "opus" else 0)


@pytest.mark.parametrize("kind", ["flac", "constant mp3", "constant mp3, no header"])
def test_several_damaged_stretches_each_keep_their_place(made, tmp_path, kind):
    data = bytearray(made[kind].read_bytes())
    for at, size in ((len(data) // 4, 900), (3 * len(data) // 4, 5000)):
        data[at : at + size] = bytes(size)
    file, clean = files.read(saved(tmp_path, made[kind], data)), whole(made[kind]).clone()
    assert len(file.lost) == 2
    for start, stop in file.lost:
        clean[:, start:stop] = 0
    assert file.recording.samples.equal(clean)


@pytest.mark.parametrize("kind", ["flac", "constant mp3", "vorbis", "opus"])
def test_a_damaged_end_is_a_gap_and_a_file_cut_short_is_only_shorter(made, tmp_path, kind):
    data, clean = made[kind].read_bytes(), whole(made[kind])
    file = files.read(saved(tmp_path, made[kind], data[:-1000] + bytes(1000)))
    assert file.recording.length == file.lost[-1][1] == LENGTH
    half = whole(saved(tmp_path, made[kind], data[: len(data) // 2]))
    assert 0.2 * LENGTH < half.shape[1] < 0.6 * LENGTH
    assert half.equal(clean[:, : half.shape[1]])


@pytest.mark.parametrize("kind", ["vorbis", "opus"])
def test_an_ogg_whose_last_page_is_gone_ends_in_a_gap_of_about_its_length(made, tmp_path, kind):
    data = made[kind].read_bytes()
    last_page = data.rindex(b"OggS")
    file = files.read(saved(tmp_path, made[kind], data[:last_page].ljust(len(data), b"\0")))
    [(start, stop)] = file.lost
    assert stop - start == pytest.approx(LENGTH - start, rel=0.3)


def test_a_captured_broadcast_starts_at_zero(made, tmp_path):
    with made["vorbis"].open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        late = [
            page._replace(granule=page.granule + 10**10, number=page.number + 500)
            if page.granule
            else page
            for page in ogg_pages.pages(data)
        ]
    path = saved(tmp_path, made["vorbis"], b"".join(page.packed() for page in late))
    assert whole(path).equal(whole(made["vorbis"]))


@pytest.fixture
def no_decoding(monkeypatch):
    monkeypatch.setattr(blocks.Block, "samples", lambda _: pytest.fail("It was decoded."))


@pytest.mark.parametrize("kind", KINDS)
def test_too_long_a_file_is_refused_before_it_is_decoded(made, monkeypatch, no_decoding, kind):
    monkeypatch.setattr(recording, "LONGEST_SECONDS", 2)
    with pytest.raises(GeodesicError, match="Split it"):
        files.read(made[kind])


def test_every_link_of_a_chain_counts_whole_towards_the_limits(
    made, tmp_path, monkeypatch, no_decoding
):
    monkeypatch.setattr(recording, "LONGEST_SECONDS", 18)
    with pytest.raises(GeodesicError, match="Split it"):
        files.read(saved(tmp_path, made["vorbis"], made["vorbis"].read_bytes() * 4))


@pytest.mark.parametrize("stated", [0, 1000])
def test_a_false_length_gets_no_file_past_the_limits(
    made, tmp_path, monkeypatch, no_decoding, stated
):
    monkeypatch.setattr(recording, "MOST_BYTES", 4 * LENGTH)
    with pytest.raises(GeodesicError, match="too large to hold in memory"):
        files.read(saved(tmp_path, made["flac"], with_stated_length(made["flac"], stated)))


def test_too_long_a_room_response_is_refused_before_it_is_decoded(tmp_path, no_decoding):
    soundfile.write(tmp_path / "room.flac", np.zeros(21 * 8000), 8000)
    with pytest.raises(GeodesicError, match="room response is over 20 s long"):
        files.read_response(tmp_path / "room.flac")


PEAK_OF_READING = """
import pathlib, re, sys
sys.path.insert(0, ".")
from pack.audio import files

def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])

pathlib.Path("/proc/self/clear_refs").write_text("5")
before = peak()
samples = files.read(pathlib.Path("a.flac")).recording.samples
print(samples.nbytes, peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset a process's peak")
def test_the_audio_is_in_memory_only_once(tmp_path):
    """A new process has no freed memory to hide a copy in. tracemalloc would count an array twice
    while NumPy trims it in place."""
    (tmp_path / "pack").symlink_to(ROOT)
    soundfile.write(tmp_path / "a.flac", np.zeros((20_000_000, 2), np.int16), 8000)
    printed = subprocess.check_output([sys.executable, "-P", "-c", PEAK_OF_READING], cwd=tmp_path)
    size, peak = map(int, printed.split())
    assert size <= peak < 1.2 * size
