"""The calls to huggingface_hub, as a script for a process of their own.

A thread that waits on a socket, or inside the hub's Xet library, cannot be stopped. A process can.
It reads [function, arguments] as JSON, and prints the result as JSON, or the cause of its failure.
"""

import json
import sys

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, model_info

LONGEST_WAIT_SECONDS = 24 * 3600
"""A user who means "never give up" sets a timeout of many years, which a socket refuses."""


def listing(repository: str) -> tuple[str | None, list[str]]:
    """The newest commit and its files. Left alone, the client would wait for ever for these."""
    info = model_info(repository, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return info.sha, [file.rfilename for file in info.siblings or []]


def sizes(repository: str, commit: str, names: list[str]) -> dict[str, int]:
    """Each file's size in bytes. Mirrors leave it out of their listings."""
    urls = {name: hf_hub_url(repository, name, revision=commit) for name in names}
    return {
        name: get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT).size or 0
        for name, url in urls.items()
    }


def fetch(repository: str, commit: str, names: list[str], folder: str) -> None:
    for name in names:
        hf_hub_download(repository, name, revision=commit, local_dir=folder)


if __name__ == "__main__":
    for setting in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, setting, min(getattr(constants, setting), LONGEST_WAIT_SECONDS))
    function, arguments = json.load(sys.stdin)
    try:
        print(json.dumps(globals()[function](*arguments)))
    except Exception as error:
        lines = filter(None, map(str.strip, str(error).splitlines()))
        sys.exit(" ".join([f"\n{type(error).__name__}:", *lines]))
