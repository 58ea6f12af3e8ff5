"""Finding the nodes by typing into the editor's search box."""

import os

import pytest
from playwright.sync_api import expect

from tools.editor import BROWSER, editing
from tools.server import PACK

pytestmark = pytest.mark.skipif(not (BROWSER or os.environ.get("CI")), reason="no Chromium on PATH")
AUDIO, IMAGE = "Restore Audio", "Restore Image"
WORDS = {
    "upscale": IMAGE,
    "declick": AUDIO,
    "deblur": IMAGE,
    "declip": AUDIO,
    "colorize": IMAGE,
    "denoise": AUDIO,
    "scratch": IMAGE,
}
"""The two nodes take turns, so that one word's results cannot pass for the next one's."""
PATIENCE = 30_000


def test_the_search_box_finds_every_node_by_the_packs_name_and_a_repair_by_its_word(server):
    nodes = server.call("/object_info").values()
    names = [node["display_name"] for node in nodes if PACK in node["python_module"]]
    assert {AUDIO, IMAGE, "Guided Sampler"} <= set(names)
    with editing(server) as editor:
        editor.open({"nodes": [], "links": [], "version": 0.4})
        editor.page.mouse.dblclick(700, 400)
        box = editor.page.get_by_placeholder("Add a node...")

        def found(name):
            return editor.page.get_by_test_id("result-item").get_by_text(name, exact=True)

        box.fill("geodesic")
        for name in names:
            expect(found(name)).to_have_count(1, timeout=PATIENCE)
        for word, name in WORDS.items():
            box.fill(word)
            expect(found(IMAGE if name == AUDIO else AUDIO)).to_have_count(0, timeout=PATIENCE)
            expect(found(name)).to_have_count(1, timeout=PATIENCE)
