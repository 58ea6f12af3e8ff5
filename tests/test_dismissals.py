"""The `keep` lines of `times`, which leave alone something that was found."""

import numpy as np
import pytest
import soundfile

from geodesic_guidance import cli
from geodesic_guidance.audio.damage import TASKS
from geodesic_guidance.audio.dismissals import Dismissals
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.restore.diagnosis import diagnose

GAPS, HUM = TASKS["gaps"], TASKS["hum"]


@pytest.fixture(scope="module")
def damaged(clip):
    """Dropouts of 20 ms at 1 s and at 2 s."""
    samples = clip.samples.float().clone()
    samples[:, 16_000:16_320] = samples[:, 32_000:32_320] = 0
    return Recording(samples, clip.rate)


def starts(audio, times, tasks):
    found = diagnose(audio, tasks, {"gaps": {"times": times}}).to_repair
    return [r.start / audio.rate for f in found for r in f.degradation.regions(audio.length)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("keep 1-1.02 gaps", [2]),
        ("Keep 1.01 # a rest", [2]),
        ("keep 1.02-2", [1, 2]),
        ("keep 1-1.02 clicks", [1, 2]),
        ("keep 1-1.02\r\nkeep 2-2.02", []),
        ("keep gaps", []),
        ("found\nkeep 1-1.02 gaps\n0.99-1.05", [0.99, 2]),
        ("1.000000\t1.020000\tfound gaps\n2.5\t2.6\tfound gaps\nkeep 2.5-2.6", [1]),
    ],
)
def test_a_keep_line_takes_out_what_it_touches_and_nothing_typed(damaged, times, expected):
    assert starts(damaged, times, [GAPS]) == expected


def test_a_bare_range_leaves_hum_to_be_repaired(clip):
    hum = HUM.run(HUM.degrade["hum"], clip, 0)
    humming = Recording(hum.apply(clip.samples, clip.rate), clip.rate)
    assert starts(humming, "keep 1-2", [HUM]) and not starts(humming, "keep hum", [HUM])


@pytest.mark.parametrize("line", ["keep this", "keep 1-2 clikcs", "keep 1-2 left"])
def test_a_keep_line_that_cannot_be_followed_is_refused(line):
    with pytest.raises(GeodesicError, match="write a time, a task or both"):
        Dismissals.split(line)


def test_the_command_keeps_a_dropout_and_a_click_bit_for_bit(damaged, tmp_path, capsys):
    samples = damaged.samples[0].numpy().copy()
    samples[4000:48_000:4800] += 0.8
    source, out = tmp_path / "in.wav", tmp_path / "out.wav"
    soundfile.write(source, samples, damaged.rate, "FLOAT")
    lines = "--gap", "keep 1-1.02", "--gap", "keep 0.25 clicks"
    assert cli.main(["restore", str(source), str(out), "--model", "none", *lines]) == 0
    changed = np.flatnonzero(soundfile.read(out, dtype="float32")[0] != samples)
    assert {8800, 32_100} <= set(changed) and not {4000, 16_100} & set(changed)
    assert "leave out 1 of the places found for clicks" in capsys.readouterr().out
