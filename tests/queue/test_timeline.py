"""The timeline and the report on their nodes, under the real mouse, in both node renderers."""

import json
import os
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tools.editor import BROWSER, Editor, editing
from tools.server import ROOT

pytestmark = pytest.mark.skipif(not (BROWSER or os.environ.get("CI")), reason="no Chromium on PATH")
RATE, SECONDS, GUTTER = 16_000, 3, 78
RESTORE, DESCRIBE = "GeodesicRestoreAudio", "DescribeDamage"
_BUILD = """([kind, file, values]) => {
    const add = (name) => app.graph.add(LiteGraph.createNode(name));
    const [load, node] = [add("LoadAudio"), add(kind)];
    [load.pos, node.pos, load.widgets[0].value] = [[100, 140], [500, 140], file];
    load.connect(0, node, 0);
    for (const [name, value] of values) node.widgets.find((w) => w.name === name).value = value;
    Object.assign(app.canvas.ds, { scale: 0.8, offset: [0, 0] });
    app.canvas.setDirty(true, true);
}"""
_TAP = """() => {
    const connect = AudioNode.prototype.connect;
    window.playing = [];
    AudioBufferSourceNode.prototype.connect = function (gain) {
        playing.push([this, gain.gain]);
        return connect.call(this, gain);
    };
}"""
_HEARD = """(index) => {
    const loud = playing.slice(-3).map(([source, gain]) => Math.round(1000 * gain.value));
    const [source] = playing.slice(-3)[index] ?? [];
    const isAlone = loud.every((value, i) => value === 1000 * (i === index));
    return source?.loop && isAlone && [...source.buffer.getChannelData(0)];
}"""
_BRIGHTNESS = """(canvas, [across, down]) => {
    const [x, y] = [across * canvas.width, down * canvas.height];
    const { data } = canvas.getContext("2d").getImageData(x, y, 3, 3);
    return data.reduce((sum, value, i) => sum + value * (i % 4 < 3), 0) / 27;
}"""


@dataclass
class Panel:
    editor: Editor

    def __post_init__(self):
        self.page = self.editor.page
        self.canvas = self.page.get_by_label("Waveform and spectrogram")
        self.status = self.page.locator(".geodesic-status")
        self.report = self.page.locator(".geodesic-report")

    def build(self, kind, file="two gaps.wav", **values):
        self.editor.open({"nodes": [], "links": [], "version": 0.4})
        named = [[name.replace("__", "."), value] for name, value in values.items()]
        self.page.evaluate(_BUILD, [kind, file, named])
        self.update()

    def press(self, name):
        self.page.locator(".geodesic-panel").get_by_role("button", name=name, exact=True).click()

    def update(self):
        with self.page.expect_response("**/view?filename=*.json*", timeout=90_000):
            self.press("Update")
        expect(self.status).not_to_contain_text("Update")

    def at(self, seconds, length=SECONDS):
        """A point in the spectrogram, while all of the recording is in view."""
        box, width = self.canvas.bounding_box(), self.canvas.evaluate("(c) => c.clientWidth")
        across = (GUTTER + (width - GUTTER) * seconds / length) / width
        return box["x"] + across * box["width"], box["y"] + 0.85 * box["height"]

    def click(self, seconds):
        self.page.mouse.click(*self.at(seconds))

    def drag(self, start, stop):
        self.page.mouse.move(*self.at(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(stop), steps=2)
        self.page.mouse.up()

    def brightness(self, seconds, length=SECONDS):
        box = self.canvas.bounding_box()
        across = (self.at(seconds, length)[0] - box["x"]) / box["width"]
        return self.canvas.evaluate(_BRIGHTNESS, [across, 0.93])

    def until(self, is_so):
        for _ in range(200):
            if is_so():
                return
            self.page.wait_for_timeout(50)
        raise AssertionError("The page never came to show it.")

    @property
    def times(self):
        inputs = self.editor.export()[1]["2"]["inputs"]
        return inputs.get("times", inputs.get("task.times")).splitlines()


def span(line):
    return [float(time) for time in line.removeprefix("keep ").split()[0].split("-")]


@pytest.fixture(scope="module")
def damaged(server, clip):
    samples = clip.samples[0].float().numpy().copy()
    samples[RATE : RATE + 1600] = samples[2 * RATE : 2 * RATE + 1600] = 0
    soundfile.write(server.base / "input/two gaps.wav", samples, RATE, "FLOAT")
    return samples


@pytest.fixture(scope="module")
def panel(server, damaged):
    with editing(server) as editor:
        editor.page.evaluate(_TAP)
        yield Panel(editor)


@pytest.fixture(params=[False, True], ids=["litegraph", "vue"])
def either(request, panel):
    choose = "(isOn) => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', isOn)"
    panel.page.evaluate(choose, request.param)
    yield panel
    assert panel.page.locator("[data-node-id] .geodesic-panel").count() == request.param
    panel.page.evaluate(choose, False)


def test_a_user_hears_dismisses_adds_and_resizes_and_the_repair_follows(either, damaged):
    panel, page = either, either.page
    panel.build(RESTORE)
    panel.until(lambda: panel.brightness(0.5) > 70)
    panel.click(1.05)
    expect(panel.status).to_have_text("0:01.000 - 0:01.100: gaps, found.")

    panel.press("Loop")
    heard = []
    for index, name in enumerate(["Before", "After", "Removed"]):
        panel.press(name)
        heard.append(np.array(page.wait_for_function(_HEARD, arg=index).json_value()))
    panel.press("Stop")
    (before, after, removed), gap = heard, slice(12_000, 13_600)
    np.testing.assert_allclose(before[100:-100], damaged[4100:29_500], atol=1e-4)
    np.testing.assert_allclose(after + removed, before, atol=1e-6)
    assert after[gap].std() > 0.01 and not np.delete(removed, gap).any()
    panel.until(lambda: panel.brightness(0.5) < 10)

    page.keyboard.press("Delete")
    assert panel.times == ["keep 1-1.1 gaps"]
    panel.drag(0.3, 0.4)
    panel.drag(0.4, 0.5)
    panel.drag(2.1, 2.2)
    assert [line.startswith("keep") for line in panel.times] == [True, False, True, False]
    expected = [[1, 1.1], [0.3, 0.5], [2, 2.1], [2, 2.2]]
    np.testing.assert_allclose([span(line) for line in panel.times], expected, atol=0.015)

    panel.update()
    expect(panel.report).to_contain_text("2 gaps")
    expect(panel.report).not_to_contain_text("0:01.000")
    panel.until(lambda: panel.report.evaluate("(box) => box.scrollHeight <= box.clientHeight"))
    saved, prompt = panel.editor.export()
    widgets = [value for value in prompt["2"]["inputs"].values() if not isinstance(value, list)]
    assert saved["nodes"][1]["widgets_values"] == widgets

    page.mouse.move(*panel.at(1.05))
    page.mouse.wheel(0, -800)
    panel.until(lambda: panel.brightness(0.3) < 60)  # The typed gap has left the view.
    panel.click(0.4)
    expect(panel.status).to_have_text("0:01.000 - 0:01.100: gaps, kept as it is.")
    assert page.evaluate("() => app.canvas.ds.scale") == 0.8


def test_describe_damage_runs_alone_and_no_edit_changes_the_other_gaps(panel):
    panel.build(DESCRIBE, task="gaps")
    expect(panel.page.get_by_role("button", name="After", exact=True)).to_be_hidden()
    panel.drag(0.3, 0.4)
    panel.update()
    expect(panel.report).to_contain_text("3 gaps")

    panel.build(DESCRIBE, task="gaps", task__times="0:00.3 - 0:00.4 # <img src=x>\n500-600 ms")
    panel.click(0.55)
    expect(panel.status).to_contain_text("Edit its line in times.")
    panel.drag(0.4, 0.45)
    assert panel.times[0].endswith(" # <img src=x>") and "0.4" in panel.times[0]

    panel.build(DESCRIBE, task="gaps", task__times="0.3-0.4")
    panel.click(0.35)
    panel.press("Dismiss")
    panel.update()
    expect(panel.report).to_contain_text("The keep lines leave out all")


def test_a_long_recording_is_drawn_without_fetching_its_samples(panel, server, clip):
    samples = np.tile(clip.samples[0].float().numpy(), 20)
    samples[40 * RATE : 50 * RATE] = 0
    soundfile.write(server.base / "input/long.wav", samples, RATE)
    fetched = []
    panel.page.on("request", lambda request: fetched.append(request.url))
    panel.build(DESCRIBE, "long.wav", task="gaps", task__times="1-1.1")
    panel.until(lambda: panel.brightness(31, 60) > 70)
    assert panel.brightness(45, 60) < 10
    with panel.page.expect_response("**/view?filename=*.pcm*") as closer:
        panel.press("+")
    assert closer.value.status == 206 and fetched.count(closer.value.url) == 1


def test_a_workflow_with_no_room_for_the_panel_keeps_its_layout_until_it_is_asked(panel):
    workflow = json.loads((ROOT / "tests/data/workflows/0.1.0/repair_dropouts.json").read_bytes())
    [saved] = [node for node in workflow["nodes"] if node["type"] == DESCRIBE]
    size = "(id) => [...app.graph.getNodeById(id).size]"
    panel.editor.open(workflow)
    panel.page.evaluate("(id) => app.canvas.centerOnNode(app.graph.getNodeById(id))", saved["id"])
    panel.page.evaluate("() => app.canvas.setZoom(1)")
    expect(panel.canvas).to_be_hidden()
    assert panel.page.evaluate(size, saved["id"])[1] < saved["size"][1] + 150
    panel.press("Show the timeline and the report")
    expect(panel.canvas).to_be_visible()

    # A widget that ComfyUI's side panel lists takes that panel's width, on the node too.
    panel.page.get_by_role("button", name="Toggle properties panel").click()
    panel.canvas.click()
    expect(panel.page.get_by_text("INPUTS", exact=True)).to_be_visible()
    expect(panel.page.get_by_text("geodesic_panel")).to_have_count(0)
    panel.page.get_by_role("button", name="Toggle properties panel").click()


def test_if_the_timeline_fails_to_load_the_node_still_repairs(panel, server):
    """This comes last, since it leaves the page without the module."""
    page, editor = panel.page, panel.editor
    editor.open({"nodes": [], "links": [], "version": 0.4})
    page.route("**/timeline/timeline.js", lambda route: route.abort())
    page.on("dialog", lambda leaving: leaving.accept())
    page.reload()
    editor.wait_until_ready()
    editor.open({"nodes": [], "links": [], "version": 0.4})
    page.evaluate(_BUILD, [RESTORE, "two gaps.wav", [["times", "0.3-0.35"]]])
    editor.run()
    assert not page.locator(".geodesic-panel").count()
    [latest] = server.call("/history?max_items=1").values()
    assert "3 gaps" in latest["outputs"]["2"]["geodesic_report"][0]
