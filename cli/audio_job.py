"""One recording through `geodesic restore`: read it, repair it, write it, and say what was done."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio import files
from ..audio.guide.losses import Term
from ..audio.guide.mel_guide import MelCodec
from ..audio.labels import read_labels
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.tasks import Attachment, Setting, Times
from ..priors.prior import AudioCodec, Prior
from ..restore import music
from ..restore.diagnosis import diagnose
from ..restore.sampling import Restoration
from .arguments import AUDIO_METHODS, NO_MODEL, flag
from .job import Done, Job, progress_bar
from .media import AUDIO
from .options import LABELLED


class AudioJob(Job[AudioCodec]):
    """Restores recordings. With no --model it uses the default one, where a model can help."""

    medium = AUDIO
    suffixes = files.SUFFIXES
    read_only_suffixes = (".m4a", ".aac", ".wma", ".wv", ".ape", ".mp2", ".oga", ".ac3", ".au")
    lossless_suffix = ".flac"

    def __init__(self, args: Namespace) -> None:
        if args.method not in (None, *AUDIO_METHODS):
            raise GeodesicError(
                f"The method {args.method} is for pictures. Choose from {', '.join(AUDIO_METHODS)}."
            )
        super().__init__(args)

    def _value(self, setting: Setting, typed: Any) -> Any:
        if isinstance(setting, Times):
            labels = self._args.labels if setting.name == LABELLED else None
            texts = [*([read_labels(labels)] if labels else []), *(typed or [])]
            if not all(map(str.strip, texts)):
                raise GeodesicError(
                    f"The --labels file or a --{flag(setting)} is empty. "
                    "Leave it out to have the damage found."
                )
            return "\n".join(texts) or None
        if typed and isinstance(setting, Attachment):
            return (
                files.read_response(typed) if setting.is_response else files.read(typed).recording
            )
        return typed

    def _restore(self, path: Path, output: Path, removed: Path | None, overwrite: bool) -> Done:
        source = files.read(path)
        guess = self._args.first_guess and files.read(self._args.first_guess).recording
        rate = self._args.rate or source.recording.rate
        for target in filter(None, (output, removed)):
            files.rehearse(target, source.recording, source.properties, rate)

        diagnosis = diagnose(
            source.recording, self._tasks, self._settings, source.lost, self._args.rate
        )
        measurement = diagnosis.explain(Measurement(source.recording))
        restoration = self._repair(measurement.guessed(guess) if guess else measurement)

        lines, result = [diagnosis.report, *restoration.outcome], restoration.result
        source = replace(source, properties=files.retimed(source, rate))
        if removed:
            part = source.recording.minus(result)
            files.write(removed, part, source.properties, overwrite)
            lines.append(f"Wrote {removed}")
        lines += _save(result, source, output, overwrite)
        return Done("\n".join(lines), is_changed=result is not source.recording)

    def _repair(self, measurement: Measurement) -> Restoration[Recording]:
        """The model is loaded, or downloaded, only if it has something to add."""
        rate = None if self._args.model == NO_MODEL else MelCodec.rate
        is_needed = rate is not None and music.needs_prior(measurement, self._choices, rate)
        prior = self._prior() if is_needed else None
        with progress_bar() as watch:
            return music.restore([Term(measurement)], prior, self._choices, watch, rate)

    def _load(self) -> Prior[AudioCodec]:
        """The imports are late, since most repairs need no model."""
        from ..priors.music import MusicCheckpoint
        from ..priors.standalone import music_prior
        from .models import checkpoint

        return music_prior(checkpoint(MusicCheckpoint, self._args.model), not self._args.fp32)


def _save(audio: Recording, source: files.AudioFile, path: Path, overwrite: bool) -> list[str]:
    """Returns the report's lines on what saving changed."""
    if audio is source.recording and files.can_copy(source, path):
        files.copy(source, path, overwrite)
        return []
    gain = files.write(path, audio, source.properties, overwrite)
    return [*files.losses(path, source.properties), *files.lowered(gain)]
