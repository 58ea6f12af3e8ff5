"""The shape of the code, and the pack as it is installed."""

import ast
import asyncio
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from types import SimpleNamespace

import pytest
import soundfile
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import geodesic_guidance
from tools.server import ROOT, host_folder


def absolute_imports():
    """Each file of the pack with each top-level name that it imports absolutely."""
    packages = [init.parent for init in ROOT.glob("*/__init__.py") if init.parent.name != "tools"]
    files = [ROOT / "__init__.py", *(file for folder in packages for file in folder.rglob("*.py"))]
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name.partition(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield file, node.module.partition(".")[0]


def test_imports_inside_the_pack_are_relative():
    """ComfyUI imports the pack under its folder's name. import-linter cannot see the difference."""
    assert [file for file, name in absolute_imports() if name == "geodesic_guidance"] == []


def requirements(path):
    return [Requirement(line) for line in path.read_text().splitlines() if line[:1].isalpha()]


def test_requirements_leave_comfyuis_packages_alone_and_agree_with_the_wheel():
    ours, hosts = (
        requirements(ROOT / "requirements-together.txt") + requirements(ROOT / "requirements.txt"),
        requirements(host_folder() / "requirements.txt"),
    )
    assert [r for r in ours if r.name in {host.name for host in hosts}] == [ours[0]]
    assert ours[0].name == "transformers"
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert set(map(str, ours)) <= set(wheel)


def test_managers_first_pip_command_asks_for_transformers_and_diffusers_together(tmp_path):
    """Manager hands each line to a pip of its own, as one argument, in the pack's folder."""
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    first = next(line for line in lines if not line.startswith("#"))
    options = "--quiet", "--dry-run", "--no-deps", "--no-index", "--log"
    log = tmp_path / "log"
    command = [sys.executable, "-P", "-m", "pip", "install", *options, log, first]
    subprocess.run(command, cwd=ROOT, check=True)
    assert re.findall(r"already satisfied: (\w+)", log.read_text()) == ["transformers", "diffusers"]


def test_too_old_a_comfyui_gets_one_clear_line(tmp_path, monkeypatch):
    (tmp_path / "comfyui_version.py").write_text('__version__ = "0.3.64"')
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "comfyui_version", None)
    del sys.modules["comfyui_version"]
    with pytest.raises(RuntimeError, match=r"needs ComfyUI 0\.30 or newer, not 0\.3\.64"):
        asyncio.run(geodesic_guidance.comfy_entrypoint())


def test_too_old_a_python_gets_one_clear_line(monkeypatch):
    ast.parse((ROOT / "__init__.py").read_bytes(), feature_version=(3, 10))
    monkeypatch.setattr(geodesic_guidance, "sys", SimpleNamespace(version_info=(3, 11, 7)))
    with pytest.raises(RuntimeError, match=r"needs Python 3\.12 or newer, not 3\.11\."):
        asyncio.run(geodesic_guidance.comfy_entrypoint())


def test_the_wheel_asks_for_every_library_that_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["mos"]
    wanted = {Requirement(line).name for line in lines}
    brought = (Requirement(line) for name in wanted for line in metadata.requires(name) or [])
    present = {canonicalize_name(n) for n in (*wanted, *(r.name for r in brought if not r.marker))}
    providers = metadata.packages_distributions()
    for file, name in absolute_imports():
        is_node = file.is_relative_to(ROOT / "nodes")  # ComfyUI brings what the nodes import.
        if not is_node and name not in {*sys.stdlib_module_names, "comfyui_version"}:
            assert present & set(map(canonicalize_name, providers[name])), (file, name)


def test_the_command_works_from_a_wheel_outside_the_checkout_without_torchaudio(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info")
    )
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source],
        check=True,
    )
    shutil.rmtree(source)
    options = "--task gaps --gap 2-3 --model starter --steps 2".split()  # noqa: SIM905
    script = "from importlib.metadata import distribution as d; import sys;"
    script += "sys.modules['torchaudio'] = None;"
    script += "[entry] = d('geodesic-guidance').entry_points; status = entry.load()();"
    script += "print(sys.modules['geodesic_guidance'].__file__); sys.exit(status)"
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "restore",
            ROOT / "media/example.flac",
            "out.flac",
            *options,
        ],
        cwd=site,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert str(site) in done.stdout
    assert soundfile.info(site / "out.flac").duration == 8
