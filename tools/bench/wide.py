"""Wall time on the starters through each interface, start-up and detection included."""

import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import soundfile
from PIL import Image, ImageDraw

from geodesic_guidance import cli
from geodesic_guidance.audio import damage, files
from geodesic_guidance.audio.damage.gaps.operations import find as find_gaps
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.tasks import Stage, Times
from geodesic_guidance.evaluate.layout import as_markdown
from geodesic_guidance.image.damage import TASKS as IMAGE_TASKS
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.priors.standalone import music_prior
from geodesic_guidance.restore import music
from geodesic_guidance.restore.diagnosis import explain
from geodesic_guidance.restore.recipes import Choices

from ..graph import Graph
from ..server import ROOT, Server, running
from .speed import Run

Line = dict[str, Any]
FOLDER_FILES, FOLDER_SECONDS = 50, 10
GAP_SECONDS = 0.2
LATEST_GAP_SECONDS = 10
"""The gap comes early, so that it is still there when a song is cut short."""


def write(path: Path, song: Recording, name: str, seconds: float = 0) -> Path:
    """The song with a task's damage, so that there is something to find.

    It is looped or cut to `seconds`. Local damage strikes only the first time round.
    """
    task, at = damage.TASKS[name], min(song.seconds / 2, LATEST_GAP_SECONDS)
    operation = task.degrade.get(task.node_name) or next(iter(task.degrade.values()))
    times = {s.name: f"{at}-{at + GAP_SECONDS}" for s in operation.settings if isinstance(s, Times)}
    degradation = task.run(operation, song, 0, **times)
    first = Measurement(song).degraded_by(degradation).observed.samples
    later = song.samples if Measurement(song, (degradation,)).is_local else first
    length = round(seconds * song.rate) or song.length
    with soundfile.SoundFile(path, "w", song.rate, len(first), "PCM_16") as file:
        for start in range(0, length, song.length):
            file.write((later if start else first)[:, : length - start].T.clamp(-1, 1))
    return path


def command(name: str, *arguments: object) -> Line:
    began, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "geodesic_guidance", *map(str, arguments)]
    process = psutil.Popen(line, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{name} failed.")
    return {
        "run": f"command: {name}",
        "peak MB": peak // 10**6,
        "seconds": time.perf_counter() - began,
    }


def restore(name: str, source: Path, task: str, *options: str, model: str = "starter") -> Line:
    files_ = source, source.with_name("out.wav"), "--overwrite"
    return command(
        name, "restore", *files_, "--task", task, "--model", model, "--keep", "model", *options
    )


def queued(
    server: Server, name: str, file: Path, task: str, native: Any = False, **settings: Any
) -> Line:
    graph = Graph()
    if file.suffix == ".wav":
        if native:
            loader = graph.add("RandomStableAudio")
            settings["positive"] = loader.out(1)
        else:
            loader = graph.add("AudioLDM2Loader", model="starter")
        source, vae, kind = graph.add("LoadAudio", audio=file.name), loader.out(2), "DescribeDamage"
    else:
        loader = graph.add("GeodesicPixelModelLoader", model="starter")
        source, vae, kind = graph.add("LoadImage", image=file.name), loader.out(1), "Degrade"
    loss = graph.add("TaskLoss", measurement=graph.add(kind, source=source, task=task))
    sampler = graph.add("GuidedSampler", model=loader, vae=vae, loss=loss, **settings)
    graph.add("PreviewAny", source=sampler.out(2))
    prompt, began = graph.prompt(server), time.perf_counter()
    server.run(prompt)
    return {"run": f"nodes: {name}", "seconds": time.perf_counter() - began}


def a_second(song: Recording) -> Recording:
    return Recording(song.samples[:, 20 * song.rate : 21 * song.rate], song.rate)


def by_command(song: Recording, base: Path) -> Iterator[Line]:
    yield command("--help", "--help")
    for name, audio in (("1 s", a_second(song)), ("song", song)):
        for task in damage.TASKS:
            source = write(base / "in.wav", audio, task)
            yield restore(f"{name}, {task}, no model", source, task, model=cli.arguments.NO_MODEL)
            yield restore(f"{name}, {task}", source, task)
    yield restore(
        "song × 10, gaps", write(base / "in.wav", song, "gaps", 10 * song.seconds), "gaps"
    )


def by_length(song: Recording, base: Path) -> Iterator[Line]:
    prior = music_prior(MusicCheckpoint(MusicCheckpoint.catalogue.starter))
    for seconds in (20, 240):
        audio = files.read(write(base / "in.wav", song, "gaps", seconds)).recording
        run = Run()
        terms = [Term(explain(Measurement(audio), find_gaps(audio)))]
        music.restore(terms, prior, Choices(keep="model"), run.tick)
        yield {"run": f"sampling: {seconds} s, one gap", "seconds": run.ticks[-1] - run.ticks[0]}
    for minutes in (4, 40):
        for task, options in (("gaps", ()), ("bandwidth", ("--steps", "1"))):
            source = write(base / "in.wav", song, task, 60 * minutes)
            yield restore(" ".join([f"{minutes} min, {task}", *options]), source, task, *options)


def by_size(song: Recording, base: Path) -> Iterator[Line]:
    """With no model and no task: a song and ten of it, a folder, and pictures small and large."""
    plain = "--model", cli.arguments.NO_MODEL, "--overwrite"
    for times in (1, 10):
        source = write(base / "in.wav", song, "clicks", times * song.seconds)
        yield command(f"song × {times}, one step", "restore", source, base / "out.wav", *plain)
    (folder := base / "folder").mkdir()
    source = write(base / "in.wav", song, "clicks", FOLDER_SECONDS)
    for index in range(FOLDER_FILES):
        shutil.copy(source, folder / f"{index}.wav")
    name = f"{FOLDER_FILES} files of {FOLDER_SECONDS} s, one step"
    yield command(name, "restore", folder, base / "restored", *plain)

    photo, mask = base / "photo.jpg", base / "mask.png"
    for width, height in ((256, 256), (4000, 3000)):
        Image.open(ROOT / "media/example.png").resize((width, height)).save(photo, quality=95)
        scratch = Image.new("L", (width, height))
        ImageDraw.Draw(scratch).line((0, height // 4, width, height // 2), 255, 6)
        scratch.save(mask)
        for option in (("--mask", mask), ("--factor", 2), ("--task", "deblurring")):
            name = f"{width}×{height} px, {option[0]}"
            yield command(name, "restore", photo, base / "out.jpg", *option, *plain)


def by_nodes(song: Recording, base: Path) -> Iterator[Line]:
    (base / "custom_nodes").mkdir()
    shutil.copy(Path(__file__).with_name("stable_audio.py"), base / "custom_nodes")
    with running(base) as server:
        yield from audio_nodes(server, song, base / "input")
        yield from picture_nodes(server, base / "input")


def audio_nodes(server: Server, song: Recording, inputs: Path) -> Iterator[Line]:
    short = write(inputs / "short.wav", a_second(song), "gaps")
    yield queued(server, "1 s, gaps, loading", short, "gaps", seed=1)
    for name, audio in (("1 s", a_second(song)), ("song", song)):
        for task, declared in damage.TASKS.items():
            source = write(inputs / f"{name}, {task}.wav", audio, task)
            yield queued(server, f"{name}, {task}", source, declared.node_name)
            if audio is song and task == "gaps":
                yield queued(server, "song, gaps, new seed", source, task, seed=1)
    for method in cli.arguments.AUDIO_METHODS:
        yield queued(server, f"1 s, gaps, {method}", short, "gaps", method=method)
    for seed, name in enumerate(("fast, loading", "default", "fast")):
        title = f"Stable Audio Open, random weights, 1 s, gaps, 3 steps, {name}"
        recipe = name.partition(",")[0]
        yield queued(server, title, short, "gaps", True, recipe=recipe, steps=3, seed=seed)


def picture_nodes(server: Server, inputs: Path) -> Iterator[Line]:
    small, large = inputs / "256.png", inputs / "1024.png"
    for file in (small, large):
        Image.open(ROOT / "media/example.png").resize((int(file.stem),) * 2).save(file)
    linear = (task for task in IMAGE_TASKS.values() if task.stage != Stage.ANALYSIS)
    for label in (label for task in linear for label in task.degrade):
        yield queued(server, f"256 px, {label}", small, label)
    for file in (small, large):
        yield queued(server, f"{file.stem} px, deblurring, 5 steps", file, "deblurring", steps=5)


PARTS = {"command": by_command, "length": by_length, "size": by_size, "nodes": by_nodes}


def main(args: Namespace) -> None:
    song = files.read(args.song or ROOT / "media/example.flac").recording
    if not args.song:
        song = Recording(song.samples.repeat(1, 16), song.rate)
    table = []
    for part in args.part or PARTS:
        with tempfile.TemporaryDirectory() as base:
            for line in PARTS[part](song, Path(base)):
                print(*line.values(), file=sys.stderr, flush=True)
                table.append(line)
    print(as_markdown(table))
