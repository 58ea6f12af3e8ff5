"""Cut the second from 0:02 to 0:03 out of a recording and fill it, in a real ComfyUI."""

import argparse
import json
import sys
from pathlib import Path

from .server import ROOT, WorkflowError, running


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py demo", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="your recording (default: the example)")
    parser.add_argument("--editor", action="store_true", help="leave the editor running")
    parser.add_argument("--folder", type=Path, default=ROOT / ".dev" / "demo", help="for results")
    args = parser.parse_args()
    if args.file and not args.file.is_file():
        sys.exit(f"There is no file {args.file}.")

    prompt = json.loads((ROOT / "workflows/api/quickstart.json").read_bytes())
    print("Starting ComfyUI", flush=True)
    with running(args.folder.resolve()) as server:
        if args.file:
            (server.base / "input" / args.file.name).write_bytes(args.file.read_bytes())
            example = next(n for n in prompt.values() if n["class_type"] == "GeodesicExampleAudio")
            example.update(class_type="LoadAudio", inputs={"audio": args.file.name})
        for node, output in server.run(prompt)["outputs"].items():
            for text in (*output.get("geodesic_report", []), *output.get("text", [])):
                print(text)
            for file in (*output.get("audio", []), *output.get("images", [])):
                if file["type"] == "output":
                    print(f"{prompt[node]['_meta']['title']}: {server.file(file)}")
        if args.editor:
            print(f"The editor is at {server.url}; see Templates. Ctrl+C stops it.", flush=True)
            server.process.wait()


if __name__ == "__main__":
    try:
        main()
    except WorkflowError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
