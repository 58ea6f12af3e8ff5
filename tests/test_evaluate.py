import csv
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from geodesic_guidance import cli
from geodesic_guidance.audio import damage
from geodesic_guidance.audio.damage.reverb.baseline import wiener
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.evaluate import (
    audio_metrics,
    image_metrics,
    image_study,
    journal,
    layout,
    music_study,
    opinion,
    tables,
)
from geodesic_guidance.evaluate.scores import score_with_mos
from tools.bench import quality, wide
from tools.bench.__main__ import main as bench
from tools.server import ROOT

QUICK = ["--model", "starter", "--steps", "2"]
MODEL_FREE = ["untouched", "classical", "no model"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def table(folder):
    with (folder / "geodesic-evaluation/table.csv").open() as file:
        return {(line["task"], line["row"]): line for line in csv.DictReader(file)}


@pytest.fixture
def music(folder):
    (folder / "music").mkdir()
    (folder / "music/a.flac").write_bytes((ROOT / "media/example.flac").read_bytes())
    (folder / "music/._a.flac").write_text("a Mac's resource fork")
    return ["evaluate", "music", *QUICK, "--task", "gaps", "--method", "dgg"]


def test_evaluate_resumes_after_an_interruption_and_not_across_settings(folder, music, capsys):
    assert cli.main(music) == 0
    whole = table(folder)
    assert [row for _, row in whole] == [*MODEL_FREE, "unguided", "warm only", "dgg"]
    assert "FAD" not in whole["gaps", "dgg"]
    lines = folder / "geodesic-evaluation/journal.jsonl"
    lines.write_text(lines.read_text()[:-20])
    capsys.readouterr()
    assert cli.main(music) == 0
    assert capsys.readouterr().err == "1/1 a.flac: gaps, dgg\n"
    assert table(folder)["gaps", "dgg"]["LSD"] == whole["gaps", "dgg"]["LSD"]
    assert cli.main([*music, "--seed", "1"]) == 0
    assert table(folder)["gaps", "dgg"]["LSD"] != whole["gaps", "dgg"]["LSD"]


def test_evaluate_needs_no_torchaudio(folder, music, published):
    script = "import sys; sys.modules['torchaudio'] = None;"
    script += f"sys.path.insert(0, {str(folder)!r}); import pack.cli; sys.exit(pack.cli.main())"
    (folder / "pack").symlink_to(ROOT)
    more = ["--task", "bandwidth", "--task", "phase", "--model", published["audioldm2"]]
    subprocess.run([sys.executable, "-P", "-c", script, *music, *more], check=True)
    assert {task for task, _ in table(folder)} == {"gaps", "bandwidth", "phase"}


def test_fad_is_shown_only_with_trained_clap_weights(folder, music, published):
    model = shutil.copytree(published["audioldm2"], folder / "model")
    assert cli.main([*music, "--model", "model"]) == 0
    assert "FAD" not in table(folder)["gaps", "dgg"]
    weights = load_file(file := model / "text_encoder/model.safetensors")
    weights["audio_model.audio_encoder.batch_norm.running_mean"] -= 20
    save_file({name: tensor.clone() for name, tensor in weights.items()}, file, {"format": "pt"})
    assert cli.main([*music, "--model", "model"]) == 0
    assert float(table(folder)["gaps", "untouched"]["FAD"]) > 0


def test_the_frechet_distance_between_shifted_sets_is_the_squared_shift():
    clean = np.random.default_rng(0).normal(size=(40, 3))
    results = [{"FAD": [[(row + [3, 0, 4]).tolist()], [row.tolist()]]} for row in clean]  # noqa: RUF005
    assert tables.summarise(results)["FAD"] == pytest.approx(25)


def test_evaluate_takes_pictures(folder, monkeypatch):
    monkeypatch.setattr(image_study, "PICTURE_SIDE", 64)
    monkeypatch.setattr(image_metrics, "FID_NETWORK", "timm/resnet18.a1_in1k")
    (folder / "photos").mkdir()
    Image.open(ROOT / "media/example.png").save("photos/a.JPG")
    Image.open(ROOT / "media/example.png").convert("L").rotate(90).save("photos/b.png")
    tasks = ["--task", "super-resolution", "--task", "sketch"]
    assert cli.main(["evaluate", "photos", *QUICK, *tasks]) == 0
    lines = table(folder)
    classical, noise = lines["super-resolution", "classical"], lines["sketch", "unguided"]
    assert float(classical["PSNR"]) > 20
    assert 0 < float(classical["LPIPS"]) < float(noise["LPIPS"])
    assert float(classical["FID"]) > 0
    assert {("super-resolution", "ilvr"), ("sketch", "freedom")} <= lines.keys()
    assert ("sketch", "ilvr") not in lines
    assert float(lines["super-resolution", "no model"]["PSNR"]) > 20
    assert ("sketch", "no model") not in lines


def test_with_no_model_none_is_loaded_and_the_repair_still_helps(folder, music):
    (folder / "pack").symlink_to(ROOT)
    script = f"import sys; sys.path.insert(0, {str(folder)!r}); sys.modules['diffusers'] = None;"
    script += "import pack.cli; status = pack.cli.main();"
    script += "sys.exit(status or 'transformers' in sys.modules)"
    arguments = ["evaluate", "music", "--model", "none", "--task", "bandwidth"]
    subprocess.run([sys.executable, "-P", "-c", script, *arguments], check=True)
    lines = table(folder)
    assert [row for _, row in lines] == MODEL_FREE
    untouched, repaired = lines["bandwidth", "untouched"], lines["bandwidth", "no model"]
    assert float(repaired["MOS"]) > float(untouched["MOS"]) + 0.3
    assert float(repaired["LSD"]) < 0.5 * float(untouched["LSD"])


def test_pictures_with_no_model_get_the_linear_tasks(folder, monkeypatch, caplog, capsys):
    monkeypatch.setattr(image_study, "_if_available", lambda load, what: None)
    shutil.copy(ROOT / "media/example.png", folder)
    command = ["evaluate", ".", "--model", "none", "--task", "sketch"]
    assert cli.main([*command, "--task", "inpainting"]) == 0
    assert "sketch is left out. Only a model" in caplog.text
    psnr = {key: float(line["PSNR"]) for key, line in table(folder).items()}
    assert list(psnr) == [("inpainting", row) for row in MODEL_FREE]
    assert psnr["inpainting", "no model"] > psnr["inpainting", "untouched"] + 3
    assert cli.main(command) == 1
    assert "Nothing is left to measure" in capsys.readouterr().err


def test_a_method_is_refused_with_no_model(music, capsys):
    assert cli.main([*music, "--model", "none"]) == 1
    assert "A method needs a model" in capsys.readouterr().err


def test_without_zimtohrli_one_line_names_the_extra_and_no_score_is_stale(
    folder, music, monkeypatch, caplog
):
    command = ["evaluate", "music", "--model", "none", "--task", "gaps"]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "zimtohrli", None)
        assert cli.main(command) == 0
    [line] = caplog.messages
    assert "geodesic-guidance[mos]" in line
    assert "MOS" not in table(folder)["gaps", "no model"]
    assert cli.main(command) == 0
    assert "MOS" in table(folder)["gaps", "no model"]


def test_mos_falls_as_noise_rises_and_as_the_band_narrows(clip):
    """Below about 2 the score no longer ranks: a cutoff at 1 kHz scores as one at 3 kHz does."""
    noisy = [Measurement(clip).with_noise(level, 0) for level in (0, 0.01, 0.03, 0.1)]
    dull = [music_study.degrade("bandwidth", clip, cutoff=hertz) for hertz in (7000, 5000, 3000)]
    for worsening in (noisy, dull):
        scores = np.array([opinion.mos(clip, m.observed) for m in worsening])
        assert (np.diff(scores) < -0.05).all()
    assert opinion.mos(clip, clip) == pytest.approx(5, abs=0.01)


def test_mos_does_not_depend_on_the_sample_rate(clip):
    """The same band is lost at both rates, so only a wrong rate would make the scores differ."""
    pair = clip, music_study.degrade("bandwidth", clip, cutoff=2000).observed
    faster = [Recording(resample(x.samples, x.rate, 48_000), 48_000) for x in pair]
    assert opinion.mos(*pair) == pytest.approx(opinion.mos(*faster), abs=0.02)


def test_a_gap_is_scored_over_itself_and_its_joins(clip):
    measurement = music_study.degrade("gaps", clip, times="1-1.3")

    def heard(samples):
        return score_with_mos(clip, measurement, Recording(samples, clip.rate))["MOS"]

    def with_a_burst(seconds):
        samples, start = clip.samples.clone(), round(seconds * clip.rate)
        samples[:, start : start + 320] += 0.3 * torch.randn(320)
        return samples

    assert heard(measurement.observed.samples) < heard(clip.samples) - 1
    assert heard(with_a_burst(2)) == heard(clip.samples)
    assert heard(with_a_burst(1.31)) < heard(clip.samples) - 0.1


@pytest.mark.parametrize("span", [(0, 16), (47_984, 48_000)])
def test_zimtohrli_is_never_given_audio_so_short_that_it_crashes(clip, monkeypatch, span):
    """It corrupts its heap on 3400 samples, and not on 4000."""
    monkeypatch.setattr("zimtohrli.mos_from_signals", lambda clean, restored: len(clean))
    assert opinion.mos(clip, clip, [span]) >= 4000
    too_short = Recording(clip.samples[:, :800], clip.rate)
    with pytest.raises(ValueError, match="at least"):
        opinion.mos(too_short, too_short)


def test_the_classical_row_undoes_every_link_of_a_chain(clip):
    dull = music_study.degrade("bandwidth", clip)
    [gap] = music_study.degrade("gaps", clip, times="1-1.3").degradations
    chain = dull.degraded_by(gap)
    rows = {row.name: row.restore(chain).samples for row in music_study.MODEL_FREE_ROWS}
    for part in (chain.gaps(), [(24_000, 48_000)]):
        lsd = {name: audio_metrics.lsd(clip.samples, row, part) for name, row in rows.items()}
        assert lsd["classical"] < 0.5 * lsd["untouched"]
    assert not torch.equal(rows["classical"], rows["no model"])


def test_the_wiener_baseline_is_near_the_best_setting_for_a_large_and_a_small_room(clip):
    rooms = [music_study.degrade("reverb", clip, **s) for s in ({}, {"length": 0.1, "decay": 0.95})]

    def lsd(restore):
        return np.mean([audio_metrics.lsd(clip.samples, restore(wet)) for wet in rooms])

    def deconvolve(wet, noise):
        [room] = wet.degradations
        return wiener(wet.observed.samples, room.response.samples, room.lead, noise)

    best = min(lsd(partial(deconvolve, noise=noise)) for noise in np.logspace(-4, -1, 7))
    assert lsd(Measurement.baseline) < 1.05 * best


def test_the_journal_measures_again_after_the_code_changes(tmp_path, monkeypatch):
    (source := tmp_path / "pack/audio/damage/gaps.py").parent.mkdir(parents=True)
    (tmp_path / "pack/audio/__init__.py").touch()
    monkeypatch.setattr(journal, "PACKAGE", tmp_path / "pack")
    study = tables.Study(str, {"task": str}, lambda _: [tables.Row("row", str)], lambda *_: {}, "")

    def is_measured(code):
        source.write_text(code)
        announced = []
        tables.evaluate(study, [ROOT / "LICENSE"], tmp_path / "journal.jsonl", announced.append)
        return bool(announced)

    assert [is_measured(code) for code in ("a = 1", "a = 1", "a = 2")] == [True, False, True]


def test_the_journal_watches_the_real_source():
    assert ROOT.resolve() == journal.PACKAGE


def test_a_table_keeps_each_columns_digits_and_ends_with_the_time():
    lines = [{"row": "a", "seconds": 1.0, "MOS": 4.5}, {"row": "b", "seconds": 2.0, "LSD": 0.1}]
    head, _, *body = layout.as_markdown(lines).splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in (head, *body)] == [
        ["row", "MOS", "LSD", "seconds"],
        ["a", "4.50", "", "1.0"],
        ["b", "", "0.100", "2.0"],
    ]


def test_the_help_names_every_task_of_both_studies(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    with pytest.raises(SystemExit):
        cli.main(["evaluate", "--help"])
    words = set(capsys.readouterr().out.replace(",", " ").replace(".", " ").split())
    assert {*music_study.TASKS, *image_study.TASKS} <= words


def test_a_new_task_appears_in_the_quality_benchmark(folder, music, monkeypatch, capsys):
    monkeypatch.setitem(music_study.TASKS, "new", partial(music_study.gap, seconds=0.1))
    soundfile.write("room.wav", [1, 0, 0.3], 16_000)
    options = ["--model", "none", "--room", "room.wav", "--out", "geodesic-evaluation"]
    monkeypatch.setattr(sys, "argv", ["bench", "quality", "music", *options, "--row", "untouched"])
    bench()
    tasks = {task for task, _ in table(folder)}
    assert tasks >= {"new", *music_study.EXPERIMENTS} - {"gaps", "reverb"}
    assert 1 < float(table(folder)["new", "untouched"]["MOS"]) < 4
    assert "no reverb was found in 1 of 1 clips" in capsys.readouterr().out
    assert [row.name for row in quality.model_free_rows("new")] == MODEL_FREE


@pytest.mark.parametrize("name", damage.TASKS)
def test_the_wide_benchmark_writes_each_tasks_damage(tmp_path, clip, name):
    written, _ = soundfile.read(wide.write(tmp_path / "in.wav", clip, name, seconds=6))
    first, second = np.abs(written.reshape(2, -1) - clip.samples.numpy()).max(1) > 1e-3
    # Lost phase leaves the waveform as it is, as the carrier of its magnitudes.
    assert first or name == "phase"
    if name in ("gaps", "bandwidth"):
        assert second == (name == "bandwidth")
