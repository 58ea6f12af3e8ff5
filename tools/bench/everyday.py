"""How long everyday repairs take with no model, on one core, each beside its peer.

All times are CPU seconds. The rows of typed clicks are whole commands. The others run in this
process once its imports are done, so a peer's own start is measured and taken off.
"""

import contextlib
import importlib
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import soundfile
import torch
from tabulate import tabulate
from torch import Tensor

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage import TASKS
from geodesic_guidance.audio.damage.clicks.operations import scratch
from geodesic_guidance.audio.damage.clipping.operations import clip
from geodesic_guidance.audio.damage.hum import operations as hum_task
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError

from .clicks import PEERS, with_record_clicks
from .reverb import HEADROOM, in_room

RATE, HIGH_RATE = 44_100, 192_000
TYPED_SECONDS, CLICKED_SECONDS, CLIPPED_SECONDS, LONG_SECONDS, ROOM_SECONDS = 60, 20, 20, 240, 10
TYPED_CLICKS = (1, 300)
CRACKLE_PER_SECOND, CLICK_SNR, CLIPPING_SDR, HISS_SNR, CUTOFF = 30, 20, 20, 25, 8000
HUM = (50.0, 15, 0.03)
"""The fundamental in Hz, the SNR in dB, and the drift in Hz."""
ADECLIP = "ffmpeg -v error -filter_threads 1 -i {source} -af adeclip -c:a pcm_f32le {result}"
ROOM_DECAY_SECONDS = 1.0
IMPORT_RUNS = 3
"""`import torch` counts by its quickest run, since the first may read the disk."""


class Row(NamedTuple):
    job: str
    seconds: float
    peer: str
    peer_seconds: float


def _cpu_seconds(work: Callable[[], object]) -> float:
    began = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - began


def _process(*words: str) -> float:
    """Time a program on one thread. Python keeps its bytecode, as an installed pack does."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    env = os.environ | threads | {"PYTHONDONTWRITEBYTECODE": ""}
    return _cpu_seconds(lambda: subprocess.run(words, check=True, capture_output=True, env=env))


def _in_process(*words: str) -> float:
    def work() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if cli.main(words):
                raise GeodesicError("The command failed, as it says above.")

    return _cpu_seconds(work)


class Bench:
    """One song, looped to each row's length, and a folder for its damaged copies."""

    def __init__(self, args: Namespace, folder: Path) -> None:
        song = files.read(args.song).recording.at(RATE)
        self._song = HEADROOM * song.samples.float()[:2].expand(2, -1)
        self._args, self._folder = args, folder

    def typed(self) -> Iterator[Row]:
        clean, labels = self._clean(TYPED_SECONDS), self._folder / "labels.txt"
        command = sys.executable, "-P", "-m", "geodesic_guidance", *self._restoring(clean)
        python = sys.executable, "-P", "-c"
        _process(*command, "--gap", str(clean.seconds / 2))  # This compiles the pack.
        peer = min(_process(*python, "import torch") for _ in range(IMPORT_RUNS))
        for count in TYPED_CLICKS:
            draw = random.Random(0)
            points = sorted(draw.uniform(0.01, 0.99) * clean.seconds for _ in range(count))
            labels.write_text("".join(f"{at:.5f}\t{at:.5f}\tclick\n" for at in points))
            for name, task in (("--task gaps", ("--task", "gaps")), ("no task", ())):
                seconds = _process(*command, "--labels", str(labels), *task)
                job = f"Typed clicks: {count} in {clean.seconds:g} s, {name}"
                yield Row(job, seconds, "import torch", peer)

    def clicks(self) -> Iterator[Row]:
        clean = self._clean(CLICKED_SECONDS)
        if self._args.clicks:
            record = files.read(self._args.clicks).recording
            clicked = with_record_clicks(clean, record, CLICK_SNR)
        else:
            clicked = scratch(clean, 0, CRACKLE_PER_SECOND, CLICK_SNR).apply(clean.samples, RATE)
        job, seconds = f"Clicks in {clean.seconds:g} s", self._repair(clicked, "clicks")
        if program := shutil.which(self._args.grooveclean):
            peer = partial(self._peer, [program, *PEERS["grooveclean"].split()[1:]])
            yield Row(job, seconds, "grooveclean", peer(clicked) - peer(clicked[:, : RATE // 10]))
        else:
            yield Row(job, seconds, "real time", clean.seconds)

    def clipping(self) -> Iterator[Row]:
        clean = self._clean(CLIPPED_SECONDS)
        clipped = clip(clean, 0, CLIPPING_SDR).apply(clean.samples, RATE)
        job, seconds = f"Clipping in {clean.seconds:g} s", self._repair(clipped, "clipping")
        if shutil.which("ffmpeg"):
            yield Row(job, seconds, "adeclip", self._peer(ADECLIP.split(), clipped))
        else:
            yield Row(job, seconds, "real time", clean.seconds)

    def long(self) -> Iterator[Row]:
        clean = self._clean(LONG_SECONDS)
        music, length = clean.samples, clean.seconds
        seconds = _in_process("inspect", self._saved(clean))
        yield Row(f"inspect on {length:g} s", seconds, "real time", length)
        damage: dict[str, Callable[[], Tensor]] = {
            "bandwidth": lambda: low_pass(music, RATE, CUTOFF),
            "hum": lambda: hum_task.add(clean, 0, *HUM).apply(music, RATE),
            "hiss": lambda: music + torch.randn_like(music) * music.std() / 10 ** (HISS_SNR / 20),
        }
        for task, damaged in damage.items():
            job = f"{task.capitalize()} in {length:g} s"
            yield Row(job, self._repair(damaged(), task), "real time", length)

    def room(self) -> Iterator[Row]:
        """The response is the direct sound, and then noise that decays by 60 dB."""
        clean, length = self._clean(ROOM_SECONDS), round(ROOM_DECAY_SECONDS * RATE)
        tail = torch.randn(1, length) * torch.logspace(0, -3, length)
        tail[0, 0] = tail.norm()
        times = []
        for rate in (RATE, HIGH_RATE):
            response = Recording(HEADROOM * tail / tail[0, 0], RATE).at(rate)
            room = "--room", self._saved(response, "room.wav")
            wet = in_room(clean.at(rate), response).samples
            times.append(self._repair(wet, "reverb", *room, rate=rate))
        yield Row(f"A known room, {clean.seconds:g} s at 192 kHz", times[1], "44.1 kHz", times[0])

    def _clean(self, seconds: float) -> Recording:
        """From the middle of the song, where it is in full flow."""
        length, own = round(self._args.scale * seconds * RATE), self._song.shape[-1]
        start = max(0, (own - length) // 2)
        return Recording(self._song.repeat(1, length // own + 1)[:, start : start + length], RATE)

    def _saved(self, audio: Recording, name: str = "source.wav") -> str:
        soundfile.write(self._folder / name, audio.samples.T, audio.rate, "FLOAT")
        return str(self._folder / name)

    def _restoring(self, audio: Recording) -> list[str]:
        return ["restore", self._saved(audio), str(self._folder / "ours.wav"), "--overwrite"]

    def _repair(self, damaged: Tensor, task: str, *options: str, rate: int = RATE) -> float:
        words = self._restoring(Recording(damaged, rate))
        seconds = _in_process(*words, "--task", task, "--model", "none", *options)
        if files.read(Path(words[2])).recording.samples.equal(damaged):
            print(f"The task {task} changed nothing, so its time is no repair's.", file=sys.stderr)
        return seconds

    def _peer(self, command: list[str], damaged: Tensor) -> float:
        with tempfile.TemporaryDirectory(dir=self._folder) as own:
            names = {"source": self._saved(Recording(damaged, RATE)), "result": f"{own}/peer.wav"}
            return _process(*(word.format(**names) for word in command))


def main(args: Namespace) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for task in TASKS.values():
        task.load(task.describe)
    for module in ("geodesic_guidance.cli.audio_job", "scipy.signal"):
        importlib.import_module(module)
    table = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for part in args.part or ("typed", "clicks", "clipping", "long", "room"):
            for row in getattr(bench, part)():
                print(f"{row.job}: {row.seconds:.2f} s", file=sys.stderr)
                ratio = row.seconds / row.peer_seconds
                table.append((*row, ratio, 1 / ratio))
    headers = "Job", "CPU s", "Peer", "Its s", "Times as long", "Times as fast"
    print(tabulate(table, headers, "github", ".2f"))
