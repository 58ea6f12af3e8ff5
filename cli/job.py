"""One file through `geodesic restore`: read it, repair it, write it, and say what was done."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..audio import files
from ..audio.guide.losses import Term
from ..audio.guide.mel_guide import MelCodec
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..priors.music import MusicCheckpoint
from ..priors.prior import AudioCodec, Prior
from ..priors.standalone import music_prior
from ..restore import music
from ..restore.diagnosis import diagnose
from ..restore.sampling import Restoration, Update, Watcher
from . import options
from .arguments import NO_MODEL
from .models import checkpoint


class Done(NamedTuple):
    report: str
    is_changed: bool


class Job:
    """The options of one run, which serve any number of files. The model is loaded once at most."""

    def __init__(self, args: Namespace) -> None:
        self._args, self._choices, self._tasks = args, options.choices(args), options.tasks(args)
        self._settings = options.settings(args)

    def run(self, path: Path, output: Path, removed: Path | None, overwrite: bool) -> Done:
        """Restore the file at `path` into `output`, and write what that took out to `removed`."""
        targets = [output, *filter(None, [removed])]
        self._require_free(path, targets, overwrite)
        source = files.read(path)
        rate = self._args.rate or source.recording.rate
        for target in targets:
            files.rehearse(target, source.recording, source.properties, rate)

        diagnosis = diagnose(
            source.recording, self._tasks, self._settings, source.lost, self._args.rate
        )
        restoration = self._repair(diagnosis.explain(Measurement(source.recording)))

        lines, result = [diagnosis.report, *restoration.outcome], restoration.result
        source = replace(source, properties=files.retimed(source, rate))
        if removed:
            part = source.recording.minus(result)
            files.write(removed, part, source.properties, overwrite)
            lines.append(f"Wrote {removed}")
        lines += [*_save(result, source, output, overwrite), f"Wrote {output}"]
        return Done("\n".join(lines), is_changed=result is not source.recording)

    def _require_free(self, path: Path, targets: list[Path], overwrite: bool) -> None:
        inputs = [own for own in (path, *options.inputs(self._args)) if own.exists()]
        if len({target.resolve() for target in targets}) < len(targets):
            raise GeodesicError(
                "OUT and --removed are the same file. Name another for one of them."
            )
        for target in targets:
            if target.exists() and any(map(target.samefile, inputs)):
                raise GeodesicError(
                    f"{target} is an input, and is never overwritten. Name another OUT."
                )
            files.require_free(target, overwrite)

    def _repair(self, measurement: Measurement) -> Restoration[Recording]:
        """The model is loaded, or downloaded, only if it has something to add."""
        rate = None if self._args.model == NO_MODEL else MelCodec.rate
        is_needed = rate is not None and music.needs_prior(measurement, self._choices, rate)
        if isinstance(prior := self._prior if is_needed else None, GeodesicError):
            raise prior
        with _progress_bar() as watch:
            return music.restore([Term(measurement)], prior, self._choices, watch, rate)

    @cached_property
    def _prior(self) -> Prior[AudioCodec] | GeodesicError:
        """A failure is kept too, so that a folder does not wait for it again with every file."""
        try:
            return music_prior(checkpoint(MusicCheckpoint, self._args.model))
        except GeodesicError as error:
            return error


@contextmanager
def _progress_bar() -> Iterator[Watcher]:
    with tqdm(unit="step", disable=None, leave=False) as bar:

        def watch(update: Update) -> None:
            bar.total = update.total
            bar.update(update.done - bar.n)

        yield watch


def _save(audio: Recording, source: files.AudioFile, path: Path, overwrite: bool) -> list[str]:
    """Returns the report's lines on what saving changed."""
    if audio is source.recording and files.can_copy(source, path):
        files.copy(source, path, overwrite)
        return []
    gain = files.write(path, audio, source.properties, overwrite)
    return [*files.losses(path, source.properties), *files.lowered(gain)]
