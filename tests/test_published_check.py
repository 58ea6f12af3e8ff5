"""The command that checks a published model, run on the starter."""

import re
import shutil
import sys

import pytest
import soundfile

from tools.bench.__main__ import main as bench
from tools.server import ROOT


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Run one part, and return the lines of its table, each by its columns' names."""
    (tmp_path / "music").mkdir()
    shutil.copy(ROOT / "media/example.flac", tmp_path / "music")
    monkeypatch.chdir(tmp_path)

    def run(part, *options):
        arguments = ["check", "music", "--model", "starter", "--part", part, *options]
        monkeypatch.setattr(sys, "argv", ["bench", *arguments])
        bench()
        lines = re.findall(r"^\| (.*) \|$", capsys.readouterr().out, re.M)
        names, *cells = ([cell.strip() for cell in line.split("|")] for line in lines)
        return [dict(zip(names, line, strict=True)) for line in cells]

    return run


def test_it_measures_the_round_trip_and_both_conventions(check):
    results = {line["check"]: line["lower is better"] for line in check("conventions")}
    assert float(results["round trip: mel error, nepers"]) < 0.2
    # The starter attends only at 128 channels, where both conventions give it four heads.
    ours = results["denoising error: as the pack runs it"]
    assert ours == results["denoising error: heads [1, 1, 3, 4]"]
    assert ours != results["denoising error: centred STFT"]


def test_it_gives_the_music_table_and_names_a_missing_room(check, capsys):
    with pytest.raises(SystemExit):
        check("quality")
    assert "Give one with --room" in capsys.readouterr().err
    soundfile.write("room.wav", [1, 0, 0.3], 16_000)
    table = check("quality", "--room", "room.wav", "--task", "20 ms gap")
    assert ("20 ms gap", "fast") in [(line["task"], line["row"]) for line in table]


def test_it_measures_time_and_memory(check):
    default, fast = check("cost", "--steps", "2")
    assert 15 < int(default["weights, MB"]) < 60
    assert (default["run"], fast["run"]) == ("default", "fast")
    assert int(default["peak"]) > int(default["weights, MB"])
    assert float(default["seconds"]) > 0


def test_it_counts_the_verdicts_of_the_checked_rows_alone(check):
    table = check("verdicts", "--steps", "1")
    judged = [(line["task"], line["model, keep"]) for line in table if line["verdicts"]]
    assert judged == [("1 s gap", "starter, best"), ("4 kHz", "starter, best")]


def test_table_1_has_the_papers_tasks_in_the_papers_recipe(check):
    table = check("table-1", "--method", "dgg", "--steps", "1")
    lsd = {(line["task"], line["row"]): float(line["LSD"]) for line in table}
    assert [task for task, row in lsd if row == "dgg"] == ["gaps", "bandwidth", "reverb", "phase"]
    # Only the paper recipe makes the intact audio anew.
    assert lsd["gaps", "dgg"] > 3 * lsd["gaps", "no model"]
