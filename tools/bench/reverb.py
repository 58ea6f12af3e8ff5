"""How well rooms are found and removed, through the command, with and without their responses."""

import math
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import soundfile
import torch
from tabulate import tabulate
from torch import Tensor

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.reverb.room import Room
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import lsd
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

Case = tuple[str, Recording, list[str]]
"""A row's name, the command's input, and its options."""

HEADROOM = 0.25
"""The music is taken at this gain, so that the reverb clips nothing."""
TYPED_DECAY = "1.2"
EARLY_SECONDS = 0.01
"""Another position keeps this much of the response, and only the envelope of the rest."""


def in_room(clean: Recording, response: Recording) -> Recording:
    """The wet audio has the level of the dry."""
    wet = Room.measured(response, clean).apply(clean.samples, clean.rate)
    return Recording(wet * clean.samples.norm() / wet.norm(), clean.rate)


def blind(clean: Recording, rooms: dict[str, Recording], folder: Path) -> Iterator[Case]:
    yield "dry", clean, []
    yield "dry, decay typed", clean, ["--decay", TYPED_DECAY]
    for name, room in rooms.items():
        wet = in_room(clean, room)
        yield name, wet, []
        yield "wet, decay typed", wet, ["--decay", TYPED_DECAY]


def _mismeasured(room: Recording, other: Recording) -> dict[str, Tensor]:
    samples, rate = room.samples.float(), room.rate
    noise = torch.randn(samples.shape, generator=torch.Generator().manual_seed(0))
    lead = Room.measured(room, room).lead
    is_early = torch.arange(room.length) < lead + EARLY_SECONDS * rate
    return {
        "exact": samples,
        "0.2% slow": resample(samples, rate, round(1.002 * rate)),
        "noise at 20 dB": samples + 0.1 * noise * samples.norm() / noise.norm(),
        "cut at 0.2 s": samples[:, : lead + rate // 5],
        "direct sound cut off": samples[:, lead + rate // 2000 :],
        "another position": samples * torch.where(is_early, 1, noise.sign()),
        "another room": resample(other.samples.float(), other.rate, rate),
    }


def response(clean: Recording, rooms: dict[str, Recording], folder: Path) -> Iterator[Case]:
    """The first of the `rooms` is the true one."""
    room, *_, other = rooms.values()
    wet, file = in_room(clean, room), folder / "room.wav"
    for name, samples in _mismeasured(room, other).items():
        soundfile.write(file, samples.T, room.rate, "FLOAT")
        yield name, wet, ["--room", str(file)]


PARTS = {part.__name__: part for part in (blind, response)}


def _scores(clean: Recording, wet: Recording, folder: Path, *options: str) -> dict[str, float]:
    began = time.process_time()
    result, _ = restore(wet, folder, "--task", "reverb", *options)
    cost = (time.process_time() - began) / wet.seconds
    is_changed = not result.samples.equal(wet.samples)
    return {
        "changed": is_changed,
        "MOS": mos(clean, result) - mos(clean, wet) if is_changed else 0,
        "LSD": lsd(clean.samples, result.samples) - lsd(clean.samples, wet.samples),
        "level": abs(20 * math.log10(result.samples.norm() / wet.samples.norm())),
        "cost": cost,
    }


def _summary(lines: list[dict[str, float]]) -> dict[str, str | float]:
    column = {key: [line[key] for line in lines] for key in lines[0]}
    return {
        "changed": f"{sum(column['changed'])} of {len(lines)}",
        "MOS gain": fmean(column["MOS"]),
        "least": min(column["MOS"]),
        "LSD change": fmean(column["LSD"]),
        "worst": max(column["LSD"]),
        "level off, dB": max(column["level"]),
        "CPU s a second": fmean(column["cost"]),
    }


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    place = args.rooms or args.folder.resolve().parent / "rooms"
    rooms = [(file.stem, files.read_response(file)) for file in sorted(place.glob("*.wav"))]
    if len(rooms) < 2:
        raise GeodesicError(f"{place} holds under two WAV responses. Name a folder with --rooms.")
    torch.set_num_threads(1)
    lines: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for index, file in enumerate(found):
            audio, folder, turn = files.read(file).recording, Path(scratch), index % len(rooms)
            clean = Recording(HEADROOM * audio.samples.float(), audio.rate)
            in_turn = dict(rooms[turn:] + rooms[:turn])
            for name, wet, options in PARTS[args.part](clean, in_turn, folder):
                if not args.row or name in args.row:
                    scores = _scores(clean, wet, folder, "--model", args.model, *options)
                    lines.setdefault(name, []).append(scores)
    table = [{"": name} | _summary(own) for name, own in lines.items()]
    print(tabulate(table, "keys", "github", floatfmt=".3f"))
