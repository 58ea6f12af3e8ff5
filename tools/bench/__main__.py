"""Measure Geodesic. Run one at a time on an idle machine: the timings share its cores."""

import argparse
import importlib
from pathlib import Path

BENCHMARKS = {
    "speed": "against the DGG authors' run, on full-size AudioLDM2 with random weights",
    "everyday": "repairs with no model, each beside its peer, on one core",
    "wide": "every task and method, through the command and the nodes, on small and large inputs",
    "quality": "the music table, on a folder of clean music",
    "detection": "how well dropouts and cutoffs are found, on a folder of clean music",
    "glitches": "how well glitches and dips are repaired, on a folder of clean music",
    "gaps": "how well long, short and single-channel gaps are filled, on a folder of clean music",
    "clipping": "how well clipped peaks are restored, on a folder of clean music",
    "noise": "how well hum and hiss are removed, on a folder of clean music",
    "slopes": "how well gentle filters are found and undone, on a folder of clean music",
    "reverb": "how well rooms are found and removed, on a folder of clean music",
    "bandwidth": "how well lost treble is restored, on a folder of clean music",
    "one_step": "what the command does with no task, on a folder of clean music",
    "clicks": "how well clicks are found and taken out, on a folder of clean music",
    "veto": "what the check saves from a scrambled model, on a folder of clean music",
    "pictures": "how well holes are filled and blurs measured with no model, on a folder of them",
    "images": "the default recipe and the DiffuseGuide paper's tables, on a folder of pictures",
    "stability": "whether any method diverges on any linear task, on a folder of pictures",
    "latent": "time travel for a prior behind a lossy decoder, on a folder of pictures",
    "check": "a published model's cost, verdicts, quality and Table 1, on a folder of clean music",
}
DDPM = "google/ddpm-cifar10-32"
MODELS = {"quality": "starter", "check": None, "images": DDPM, "stability": DDPM}


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    commands = parser.add_subparsers(dest="name", required=True)
    for name, about in BENCHMARKS.items():
        add = commands.add_parser(name, help=about, description=about).add_argument
        if name == "speed":
            add("--json", action="store_true", help="end with one line of ratios")
            add("--task", action="append", choices=("gaps", "bandwidth", "phase", "reverb"))
        elif name == "everyday":
            add("song", type=Path, help="a whole song")
            add("--part", action="append", choices=("typed", "clicks", "clipping", "long", "room"))
            add("--clicks", type=Path, help="a record's clicks alone (default: synthetic crackle)")
            add("--grooveclean", default="grooveclean", help="that program, if not on the PATH")
            add("--scale", type=float, default=1, help="multiplies the length of every input")
        elif name == "wide":
            add("song", nargs="?", type=Path, help="a whole song (default: the example, looped)")
            add("--part", action="append", choices=("command", "length", "size", "nodes"))
        else:
            add("folder", type=Path)
            add("--limit", type=int, help="use only so many files, spread over the folder")
        if name == "one_step":
            add("--chain", action="store_true", help="add hum, clipping and a dropout first")
        if name == "gaps":
            add("--part", choices=("long", "short", "channel", "speed"), default="long")
            add("--model", default="none")
        if name == "clipping":
            add("--row", action="append", choices=("geodesic", "adeclip"))
            add("--mp3", action="store_true", help="code the clipped music as MP3 first")
            add("--sdr", action="append", type=float, help="in dB (default: 10 and 20)")
        if name == "slopes":
            add("--row", action="append", help="measure only the rows of these names")
            add("--model", default="none")
            add("--seconds", type=float, help="take only so much of each file")
        if name == "reverb":
            add("--part", choices=("blind", "response"), default="blind")
            add("--rooms", type=Path, help="a folder of responses (default: FOLDER/../rooms)")
            add("--row", action="append", help="measure only the rows of these names")
            add("--model", default="none")
        if name == "pictures":
            add("--part", choices=("holes", "blur", "speed"), default="holes")
        if name == "noise":
            add("--part", choices=("hum", "hiss"), default="hum")
        if name == "bandwidth":
            add("--row", action="append", help="measure only the rows of these names")
            add("--model", default="none")
            add("--seconds", type=float, default=5, help="how much of each file is used")
        if name == "clicks":
            add("--clicks", type=Path, help="a record's clicks alone (default: digital ticks)")
            add("--snr", type=float, default=20, help="the music's energy over theirs, in dB")
            add("--peers", action="store_true", help="run grooveclean and ffmpeg too")
        if name in MODELS:
            add("--model", default=MODELS[name])
            add("--out", type=Path, default=Path(f"geodesic-evaluation/{name}"))
        if name in ("quality", "veto", "images", "check"):
            add("--task", action="append")
        if name in ("quality", "veto", "check"):
            add("--row", action="append", help="measure only the rows of these names")
        if name in ("quality", "check"):
            add(
                "--room",
                type=Path,
                help="an impulse response (default: FOLDER/../rooms/church.wav)",
            )
            add("--paper-files", type=int, default=4, help="how many the slow paper rows take")
        if name == "check":
            parts = "conventions, cost, verdicts, quality or table-1 (default: all)"
            add("--part", action="append", help=parts)
            add("--method", action="append", help="for Table 1 (default: the paper's four)")
            steps = "for the cost, the verdicts and Table 1 (default: the recipe's)"
            add("--steps", type=int, default=0, help=steps)
        if name in ("images", "stability"):
            add("--bf16", action="store_true", help="run the model in bfloat16")
        if name == "images":
            add("--paper", action="store_true", help="add the paper's comparison and ablation")
            add("--holes", action="store_true", help="only a box and strokes, at 256 pixels")
        if name == "stability":
            add("--method", action="append")
            add("--steps", action="append", type=int)
    args = parser.parse_args()

    from geodesic_guidance.core.errors import GeodesicError

    try:
        importlib.import_module(f"{__package__}.{args.name}").main(args)
    except GeodesicError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
