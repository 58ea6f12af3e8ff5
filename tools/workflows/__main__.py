"""Write workflows/*.json, their thumbnails, workflows/api/*.json and the README's screenshot."""

import inspect
import io
import json
import sys
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from ..editor import Editor, editing, script
from ..graph import Graph
from ..server import ROOT, running
from .catalogue import DOWNLOADS, OFFLINE, WORKFLOWS, restore_my_recording

FOLDER = ROOT / "workflows"
BUILD = script(Path(__file__).with_name("build.js"))
UNCLUTTERED = {"Comfy.Minimap.Visible": False, "Comfy.Graph.CanvasInfo": False}
WINDOW, THUMBNAIL = (1600, 900), (640, 400)
NODES_IN_WINDOW = (180, 80, 1420, 860)
"""Left, top, right and bottom of the part of the window that the editor fits a template into."""


def save(path: Path, value: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


def with_stand_in_models(base: Path) -> Path:
    """Empty files under the models' names keep the editor's errors out of the thumbnails."""
    for model in DOWNLOADS:
        (folder := base / "models" / model["directory"]).mkdir(parents=True, exist_ok=True)
        (folder / model["name"]).touch()
    return base


def export(editor: Editor, write: Callable[[Graph], None]) -> dict[str, Any]:
    """Build a workflow in the editor, save both of its forms, and return the editor's."""
    write(graph := Graph())
    paragraphs = (inspect.getdoc(write) or "").split("\n\n")
    # A note's plain text is smaller than a node's, so these are set as headings.
    note = "\n\n".join("### " + paragraph.replace("\n", " ") for paragraph in paragraphs)
    editor.open({"nodes": [], "links": [], "version": 0.4})  # Drops the last previews.
    editor.page.evaluate(BUILD, {**asdict(graph), "note": note, "downloads": DOWNLOADS})
    workflow, prompt = editor.export()
    workflow["id"] = str(uuid.uuid5(uuid.NAMESPACE_OID, write.__name__))
    workflow["extra"].pop("ds", None)  # With no saved view, the file is fitted to any window.
    save(FOLDER / f"{write.__name__}.json", workflow)
    save(FOLDER / "api" / f"{write.__name__}.json", prompt)
    return workflow


def photograph(editor: Editor, write: Callable[[Graph], None]) -> Image.Image:
    """Save a thumbnail of the open workflow, after a run if it needs no download."""
    if write in OFFLINE:
        editor.run()
    editor.page.wait_for_timeout(1500)
    shot = Image.open(io.BytesIO(editor.page.screenshot())).convert("RGB")
    ImageOps.fit(shot.crop(NODES_IN_WINDOW), THUMBNAIL).save(
        FOLDER / f"{write.__name__}.jpg", quality=80
    )
    if write is restore_my_recording:
        shot.save(ROOT / "docs" / "editor.jpg", quality=85)
    return shot


def main(names: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as base,
        running(with_stand_in_models(Path(base))) as server,
        editing(server, UNCLUTTERED) as editor,
    ):
        editor.resize(*WINDOW)
        for write in (w for w in WORKFLOWS if not names or w.__name__ in names):
            editor.open_template(export(editor, write), write.__name__)
            photograph(editor, write)
            print(write.__name__, *editor.layout_faults(), sep="\n  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
