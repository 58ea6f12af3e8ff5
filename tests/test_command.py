import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.restore import music as music_job
from geodesic_guidance.restore import recipes
from tools.server import ROOT

QUICK = ["--model", "starter", "--steps", "2"]


@pytest.fixture
def folder(tmp_path, song, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", song.samples[:, :44_100].T, song.rate)
    return tmp_path


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def restore(*arguments, source="in.wav", out="out.wav"):
    return cli.main(["restore", source, out, *QUICK, *arguments])


@pytest.mark.parametrize(
    ("suffix", "subtype", "out_suffix", "out_subtype"),
    [
        *(
            ("wav", s, "wav", s)
            for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
        ),
        ("flac", "PCM_24", "flac", "PCM_24"),
        ("aiff", "PCM_16", "FLAC", "PCM_16"),
        ("wav", "PCM_16", "w64", "PCM_16"),
        ("wav", "PCM_16", "caf", "PCM_16"),
        ("mp3", "MPEG_LAYER_III", "wav", "FLOAT"),
    ],
)
def test_the_format_the_tags_and_every_other_sample_are_kept(
    folder, song, suffix, subtype, out_suffix, out_subtype
):
    source, out = f"süß take.{suffix}", f"out.{out_suffix}"
    samples = song.samples[:, :44_100].T.double().numpy() * 0.987654321
    with soundfile.SoundFile(source, "w", 44_100, 2, subtype) as file:
        file.title = "Take one"
        file.write(samples)
    assert restore("--task", "gaps", "--gap", "0.4-0.6", source=source, out=out) == 0
    before, after = (soundfile.read(name)[0] for name in (source, out))
    if suffix == "mp3":  # Two decoders of MP3 differ in their last bits.
        before = files.read(folder / source).recording.samples.T.numpy()
    changed = np.flatnonzero((before != after).any(1))
    assert 17_640 <= changed.min() < changed.max() < 26_460
    assert soundfile.info(out).subtype == out_subtype
    assert out_suffix == "w64" or soundfile.SoundFile(out).title == "Take one"


@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_lossy_files_can_be_written(folder, capsys, suffix):
    assert restore("--task", "gaps", "--gap", "0.4-0.6", out=f"out.{suffix}") == 0
    assert soundfile.info(f"out.{suffix}").frames == 44_100
    assert "lossy format" in capsys.readouterr().out


def test_damage_that_is_not_given_is_found(folder, capsys):
    samples, rate = soundfile.read("in.wav")
    samples[22_050:26_460] = 0
    soundfile.write("in.wav", samples, rate)
    assert restore("--task", "gaps") == 0
    assert "0:00.500 - 0:00.600" in capsys.readouterr().out
    assert soundfile.read("out.wav")[0][22_050:26_460].std() > 0.3 * samples.std()


def test_an_intact_file_comes_back_unchanged_with_no_model_loaded(folder, capsys):
    assert restore("--task", "gaps", "--model", "no such model") == 0
    assert "Nothing to repair" in capsys.readouterr().out
    assert np.array_equal(soundfile.read("in.wav")[0], soundfile.read("out.wav")[0])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--task", "bandwidth", "--cutoff", "3 kHz"], "cutoff of 3000 Hz"),
        (["--task", "reverb", "--room", "room.wav"], "known room"),
        (["--task", "reverb", "--decay", "1.2"], "1.20 s"),
        (["--task", "reverb"], "No reverb found"),
        (["--task", "phase", "--method", "mpgd", "--recipe", "fast"], "mpgd, recipe fast"),
        (["--task", "gaps", "--labels", "labels.txt", "--gap", "0.7-0.8"], "2 gaps"),
    ],
)
def test_each_task_reports_what_it_did(folder, capsys, arguments, said):
    soundfile.write("room.wav", [0, 1, 0, 0.3], 48_000)
    (folder / "labels.txt").write_bytes("0,200000\t0,300000\tknäcks\r\n".encode())
    assert restore(*arguments) == 0
    assert said in capsys.readouterr().out
    assert soundfile.info("out.wav").frames == 44_100


@pytest.mark.parametrize(
    ("source", "out", "arguments", "message"),
    [
        ("missing.wav", "out.wav", [], "no file missing.wav"),
        ("text.wav", "out.wav", [], "Could not read"),
        ("empty.wav", "out.wav", [], "is empty"),
        ("nan.wav", "out.wav", [], "NaN or infinite samples, the first at 0.500 s"),
        ("in.wav", "./in.wav", ["--overwrite"], "never overwritten"),
        ("in.wav", "text.wav", [], "add --overwrite"),
        ("in.wav", "out.m4a", [], "End its name in"),
        ("in.wav", "out.opus", [], "44100 Hz"),
        ("in.wav", "nowhere/out.wav", [], "no folder nowhere"),
        ("in.wav", "out.wav", ["--gap", "0.6-0.4"], "end after it starts"),
        ("in.wav", "out.wav", ["--labels", "blank.txt"], "--labels file or a --gap is empty"),
        ("in.wav", "out.wav", ["--labels", "cp1252.txt"], "not UTF-8"),
        ("in.wav", "out.wav", ["--gap", "0:06"], "clock time or a range"),
        ("in.wav", "folder.wav", ["--overwrite"], "is a folder"),
        ("in.wav", "out.wav", ["--gap", "0.5-9"], "past the end"),
        ("in.wav", "out.wav", ["--gap", "0-1"], "the whole audio"),
        (
            "long.wav",
            "out.wav",
            ["--gap", "1-10", "--keep", "model"],
            "too long: at most 7.68 s can be filled by this model",
        ),
        ("in.wav", "out.wav", ["--cutoff", "4000"], "belongs to --task bandwidth"),
        ("in.wav", "out.wav", ["--task", "bandwidth", "--cutoff", "4"], "Give one in Hz"),
        ("in.wav", "out.wav", ["--task", "reverb", "--room", "silent.wav"], "response is silent"),
        ("in.wav", "out.wav", ["--task", "phase", "--strength", "nan"], "no value for strength"),
        ("in.wav", "out.wav", ["--task", "phase", "--model", "."], "lacks model_index.json"),
        ("in.wav", "out.wav", ["--task", "phase", "--model", "."], "give --model none."),
    ],
)
def test_bad_input_gets_one_message_and_no_file(folder, capsys, source, out, arguments, message):
    (folder / "text.wav").write_text("not audio")
    (folder / "blank.txt").write_text("\n")
    (folder / "cp1252.txt").write_bytes("0.2\t0.3\tknäcks\r\n".encode("cp1252"))
    (folder / "folder.wav").mkdir()
    soundfile.write("empty.wav", np.zeros(0), 8000)
    soundfile.write("silent.wav", np.zeros(800), 8000)
    soundfile.write("long.wav", np.full(96_000, 0.1), 8000)
    soundfile.write("nan.wav", np.where(np.arange(8000) == 4000, np.nan, 0.1), 8000, "FLOAT")
    before = contents(folder)
    assert restore("--task", "gaps", *arguments, source=source, out=out) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents(folder) == before


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "flac", "wav"])
def test_with_nothing_to_repair_the_bytes_are_the_same(folder, song, suffix):
    source, out = folder / f"a.{suffix}", folder / f"b.{suffix.upper()}"
    with soundfile.SoundFile(source, "w", song.rate, 2) as file:
        file.title = "Take one"
        file.write(song.samples[:, :44_100].T)
    assert restore("--task", "gaps", source=source.name, out=out.name) == 0
    assert out.read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--task", "gaps"], ["id not decode: 1 gap"]),
        (["--task", "gaps", "--gap", "0.1-0.12"], ["As given, with what did not decode: 2 gaps"]),
        (["--task", "bandwidth", "--cutoff", "12k"], ["Did not decode: 1 gap", "12000 Hz"]),
        (["--task", "phase", "--recipe", "fast"], ["Did not decode: 1 gap", "Phase lost"]),
    ],
)
def test_what_does_not_decode_is_repaired_whatever_the_task(folder, song, capsys, arguments, said):
    path = folder / "in.flac"
    soundfile.write(path, song.samples[:, :66_150].T, song.rate)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + bytes(4096) + data[len(data) // 2 + 4096 :])
    [(start, stop)] = files.read(path).lost
    assert restore(*arguments, source="in.flac", out="out.flac") == 0
    report = capsys.readouterr().out
    assert all(words in report for words in said)
    assert "unchanged" not in report
    restored = soundfile.read("out.flac")[0]
    assert len(restored) == 66_150
    middle = slice(start + 2000, stop - 2000)
    assert restored[middle].std() > 0.2 * song.samples[:, middle].std()


def test_a_gain_and_a_loss_of_bits_are_reported(folder, song, capsys):
    samples = song.samples[:, :44_100].T
    soundfile.write("loud.wav", 2 * samples / samples.abs().max(), song.rate, "FLOAT")
    assert restore("--task", "gaps", source="loud.wav", out="out.flac") == 0
    report = capsys.readouterr().out
    assert "Lowered by 6.02 dB" in report
    assert "Rounded to 24 bits" in report


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a file's name must be Unicode.")
def test_names_may_be_latin_1_or_look_like_a_protocol(folder, capsys):
    place = folder / os.fsdecode(b"caf\xe9")
    place.mkdir()
    source = (folder / "in.wav").rename(os.fsdecode(b"take:\xe9.wav"))
    assert restore("--task", "gaps", source=str(source), out=str(place / "out.flac")) == 0
    assert "Wrote" in capsys.readouterr().out
    assert files.read(place / "out.flac").recording.length == 44_100


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_one_line(folder, capsys, monkeypatch, allocate):
    monkeypatch.setattr(music_job, "restore", lambda *_, **__: allocate(2**58))
    assert restore("--task", "gaps") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "not enough memory" in line


def test_any_other_runtime_error_keeps_its_traceback(folder, monkeypatch):
    monkeypatch.setattr(music_job, "restore", lambda *_, **__: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="must match"):
        restore("--task", "gaps")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch SIGTERM.")
def test_sigterm_while_writing_leaves_nothing(folder):
    (folder / "pack").symlink_to(ROOT)
    script = f"import os, signal, sys; sys.path.insert(0, {str(folder)!r}); import pack.cli;"
    script += "os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); sys.exit(pack.cli.run())"
    before = contents(folder)
    arguments = ["restore", "in.wav", "out.flac", "--task", "gaps"]
    assert subprocess.run([sys.executable, "-P", "-c", script, *arguments]).returncode == 143
    assert contents(folder) == before


def test_help_imports_no_torch_and_lists_the_real_choices():
    script = "import sys, geodesic_guidance.cli as c; c.parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0
    assert tuple(recipes.METHODS) == cli.arguments.METHODS
    assert cli.arguments.RECIPES == recipes.RECIPES
