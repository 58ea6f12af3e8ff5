"""The manual's links lead somewhere, and its commands and templates exist."""

import re
import shlex

import pytest

from geodesic_guidance.cli.arguments import parser
from tools.server import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_command_takes_every_example():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"^geodesic (\w+ [a-z].*)", text, re.M)
    assert examples
    for example in examples:
        parser().parse_args(shlex.split(example, comments=True))


def test_the_readme_names_only_templates_that_exist():
    lines = (ROOT / "README.md").read_text("utf-8").splitlines()
    text = "\n".join(line for line in lines if re.search(r"[Oo]pen `|^\| \*", line))
    named = set(re.findall(r"`(\w+)`", text))
    assert named and named <= {file.stem for file in ROOT.glob("workflows/*.json")}
