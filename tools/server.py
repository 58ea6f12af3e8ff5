"""A real ComfyUI with the pack installed, in a folder of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError

import torch

ROOT = Path(__file__).resolve().parent.parent
PACK = "Geodesic-pack"
"""The pack's folder. ComfyUI serves no templates or help pages from a name with a space."""

Prompt = dict[str, dict[str, Any]]
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class WorkflowError(Exception):
    """ComfyUI did not start, refused a request, or failed while it ran a workflow."""


def host_folder() -> Path:
    return Path(os.environ.get("COMFYUI_PATH") or ROOT / ".dev" / "ComfyUI")


@dataclass(frozen=True)
class Server:
    """A client of one running ComfyUI, whose files lie in `base`."""

    url: str
    base: Path
    process: "subprocess.Popen[bytes]"

    def call(self, route: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + route, data, {"Content-Type": "application/json"}
        )
        try:
            with _OPENER.open(request) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            raise WorkflowError(error.read().decode()) from None

    def queue(self, prompt: Prompt) -> str:
        answer = self.call("/prompt", {"prompt": prompt, "client_id": "geodesic"})
        if answer["node_errors"]:
            raise WorkflowError(json.dumps(answer["node_errors"]))
        return str(answer["prompt_id"])

    def wait(self, job: str) -> dict[str, Any]:
        """The job's history entry."""
        while not (history := self.call(f"/history/{job}")):
            time.sleep(0.05)
        entry: dict[str, Any] = history[job]
        for kind, details in entry["status"]["messages"]:
            if kind == "execution_error":
                error = WorkflowError(details["exception_message"].strip())
                error.add_note("".join(details["traceback"]))
                raise error
        return entry

    def run(self, prompt: Prompt) -> dict[str, Any]:
        return self.wait(self.queue(prompt))

    def file(self, entry: Mapping[str, str]) -> Path:
        return self.base / entry["type"] / entry["subfolder"] / entry["filename"]


@contextmanager
def running(base: Path, options: Sequence[str] = (), name: str = PACK) -> Iterator[Server]:
    """On a free local port. Inputs, outputs, models and the log all lie in `base`."""
    pack = base / "custom_nodes" / name
    for earlier in base.glob("custom_nodes/Geodesic?pack"):  # The last run's copy.
        shutil.rmtree(earlier)
    shutil.copytree(
        ROOT, pack, ignore=shutil.ignore_patterns(".*", "tests", "build", "__pycache__")
    )
    for folder in ("input", "user"):
        (base / folder).mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, str(host_folder() / "main.py"), "--port", str(port), *options]
    command += ["--base-directory", str(base), "--database-url", f"sqlite:///{base / 'user/db'}"]
    command += ["--disable-auto-launch", "--disable-api-nodes"]
    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        command.append("--cpu")
    log = base / "server.log"
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONSAFEPATH")}
    with log.open("wb") as stream:
        process = subprocess.Popen(command, stdout=stream, stderr=stream, env=environment)
    try:
        server = Server(f"http://127.0.0.1:{port}", base, process)
        while not _answers(server):
            if process.poll() is not None:
                raise WorkflowError(f"ComfyUI did not start:\n{log.read_text('utf-8')[-3000:]}")
            time.sleep(0.2)
        yield server
    finally:
        process.kill()
        process.wait()


def _answers(server: Server) -> bool:
    with suppress(URLError, ConnectionError):
        return bool(server.call("/system_stats"))
    return False
