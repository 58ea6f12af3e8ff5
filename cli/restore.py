"""`geodesic restore`: one recording, or a folder of them."""

from argparse import Namespace

from .folder import restore_folder
from .job import Job


def main(args: Namespace) -> None:
    if args.input.is_dir():
        restore_folder(args)
    else:
        print(Job(args).run(args.input, args.output, args.removed, args.overwrite).report)
