"""Time and memory for 5 s of audio, from audio in to audio out, beside the DGG authors' run."""

import json
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from geodesic_guidance.audio.guide.distances import waveform_distance
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.words import counted
from geodesic_guidance.evaluate import music_study
from geodesic_guidance.evaluate.layout import as_markdown
from geodesic_guidance.evaluate.tables import Table
from geodesic_guidance.guidance.loop import Problem, ignore
from geodesic_guidance.guidance.methods import DGG
from geodesic_guidance.guidance.schedule import Level, descend, seeded_noise
from geodesic_guidance.guidance.step_sizes import PAPER_STEPS
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.priors.precision import has_bfloat16
from geodesic_guidance.priors.standalone import DEVICE, music_prior
from geodesic_guidance.restore import music
from geodesic_guidance.restore.recipes import Choices

from ..server import ROOT
from .full_size import FullSize

TIMED_STEPS = 3
AUTHORS_CFG = 3.5
FAST_TASKS = ("gaps", "bandwidth", "phase")
IS_HALF = DEVICE.type == "cuda"
"""Both sides of a ratio run in 16 bits on a GPU, as the authors' code does, and else in 32."""


def device_name() -> str:
    if DEVICE.type == "cuda":
        return torch.cuda.get_device_name()
    return counted(torch.get_num_threads(), "CPU thread")


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


@dataclass
class Run:
    """The wall time of one job, and the moment at which each of its steps ended."""

    ticks: list[float] = field(default_factory=list)
    seconds: float = 0.0

    def tick(self, *_: object) -> None:
        self.ticks.append(now())

    @property
    def step_seconds(self) -> float:
        return fmean(b - a for a, b in pairwise(self.ticks))

    def measure(self, job: Callable[[], object]) -> None:
        began = now()
        job()
        self.seconds = now() - began


def memory(run: str, job: Callable[[], object], *networks: torch.nn.Module) -> dict[str, Any]:
    """The networks' weights, and the peak of what torch allocates for `job` on the device."""
    with torch.profiler.profile(profile_memory=True) as profile:
        job()
    recorded: Any = profile.profiler
    events = sorted(recorded.kineto_results.events(), key=lambda event: event.start_ns())
    on_device = (e for e in events if e.device_type().name.lower() == DEVICE.type)
    working = max(accumulate(e.nbytes() for e in on_device if e.name() == "[memory]")) // 10**6
    weights = sum(w.nbytes for network in networks for w in network.parameters()) // 10**6
    return {"run": run, "weights, MB": weights, "working": working, "peak": weights + working}


def authors_run(checkpoint: FullSize, clip: Recording) -> tuple[Run, dict[str, Any]]:
    """Their step: a UNet batch of two for CFG, then the loss through decoder and vocoder and back.

    It runs on diffusers' unchanged components. On a GPU they take the pack's formats, since the
    gradient through a random vocoder does not fit float16's range. The first step only warms up.
    Returns the run and its memory.
    """
    dtype = torch.float16 if IS_HALF else torch.float32
    decoding = torch.bfloat16 if IS_HALF and has_bfloat16(DEVICE) else torch.float32
    unet = checkpoint.load("unet", dtype).to(DEVICE)
    vae, vocoder = (checkpoint.load(name, decoding).to(DEVICE) for name in ("vae", "vocoder"))
    states, t5 = (
        s.to(DEVICE, dtype).expand(2, -1, -1) for s in checkpoint.empty_prompt if s is not None
    )
    levels = [Level(1, sigma) for sigma in checkpoint.sigmas.tolist()]
    term = Term(music_study.TASKS["gaps"](clip))
    observed = term.measurement.observed.samples.to(DEVICE)
    distance = waveform_distance(term, observed, clip.rate, observed[:, :0], 0 * observed)

    def denoise(x: Tensor, level: Level) -> Tensor:
        pair = (x / level.n).repeat(2, 1, 1, 1).to(dtype)
        plain, prompted = unet(pair, levels.index(level), states, encoder_hidden_states_1=t5).sample
        return x - level.s * torch.lerp(plain, prompted, AUTHORS_CFG).float()

    def objective(latent: Tensor) -> Tensor:
        log_mel = vae.decode(latent.to(decoding) / vae.config.scaling_factor).sample[:, 0]
        return distance(vocoder(log_mel)[:, None].float())

    run, noise = Run(), seeded_noise(torch.empty(1, 8, 125, 16, device=DEVICE), 0)
    problem = Problem(
        denoise, objective, descend(levels, 1 + TIMED_STEPS, 0.1), noise, None, run.tick
    )
    run.measure(partial(DGG().solve, problem))
    run.seconds = PAPER_STEPS * run.step_seconds
    one_step = replace(problem, levels=problem.levels[:2], observe=ignore)
    return run, memory("authors'", partial(DGG().solve, one_step), unet, vae, vocoder)


class Clocked(torch.nn.Module):
    """Wraps a network, and adds up the wall time of its forward passes."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network, self.seconds = network, 0.0

    def forward(self, *args: Tensor) -> Any:
        began = now()
        result = self.network(*args)
        self.seconds += now() - began
        return result


def timed(prior: Any, clip: Recording, task: str, choices: Choices) -> tuple[Run, float]:
    """Return one job's run, and the share of its time that is not the UNet's."""
    run, terms, prior.unet.seconds = Run(), [Term(music_study.TASKS[task](clip))], 0.0
    run.measure(partial(music.restore, terms, prior, choices, run.tick))
    return run, 1 - prior.unet.seconds / run.seconds


def clocked(checkpoint: MusicCheckpoint, half: bool, clip: Recording) -> Any:
    """Load the prior with a clock on its UNet, and warm it up."""
    prior: Any = music_prior(checkpoint, half)
    prior.unet = Clocked(prior.unet)
    timed(prior, clip, "gaps", Choices(steps=1, keep="model"))
    return prior


def main(args: Namespace) -> None:
    clip = music_study.load(ROOT / "media/example.flac")
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = FullSize.save(Path(folder))
        theirs, their_memory = authors_run(checkpoint, clip)
        prior = clocked(checkpoint, IS_HALF, clip)
        memories, networks = [their_memory], (prior.unet, checkpoint.autoencoder())
        for recipe in ("default", "fast"):
            terms = [Term(music_study.TASKS["gaps"](clip))]
            job = partial(music.restore, terms, prior, Choices(recipe, steps=1, keep="model"))
            memories.append(memory(recipe, job, *networks))

        def line(name: str, task: str, run: Run, rest: float | None = None) -> dict[str, Any]:
            return {
                "recipe": name,
                "task": task,
                "total, s": f"{run.seconds:.1f}",
                "speed-up": round(theirs.seconds / run.seconds, 1),
                "a step, s": run.step_seconds,
                "a step's speed-up": f"{theirs.step_seconds / run.step_seconds:.2f}",
            } | ({} if rest is None else {"not the UNet": f"{rest:.0%}"})

        table: Table = [
            line(f"authors' ({TIMED_STEPS} steps timed, × {PAPER_STEPS})", "gaps", theirs)
        ]
        ratios: dict[str, dict[str, float]] = {"default": {}, "fast": {}}
        tasks = args.task or (*FAST_TASKS, "reverb")
        for task in tasks:
            for recipe in ("default", "fast") if task in FAST_TASKS else ("default",):
                choices = Choices(recipe, keep="model")
                table.append(line(recipe, task, *timed(prior, clip, task, choices)))
                ratios[recipe][task] = table[-1]["speed-up"]

        # These rows are not like for like, and stay out of the ratios.
        task = tasks[0]
        checked = timed(prior, clip, task, Choices(keep="best"))
        table.append(line("default, checked", task, *checked))
        if not IS_HALF and has_bfloat16(DEVICE):
            del prior, networks, job
            prior = clocked(checkpoint, True, clip)
            for recipe in ("default", "fast"):
                choices = Choices(recipe, keep="model")
                table.append(line(f"{recipe}, bf16", task, *timed(prior, clip, task, choices)))

    print(f"Full-size AudioLDM2 with random weights, 5 s of audio, {device_name()}.\n")
    print(as_markdown(table), as_markdown(memories), sep="\n\n")
    if args.json:
        print(json.dumps(ratios))
