"""The music table: what the signal processing, the prior and guidance each add."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.reverb.operations import find as find_reverb
from geodesic_guidance.audio.damage.reverb.room import Room
from geodesic_guidance.audio.degradation import PREDICTABLE_SECONDS
from geodesic_guidance.audio.dsp.spectra import Stft
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli import evaluate
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate import music_study
from geodesic_guidance.evaluate.journal import fingerprint
from geodesic_guidance.evaluate.music_study import Experiment, MusicRow, MusicRows
from geodesic_guidance.evaluate.tables import Row, Study, sampled_rows
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.restore.diagnosis import explain
from geodesic_guidance.restore.recipes import Choices, Render

GAP_SECONDS = {"1 s gap": 1, "300 ms gap": 0.3, "50 ms gap": 0.05, "20 ms gap": 0.02}
SHORT_GAPS = [name for name, seconds in GAP_SECONDS.items() if seconds <= PREDICTABLE_SECONDS]
"""These are predicted from their edges, however the model's sample is rendered."""
UNKNOWN_ROOM = "unknown room"
PAPER_TASKS = ("1 s gap", "bandwidth", "phase", "known room")
TUNED_WPE = {"taps": 40, "delay": 4, "iterations": 1}
"""The lowest LSD of ten settings on the benchmark's own music and church: 0.364. The library's
defaults, which are meant for several microphones, give 0.372."""


def in_room(clean: Recording, response: Recording) -> Measurement:
    """The response is cut at its peak, so that the dry and the wet audio line up."""
    samples = resample(response.samples[:1], response.rate, clean.rate)
    cut = Recording(samples[:, int(samples.abs().argmax()) :], clean.rate)
    return Measurement(clean).degraded_by(Room.measured(cut, clean))


def in_unknown_room(clean: Recording, response: Recording) -> Measurement:
    """The room is left to the detector. If it finds none, our rows leave the audio untouched."""
    wet = in_room(clean, response).observed
    return explain(Measurement(wet), find_reverb(wet))


def wpe(measurement: Measurement) -> Recording:
    """Weighted prediction error by its authors' library, tuned for one microphone."""
    from nara_wpe.wpe import wpe

    wet, stft = measurement.observed, Stft(measurement.observed.rate, 512, 128)
    spectrum = stft(wet.samples).transpose(0, 1).numpy()
    dry = torch.from_numpy(wpe(spectrum, **TUNED_WPE)).transpose(0, 1)
    return Recording(stft.inverse(dry.to(torch.complex64), wet.length), wet.rate)


def experiments(response: Recording) -> dict[str, Experiment]:
    """Every declared experiment, with the gap at four lengths and the room a measured one."""
    variants: dict[str, dict[str, Experiment]] = {
        "gaps": {name: partial(music_study.gap, seconds=s) for name, s in GAP_SECONDS.items()},
        "reverb": {
            "known room": partial(in_room, response=response),
            UNKNOWN_ROOM: partial(in_unknown_room, response=response),
        },
    }
    groups = (variants.get(name, {name: plain}) for name, plain in music_study.TASKS.items())
    return {name: experiment for group in groups for name, experiment in group.items()}


def model_free_rows(task: str) -> list[MusicRow]:
    """WPE needs no decay time, so it runs whether or not our detector finds a room."""
    rows = {row.name: row for row in music_study.MODEL_FREE_ROWS}
    if task == UNKNOWN_ROOM:
        rows["classical"] = Row("classical", wpe)
    return list(rows.values())


def model_rows(
    maker: MusicRows, task: str, example: Measurement, args: Namespace
) -> list[MusicRow]:
    """`example` is the task's damage to one clip, whose traits say which recipes apply."""
    default = Choices()
    other: Render = "envelope" if maker.prior.codec.has_usable_waveform else "decoder"
    choices = sampled_rows(default, []) | {"default": default}
    if task not in SHORT_GAPS:
        choices[f"default, by {other}"] = replace(default, render=other)
    if all("latent" in cause.traits.spaces for cause in example.degradations):
        choices["fast"] = Choices("fast")
    rows = [maker.sampled(*row) for row in choices.items()]
    if task in PAPER_TASKS:
        few = {"default, same files": default, "paper": Choices("paper")}
        if args.name == "check":
            few["loss in the waveform"] = replace(default, in_output=True)
        rows += [maker.sampled(*row)._replace(most_files=args.paper_files) for row in few.items()]
    return rows


def room_of(args: Namespace) -> Path:
    room = args.room or args.folder.resolve().parent / "rooms" / "church.wav"
    if not room.is_file():
        raise GeodesicError(f"There is no room response at {room}. Give one with --room.")
    return room


def main(args: Namespace) -> None:
    room = room_of(args)
    if not (found := evaluate.files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    every = experiments(files.read_response(room))
    tasks = {name: every[name] for name in evaluate.known(args.task or list(every), every)}

    rows = {task: model_free_rows(task) for task in tasks}
    if checkpoint := evaluate.model(MusicCheckpoint, args.model):
        maker, clip = MusicRows(checkpoint), music_study.load(found[0])
        for task, degrade in tasks.items():
            rows[task] += model_rows(maker, task, degrade(clip), args)
    if args.row:
        names = dict.fromkeys(row.name for own in rows.values() for row in own)
        wanted = evaluate.known(args.row, names, "row")
        rows = {task: [row for row in own if row.name in wanted] for task, own in rows.items()}

    score, scoring = music_study.scorer()
    settings = f"{fingerprint(room)} {scoring}"
    study = Study(music_study.load, tasks, lambda task: rows[task], score, settings)
    evaluate.report(study, found, args.out)
    if UNKNOWN_ROOM in tasks:
        missed = sum(not tasks[UNKNOWN_ROOM](study.load(file)).degradations for file in found)
        print(f"In the {UNKNOWN_ROOM}, no reverb was found in {missed} of {len(found)} clips.")
