"""The command with no task: what it repairs and reports, `inspect`, and folders."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from geodesic_guidance import cli
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.hum.operations import add as add_hum
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.priors import standalone
from geodesic_guidance.restore import music
from geodesic_guidance.restore.diagnosis import TRY_EVERYTHING, TRY_TIMES, diagnose, explain
from geodesic_guidance.restore.recipes import Choices
from tools.bench import one_step

RATE = 44_100
FIRST, SECOND = slice(RATE, RATE + 882), slice(2 * RATE, 2 * RATE + 882)


@pytest.fixture
def clean(tmp_path, song, monkeypatch):
    """It is saved as clean.wav, and with two dropouts of 20 ms as in.wav."""
    monkeypatch.chdir(tmp_path)
    samples = song.samples[:, : 3 * RATE].T.float().numpy()
    write("clean.wav", samples)
    damaged = samples.copy()
    damaged[FIRST] = damaged[SECOND] = 0
    write("in.wav", damaged)
    return samples


def write(name, samples):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    soundfile.write(name, samples, RATE, "FLOAT", format="WAV")


def read(name):
    return soundfile.read(name, dtype="float32")[0]


def restore(*options, source="in.wav", out="out.wav"):
    return cli.main(["restore", source, out, "--model", "none", *options])


def changed(source="in.wav", out="out.wav"):
    """The tenths of a second in which any sample differs."""
    return set(np.flatnonzero((read(source) != read(out)).any(1)) * 10 // RATE)


def test_with_no_task_dropouts_are_repaired_and_the_removed_part_adds_up(clean):
    assert restore("--removed", "removed.wav") == 0
    assert changed() == {10, 20}
    np.testing.assert_allclose(read("out.wav") + read("removed.wav"), read("in.wav"), atol=1e-7)


@pytest.mark.parametrize(
    ("options", "advice"), [((), TRY_TIMES), (("--task", "gaps"), TRY_EVERYTHING)]
)
def test_finding_nothing_changes_nothing_and_names_what_to_try(clean, capsys, options, advice):
    assert restore(*options, source="clean.wav") == 0
    assert Path("out.wav").read_bytes() == Path("clean.wav").read_bytes()
    assert advice in capsys.readouterr().out


def test_what_may_be_meant_is_reported_and_a_typed_setting_asks_for_it(clean, song, capsys):
    write("dull.wav", low_pass(song.samples[:, : 3 * RATE].float(), RATE, 4000).T.numpy())
    assert restore(source="dull.wav") == 0 and not changed("dull.wav")
    assert "--task bandwidth" in capsys.readouterr().out
    assert restore("--cutoff", "4k", "--overwrite", source="dull.wav") == 0 and changed("dull.wav")


def test_typed_times_add_to_found_ones_unless_a_task_is_named(clean):
    assert restore("--gap", "0.51-0.52") == 0 and changed() == {5, 10, 20}
    assert restore("--gap", "0.51-0.52", "--task", "gaps", "--overwrite") == 0 and changed() == {5}


def test_a_pasted_report_replaces_what_is_found(clean, capsys):
    cli.main(["inspect", "in.wav"])
    edited = capsys.readouterr().out.replace("  0:02.000 - 0:02.020\n", "")
    assert restore("--gap", edited) == 0 and changed() == {10}


def test_inspect_gives_json_and_writes_nothing(clean, capsys):
    before = set(Path().iterdir())
    assert cli.main(["inspect", "in.wav", "--json"]) == 0 and set(Path().iterdir()) == before
    findings = json.loads(capsys.readouterr().out)["findings"]
    [gaps] = [finding for finding in findings if finding["repaired_by_default"]]
    assert [(r["start"], r["stop"]) for r in gaps["regions"]] == [(1, 1.02), (2, 2.02)]
    assert "phase" not in {finding["task"] for finding in findings}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", {10, 20}),
        ("2.000000\t2.020000\tfound gaps\n", "", {10}),
        ("2.000000\t2.020000", "2.000000\t2.110000", {10, 20, 21}),
        ("2.000000\t2.020000\tfound gaps", "0.510000\t0.520000\ta cough", {5, 10}),
    ],
)
def test_the_labels_of_inspect_can_be_edited_and_fed_back(clean, old, new, expected):
    labels = Path("labels.txt")
    assert cli.main(["inspect", "in.wav", "--labels", str(labels)]) == 0
    assert old in labels.read_text()
    labels.write_text(labels.read_text().replace(old, new), newline="\r\n")
    assert restore("--labels", str(labels)) == 0 and changed() == expected


def test_renaming_a_possible_label_asks_for_its_repair(clean, song):
    write("dull.wav", low_pass(song.samples[:, : 3 * RATE].float(), RATE, 4000).T.numpy())
    labels = Path("labels.txt")
    cli.main(["inspect", "dull.wav", "--labels", str(labels)])
    assert restore("--labels", str(labels), source="dull.wav") == 0 and not changed("dull.wav")
    labels.write_text(labels.read_text().replace("possible bandwidth", "found bandwidth"))
    assert restore("--labels", str(labels), "--overwrite", source="dull.wav") == 0
    assert len(changed("dull.wav")) == 30


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect", "in.wav", "--labels", "clean.wav"],
        ["inspect", "in.wav", "--labels", "in.wav", "--overwrite"],
        ["restore", "in.wav", "out.wav", "--removed", "out.wav"],
        ["restore", "in.wav", "out.wav", "--removed", "in.wav", "--overwrite"],
        ["restore", ".", ".", "--overwrite"],
        ["restore", ".", "out.wav"],
        ["restore", ".", "fixed", "--gap", "1-2"],
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(clean, arguments):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli.main(arguments) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_folder_carries_on_past_a_bad_file_and_resumes(clean, capsys):
    write("album/disc 2/b.wav", read("in.wav"))
    write("album/c.wav", clean)
    for name in ("a.wav", "._b.wav", "notes.txt"):
        Path("album", name).write_text("This is no audio.")

    assert restore(source="album", out="album/fixed") == 1
    printed = capsys.readouterr()
    assert "3 files: 1 repaired, 1 unchanged, 1 failed." in printed.out and "a.wav" in printed.err
    assert changed(out="album/fixed/disc 2/b.wav") == {10, 20}

    write("album/a.wav", clean)
    assert restore(source="album", out="album/fixed") == 0
    assert "3 files: 1 unchanged, 2 done before." in capsys.readouterr().out


def test_a_folder_loads_its_model_once(clean, starter, monkeypatch):
    loads = []
    monkeypatch.setattr(
        standalone, "music_prior", lambda checkpoint, half: loads.append(checkpoint) or starter
    )
    for name in "ab":
        write(f"album/{name}.wav", read("in.wav"))
    options = "--model", "starter", "--steps", "1", "--keep", "model"
    assert cli.main(["restore", "album", "fixed", *options]) == 0
    assert len(loads) == 1 and changed(out="fixed/b.wav") == {10, 20}


def test_a_reference_may_be_a_whole_song(clean, capsys):
    write("other.wav", np.concatenate([np.zeros((70 * RATE, 2), "f4"), clean]))
    assert restore("--task", "gaps", "--gap", "1-1.5", "--reference", "other.wav") == 0
    assert "1:11.0 in the reference" in capsys.readouterr().out


def test_hum_clipping_and_a_dropout_are_undone_in_one_step(song, tmp_path):
    scores = one_step.chain(Recording(song.samples[:1, : 4 * RATE], RATE), tmp_path)
    assert scores["gain"] > 5


def test_beside_a_gap_for_the_model_hum_is_removed_without_it(song, starter):
    clean = Recording(song.samples[:1, : 6 * RATE].float() / 2, RATE)
    made = Measurement(clean).degraded_by(add_hum(clean, 0, 50, 10, 0.03))
    damaged = made.degraded_by(Gaps.at([(3, 3.3)], clean)).observed
    terms = [Term(explain(Measurement(damaged), *diagnose(damaged).to_repair))]
    with_model, plain = (music.restore(terms, p, Choices(steps=2)) for p in (starter, None))
    assert "Kept" in with_model.report
    before = slice(0, 3 * RATE)
    assert with_model.result.samples[:, before].equal(plain.result.samples[:, before])
    assert snr(clean.samples[:, before], plain.result.samples[:, before]) > 20


def test_damage_that_is_described_twice_is_taken_out_once(song):
    clean = Recording(song.samples[:1, : 4 * RATE].float() / 2, RATE)
    damaged = Measurement(clean).degraded_by(add_hum(clean, 0, 50, 10, 0.03)).observed
    found = diagnose(damaged).to_repair
    assert snr(clean.samples, explain(Measurement(damaged), *found, *found).estimate()) > 20
