"""Finding the room in a recording, and putting a clean one into a room."""

from dataclasses import replace

from ....core.findings import Finding, absent, confidence, given
from ...recording import Recording
from . import ripple
from .decay_time import estimate_decay
from .fitted_room import FittedRoom
from .room import Room
from .unknown_room import UnknownRoom

DRY_SECONDS = 0.2
"""Sound that can stop this fast has no room to remove."""
STEADY_SECONDS = 4.0
"""Steady sound, which shows nothing of its room, measures longer than this."""

NO_ROOM = "No reverb found: {why}. To remove some all the same, give the room's impulse response."
MISFIT = (
    "The room response does not fit this recording, so the reverb is left alone. Give a response "
    "that was measured with the source and the microphone in the same places, or give none."
)
UNUSED_DECAY = "The decay time is not used, since a room response is given."


def find(
    audio: Recording, room: Recording | None = None, decay_time: float | None = None
) -> Finding[Room | UnknownRoom]:
    if room is not None:
        fitted = FittedRoom.of(Room.measured(room, audio), audio)
        finding: Finding[Room | UnknownRoom] = given(fitted) if fitted else absent(MISFIT)
        return finding if decay_time is None else replace(finding, doubts=(UNUSED_DECAY,))
    if decay_time is not None:
        return given(UnknownRoom(decay_time))
    evidence = ripple.evidence(audio)
    if evidence < ripple.CLEAR:
        return absent(NO_ROOM.format(why="no one room colours all of the sound"))
    seconds = estimate_decay(audio)
    if not DRY_SECONDS < seconds < STEADY_SECONDS:
        why = "stops too fast to have any" if seconds <= DRY_SECONDS else "never dies away in it"
        return absent(NO_ROOM.format(why=f"the sound {why}"))
    sure = confidence(evidence, ripple.CLEAR, ripple.PLAIN)
    return Finding(UnknownRoom(seconds), "Estimated:", sure)


def reverberate(
    clean: Recording, seed: int, room: Recording | None, length: float, decay: float
) -> Room:
    if room is not None:
        return Room.measured(room, clean)
    return Room.synthetic(clean.rate, length, decay, seed)
