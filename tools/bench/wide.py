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
from PIL import Image

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.audio.gaps import Gaps
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.audio.spectra import low_pass
from geodesic_guidance.restore.evaluation import as_markdown

from ..graph import Graph
from ..server import ROOT, Server, running

Line = dict[str, Any]
TASKS = ("gaps", "bandwidth", "reverb", "phase")
PICTURE_TASKS = ("inpainting", "image super-resolution", "deblurring", "colourisation")


def write(path: Path, song: Recording, task: str, times: int = 1) -> Path:
    """With one dropout, or dull, so that there is something to find."""
    samples = low_pass(song.samples, song.rate, 4000) if task == "bandwidth" else song.samples
    gap = Gaps.at([(song.seconds / 2, song.seconds / 2 + 0.2)] * (task == "gaps"), song)
    with soundfile.SoundFile(path, "w", song.rate, len(samples), "PCM_16") as file:
        for part in [gap.apply(samples, song.rate), *[samples] * (times - 1)]:
            file.write(part.T.clamp(-1, 1))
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


def restore(name: str, source: Path, task: str, *options: str) -> Line:
    files_ = source, source.with_name("out.wav"), "--overwrite"
    return command(name, "restore", *files_, "--task", task, "--model", "starter", *options)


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


def lines(song: Recording, base: Path, parts: list[str]) -> Iterator[Line]:
    second, inputs = (
        Recording(song.samples[:, 20 * song.rate : 21 * song.rate], song.rate),
        base / "input",
    )
    inputs.mkdir()
    if "short" in parts:
        yield command("--help", "--help")
        for task in TASKS:
            yield restore(f"1 s, {task}", write(base / "in.wav", second, task), task)
    if "long" in parts:
        for task in TASKS:
            yield restore(f"song, {task}", write(base / "in.wav", song, task), task)
        yield restore("song × 10, gaps", write(base / "in.wav", song, "gaps", 10), "gaps")
        for times in (1, 10):
            source = write(base / "in.wav", song, "bandwidth", times)
            yield restore(f"song × {times}, bandwidth, 1 step", source, "bandwidth", "--steps", "1")
    if "nodes" in parts:
        (base / "custom_nodes").mkdir()
        shutil.copy(Path(__file__).with_name("stable_audio.py"), base / "custom_nodes")
        with running(base) as server:
            for task in TASKS:
                yield queued(
                    server, f"1 s, {task}", write(inputs / f"{task}.wav", second, task), task
                )
            for method in cli.AUDIO_METHODS:
                yield queued(
                    server, f"1 s, gaps, {method}", inputs / "gaps.wav", "gaps", method=method
                )
            for name, recipe in (
                ("loading, fast", "fast"),
                ("default", "default"),
                ("fast", "fast"),
            ):
                title = f"Stable Audio Open, random weights, 1 s, gaps, 3 steps, {name}"
                settings = {"native": True, "recipe": recipe, "steps": 3, "seed": len(name)}
                yield queued(server, title, inputs / "gaps.wav", "gaps", **settings)
            whole = write(inputs / "song.wav", song, "gaps")
            yield queued(server, "song, gaps", whole, "gaps")
            yield queued(server, "song, gaps, new seed", whole, "gaps", seed=1)
            for side, tasks, steps in (
                (256, PICTURE_TASKS, 0),
                (256, ["deblurring"], 5),
                (1024, ["deblurring"], 5),
            ):
                Image.open(ROOT / "media/example.png").resize((side, side)).save(
                    file := inputs / f"{side}.png"
                )
                for task in tasks:
                    yield queued(
                        server,
                        f"{side} px, {task}" + ", 5 steps" * bool(steps),
                        file,
                        task,
                        steps=steps,
                    )


def main(args: Namespace) -> None:
    song = files.read(args.song or ROOT / "media/example.flac").recording
    if not args.song:
        song = Recording(song.samples.repeat(1, 16), song.rate)
    with tempfile.TemporaryDirectory() as base:
        table = []
        for line in lines(song, Path(base), args.part or ["short", "long", "nodes"]):
            print(*line.values(), file=sys.stderr, flush=True)
            table.append(line)
    print(as_markdown(table))
