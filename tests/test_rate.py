"""An output rate, and what a report says of the change."""

import struct

import numpy as np
import pytest
import soundfile
import torch

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.files.properties import Chunk
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore import report
from geodesic_guidance.restore.sampling import NO_MODEL, Restoration


@pytest.fixture
def short(song, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Recording(song.samples[:, : 2 * song.rate].float(), song.rate)


def restore(audio, *options, out="out.wav"):
    soundfile.write("in.wav", audio.samples.T, audio.rate, "FLOAT")
    return cli.main(["restore", "in.wav", out, "--model", "none", *options])


def result():
    samples, rate = soundfile.read("out.wav", dtype="float32")
    return Recording(torch.from_numpy(samples).T, rate)


def level_above(audio, hertz):
    treble = audio.samples - low_pass(audio.samples, audio.rate, hertz)
    return 10 * treble[:, 4000:-4000].square().mean().log10()


@pytest.mark.parametrize("rate", [8000, 16_000])
@pytest.mark.parametrize("task", [[], ["--task", "bandwidth"], ["--task", "gaps"]])
def test_a_higher_rate_is_filled_and_keeps_the_band_below(short, rate, task):
    assert restore(short.at(rate), "--rate", "44.1k", *task) == 0
    wide = result()
    assert (wide.rate, wide.length) == (short.rate, short.length)
    assert abs(level_above(wide, 0.55 * rate) - level_above(short, 0.55 * rate)) < 12
    assert snr(*(low_pass(audio.samples, wide.rate, 0.4 * rate) for audio in (short, wide))) > 40


def test_a_dropout_is_found_and_filled_before_resampling_smears_it(short, capsys):
    narrow = short.at(16_000)
    narrow.samples[:, 16_000:16_160] = 0
    restore(narrow, "--rate", "44100")
    gap = slice(44_100, 44_541)
    assert snr(short.samples[:, gap], result().samples[:, gap]) > 3
    assert "Resampled from 16000 Hz to 44100 Hz." in capsys.readouterr().out


@pytest.mark.parametrize("rate", [22_050, 48_000])
def test_a_rate_that_opens_no_audible_band_only_resamples(short, rate):
    restore(short, "--rate", str(rate), "--task", "gaps")
    assert result().samples.equal(short.at(rate).samples)


@pytest.mark.parametrize(("rate", "is_suggested"), [(8000, True), (32_000, True), (44_100, False)])
def test_the_report_suggests_a_higher_rate(short, capsys, rate, is_suggested):
    restore(short.at(rate), "--task", "bandwidth")
    assert ("--rate 44100" in capsys.readouterr().out) == is_suggested


@pytest.mark.parametrize(("rate", "out"), [("44.1", "out.wav"), ("96k", "out.mp3")])
def test_an_impossible_rate_is_refused(short, capsys, tmp_path, rate, out):
    assert restore(short, "--rate", rate, out=out) == 1
    assert " Hz" in capsys.readouterr().err and not (tmp_path / out).exists()


def markers(at):
    """The same moment, `at` samples in, as each container marks it."""
    loop = struct.pack("<8xI16xI4x8x2I8x", 10**9 // at, 1, at, 2 * at)
    track = struct.pack(">Q27xB", at, 1) + struct.pack(">Q4x", at)
    return (
        Chunk(b"cue ", struct.pack("<3I4s8xI", 1, 7, at, b"data", at)),
        Chunk(b"bext", struct.pack("<338sQ256x", b"A description", at)),
        Chunk(b"smpl", loop),
        Chunk(
            b"LIST", struct.pack("<4s4sII2s4s3I", b"adtl", b"labl", 5, 7, b"", b"ltxt", 8, 7, at)
        ),
        Chunk(b"MARK", struct.pack(">HHI4sHI2s", 2, 1, at, b"\2ab", 2, 2 * at, b"\1c")),
        Chunk(b"\5", struct.pack(">128xQ259xB", at, 1) + track),
    )


def test_markers_stay_at_their_times(tmp_path):
    properties = files.Properties("PCM_16", chunks=markers(8000))
    source = files.AudioFile(tmp_path, Recording(torch.zeros(1, 8000), 8000), properties, ())
    assert files.retimed(source, 40_000).chunks == markers(40_000)


def test_a_report_measures_what_changed():
    before = Measurement(Recording(torch.full((2, 8000), 0.25), 8000))
    halved = Recording(before.observed.samples / 2, 8000)
    assert report.change(before, halved) == [
        "The audio changed throughout. The change is 6.0 dB below the input, "
        "and the level fell by 6.0 dB."
    ]
    patched = before.observed.samples * torch.from_numpy(np.repeat([-1.0, 1.0], [20, 7980]))
    assert report.change(before, Recording(patched.float(), 8000)) == [
        "Changed 2.5 ms, and kept every other sample exactly. The change is 20.0 dB below the "
        "input, and the level stayed."
    ]


def test_an_infinite_rate_is_refused_in_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["restore", "in.wav", "out.wav", "--rate", "inf"])
    assert "argument --rate: invalid" in capsys.readouterr().err


def test_two_repairs_with_no_model_say_so_once():
    done = Restoration(None, [], [NO_MODEL])
    assert done.then(done, "Resampled.").outcome == ["Resampled.", NO_MODEL]
    assert done.then(Restoration(None, [], ["Sampled."]), "Resampled.").outcome[0] == NO_MODEL
