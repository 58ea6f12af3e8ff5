"""The command's arguments. Each task's options follow from its declaration."""

import argparse
import math
from pathlib import Path
from typing import Any, NoReturn

from ..audio.damage import TASKS as AUDIO_TASKS
from ..core.tasks import Attachment, Number, Setting, Times, experiments
from ..image.damage import TASKS as IMAGE_TASKS
from .media import TASKS

AUDIO_METHODS = ("dgg", "dps", "mpgd", "ditto", "dsg", "diffuseguide", "freedom")
METHODS = (*AUDIO_METHODS, "ilvr", "score-sde")
RECIPES = ("default", "fast", "paper")
NO_MODEL = "none"


class Parser(argparse.ArgumentParser):
    """Reports a wrong argument in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def hertz(text: str) -> float:
    """4000, 4000 Hz, 4k or 4.5 kHz."""
    number = text.lower().strip().removesuffix("hz").strip()
    value = float(number.removesuffix("k")) * (1000 if number.endswith("k") else 1)
    if not 0 < value < math.inf:
        raise ValueError(text)
    return value


def sample_rate(text: str) -> int:
    return max(1, round(hertz(text)))


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def flag(setting: Setting) -> str:
    """The name of a setting's option, without its dashes."""
    return setting.flag or setting.name.replace("_", "-")


def _option(setting: Setting) -> dict[str, Any]:
    """Every option defaults to None, so that one given for another task can be told."""
    about = setting.help.replace("%", "%%")
    match setting:
        case Number(default=default, high=high, unit=unit):
            about += " If left out, it is " + ("found." if default is None else f"{default:g}.")
            read = hertz if unit == "Hz" else type(high)
            return {"type": read, "metavar": unit.upper() or "X", "help": about}
        case Times():
            return {"action": "append", "metavar": "START-END", "help": f"Repeatable. {about}"}
        case Attachment():
            return {"type": Path, "metavar": "FILE", "help": about}
    return {"help": about}


def parser() -> Parser:
    sampling = Parser(add_help=False)
    add = sampling.add_argument
    models = (
        "none, starter, a folder or a hub id (default: cvssp/audioldm2-music for audio; for "
        "pictures none, and in evaluate google/ddpm-celebahq-256)"
    )
    add("--model", help=models)
    recipes = "default keeps what was measured; fast also decodes least; paper makes all of it anew"
    add("--recipe", choices=RECIPES, default="default", help=recipes)
    add("--steps", type=count, default=0, metavar="N", help="default: the recipe's")
    add("--seed", type=int, default=0, metavar="N")

    about = "Repair music and pictures with a pretrained diffusion model."
    top = Parser(prog="geodesic", description=about)
    commands = top.add_subparsers(dest="command", required=True)

    about = "repair a recording, a picture or a folder of them; damage to audio is detected"
    add = commands.add_parser(
        "restore", parents=[sampling], help=about, description=about
    ).add_argument
    add("input", type=Path, metavar="IN")
    add("output", type=Path, metavar="OUT")
    tasks = " ".join(f"{task.name}: {task.help}" for task in TASKS.values())
    everything = "Repeatable. With none, all that is clearly damage to audio is repaired."
    add("--task", action="append", choices=TASKS, help=f"{everything} {tasks}")
    settings = (setting for task in TASKS.values() for setting in task.describe.settings)
    for name, setting in {flag(setting): setting for setting in settings}.items():
        add(f"--{name}", dest=name, **_option(setting))
    add("--labels", type=Path, metavar="FILE", help="A UTF-8 file of times, as --gap takes them.")
    rate = "OUT's sample rate. The band that a higher one makes room for is filled."
    add("--rate", type=sample_rate, metavar="HZ", help=rate)
    guess = "Another tool's repair of IN, to start from and to make agree with what was measured."
    add("--first-guess", type=Path, metavar="FILE", help=guess)
    add("--method", choices=METHODS, help="default: the recipe's")
    add("--strength", type=float, default=1.0, metavar="X", help="of the guidance (default: 1)")
    start = "how far up the noise levels to start, where 1 is pure noise (default: the recipe's)"
    add("--start", type=float, default=0.0, metavar="X", help=start)
    render = "for audio: the estimate under the sampled envelope, or the decoder's own sound"
    add("--render", choices=("auto", "envelope", "decoder"), default="auto", help=render)
    keep = (
        "best checks the model against the estimate on hidden audio, and model does not "
        "(default: best, or model with --method, --start, --render or the paper recipe)"
    )
    add("--keep", choices=("best", "model"), default="auto", help=keep)
    add("--fp32", action="store_true", help="run the model in 32 bits, even where 16 are faster")
    add("--removed", type=Path, metavar="FILE", help="also write the input minus the output")
    add("--overwrite", action="store_true", help="replace OUT if it exists")

    about = "say what is wrong with a recording or a picture, and change nothing"
    add = commands.add_parser("inspect", help=about, description=about).add_argument
    add("input", type=Path, metavar="IN")
    add("--json", action="store_true", help="print the findings as JSON")
    labels = "write them as Audacity labels too, to edit and give to restore --labels"
    add("--labels", type=Path, metavar="FILE", help=labels)
    add("--overwrite", action="store_true", help="replace the label file if it exists")

    about = "the papers' tables on a folder of clean music or pictures"
    add = commands.add_parser(
        "evaluate", parents=[sampling], help=about, description=about
    ).add_argument
    add("folder", type=Path, metavar="FOLDER")
    audio, pictures = (", ".join(experiments(medium)) for medium in (AUDIO_TASKS, IMAGE_TASKS))
    tasks = f"repeatable (default: the paper's). Audio: {audio}. Pictures: {pictures}."
    add("--task", action="append", metavar="NAME", help=tasks)
    add("--method", action="append", choices=METHODS, help="repeatable (default: the paper's)")
    add("--network", metavar="FOLDER|HUB_ID", help="for a non-linear image task")
    add("--limit", type=count, metavar="N", help="use only so many files, spread over the folder")
    add("--out", type=Path, default=Path("geodesic-evaluation"), metavar="FOLDER")
    return top
