"""`geodesic inspect`: say what is wrong with a recording or a picture, and change nothing."""

import json
from argparse import Namespace

from .job import medium_of
from .media import PICTURE


def main(args: Namespace) -> None:
    if medium_of(args.input) is PICTURE:
        from .picture_inspection import inspect
    else:
        from .audio_inspection import inspect

    report, facts = inspect(args)
    print(json.dumps({"file": str(args.input), **facts}, indent=2) if args.json else report)
