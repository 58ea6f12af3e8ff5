"""What `geodesic restore` does with a file of either medium, around the repair itself."""

from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from tqdm import tqdm

from ..core import drafts
from ..core.errors import GeodesicError
from ..core.tasks import Setting
from ..image.files import is_picture
from ..priors.prior import Prior
from ..restore.sampling import Update, Watcher
from . import options
from .arguments import flag
from .media import AUDIO, PICTURE, Medium


class Done(NamedTuple):
    """The outcome for one file: its report, and whether any repair was made."""

    report: str
    is_changed: bool


def medium_of(path: Path) -> Medium:
    """Audio has too many suffixes to list, so a file is a recording unless it is a picture."""
    return PICTURE if is_picture(path) else AUDIO


class Job[Codec](ABC):
    """The options of one run, which serve any number of files. The model is loaded once at most."""

    medium: ClassVar[Medium]
    suffixes: ClassVar[Collection[str]]
    """The suffixes of the formats that the job both reads and writes."""
    read_only_suffixes: ClassVar[Collection[str]]
    lossless_suffix: ClassVar[str]
    """In a folder, this is added to the name of a file whose own format cannot be written."""

    def __init__(self, args: Namespace) -> None:
        self._args, self._choices = args, options.choices(args)
        self._tasks = options.tasks(args, self.medium)
        if args.first_guess and (other := medium_of(args.first_guess)) is not self.medium:
            raise GeodesicError(
                f"IN is {self.medium.noun}, and the first guess is {other.noun}. "
                "Give another tool's repair of IN."
            )
        self._settings = {
            name: {s.name: self._value(s, getattr(args, flag(s))) for s in task.describe.settings}
            for name, task in self.medium.tasks.items()
        }

    def run(self, path: Path, output: Path, removed: Path | None, overwrite: bool) -> Done:
        """Restore the file at `path` into `output`, and write what that took out to `removed`."""
        self._require_free(path, [output, *filter(None, [removed])], overwrite)
        report, is_changed = self._restore(path, output, removed, overwrite)
        return Done(f"{report}\nWrote {output}", is_changed)

    @abstractmethod
    def _value(self, setting: Setting, typed: object) -> object:
        """Return a setting as its task takes it, with the file that it names read."""

    @abstractmethod
    def _restore(self, path: Path, output: Path, removed: Path | None, overwrite: bool) -> Done:
        """Read, repair and write, once the names are known to be free."""

    @abstractmethod
    def _load(self) -> Prior[Codec]:
        """Load the model that --model names, and download it if need be."""

    def _prior(self) -> Prior[Codec]:
        if isinstance(self._loaded, GeodesicError):
            raise self._loaded
        return self._loaded

    @cached_property
    def _loaded(self) -> Prior[Codec] | GeodesicError:
        """A failure is kept too, so that a folder does not wait for it again with every file."""
        try:
            return self._load()
        except GeodesicError as error:
            return GeodesicError(f"{error} To repair without a model, give --model none.")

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
            drafts.require_free(target, overwrite)


@contextmanager
def progress_bar() -> Iterator[Watcher]:
    with tqdm(unit="step", disable=None, leave=False) as bar:

        def watch(update: Update) -> None:
            bar.total = update.total
            bar.update(update.done - bar.n)

        yield watch
