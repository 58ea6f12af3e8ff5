"""The workflows in the real editor, in headless Chromium."""

import json
import os

import numpy as np
import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect

from tools.editor import BROWSER, editing
from tools.graph import Graph
from tools.server import PACK, ROOT, WorkflowError
from tools.workflows.catalogue import (
    ON_AUDIOLDM2,
    ON_CHECKPOINTS,
    WORKFLOWS,
    full_band_repair,
    image_quickstart,
    quickstart,
)

pytestmark = pytest.mark.skipif(not (BROWSER or os.environ.get("CI")), reason="no Chromium on PATH")
RELEASED = sorted((ROOT / "tests/data/workflows").glob("*/*.json"))
PATIENCE = 30_000
"""Milliseconds that the page may take to show something."""
SMALL_WINDOW, LARGE_WINDOW = (1440, 800), (1600, 900)
REPORTED = {
    "restore_my_recording": ("2 gaps", "clicks, typically", "Hum at 50"),
    "restore_photo": ("Repaired without a model",),
    "dgg_as_published": ("dgg, recipe paper",),
    "repair_dropouts": ("2 gaps",),
    "remove_reverb": ("No reverb",),
}
"""What a template says of its example."""
RESULTS_ARE_SHOWN = """() => app.graph.nodes.every((node) => {
    const { images, geodesic_report: report } = app.nodeOutputs[node.id] ?? {};
    const isReported = node.widgets?.some((widget) => widget.element?.textContent.includes(report));
    return node.collapsed || ((!images || node.imgs?.length) && (!report || isReported));
})"""


@pytest.fixture(scope="module")
def editor(server):
    with editing(server) as opened:
        opened.resize(*SMALL_WINDOW)
        yield opened


def read(path):
    return json.loads(path.read_bytes())


def shipped(write, folder=""):
    return read(ROOT / "workflows" / folder / f"{write.__name__}.json")


def set_widget(editor, kind, name, value):
    script = """([kind, name, value]) => {
        const node = app.graph.nodes.find((node) => node.type === kind);
        node.widgets.find((widget) => widget.name === name).value = value;
    }"""
    editor.page.evaluate(script, [kind, name, value])


def run_briefly(editor):
    """Run with two steps and two rounds a sampler, which shows all that a whole run does."""
    editor.page.evaluate(
        """() => app.graph.nodes.flatMap((node) => node.widgets ?? [])
            .filter(({ name }) => ["steps", "method.rounds"].includes(name))
            .forEach((widget) => widget.value = 2)"""
    )
    editor.run()
    editor.page.wait_for_function(RESULTS_ARE_SHOWN)
    return editor.page.evaluate("() => app.nodeOutputs")


def assert_it_means(prompt, nodes):
    assert prompt.keys() == nodes.keys()
    for key, node in nodes.items():
        assert prompt[key]["class_type"] == node["class_type"]
        assert {name: prompt[key]["inputs"].get(name) for name in node["inputs"]} == node["inputs"]


@pytest.mark.parametrize("write", WORKFLOWS, ids=lambda write: write.__name__)
def test_a_template_opens_readable_as_written_and_runs_or_offers_its_models(editor, write):
    editor.open_template(shipped(write))
    _, prompt = editor.export()
    assert prompt == shipped(write, "api")
    write(graph := Graph())
    assert_it_means(prompt, graph.nodes)
    assert editor.layout_faults() == []

    red = editor.page.evaluate(
        "() => app.graph.nodes.filter((node) => node.has_errors).map((node) => node.id)"
    )
    offered = {
        str(node["id"]): [model["name"] for model in node["properties"]["models"]]
        for node in shipped(write)["nodes"]
        if "models" in node["properties"]
    }
    assert set(map(str, red)) == offered.keys()
    assert bool(offered) == (write in ON_CHECKPOINTS)
    for key, names in offered.items():
        assert set(names) <= set(prompt[key]["inputs"].values())

    if write in ON_AUDIOLDM2:
        set_widget(editor, "AudioLDM2Loader", "model", "starter")
    if write not in ON_CHECKPOINTS:
        shown = run_briefly(editor)
        assert any({"audio", "images"} & output.keys() for output in shown.values())
        assert editor.layout_faults() == []
        said = json.dumps(shown)
        assert all(words in said for words in REPORTED.get(write.__name__, ()))


def test_the_editor_offers_to_download_a_templates_missing_model(editor):
    editor.open_template(shipped(full_band_repair))
    editor.page.get_by_test_id("error-overlay-see-errors").click()
    expect(editor.page.get_by_role("button", name="Download all")).to_be_visible(timeout=PATIENCE)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_workflow_still_means_the_same(editor, path):
    template, released = ROOT / "workflows" / path.name, read(path)
    if template.exists() and read(template) == released:  # The test of templates opens this one.
        prompt = read(template.parent / "api" / path.name)
    else:
        editor.open(released)
        _, prompt = editor.export()
    assert_it_means(prompt, read(path.parent / "api" / path.name))


def test_changed_settings_survive_saving_and_each_method_shows_only_its_own(editor):
    editor.open(shipped(quickstart))
    changes = [
        ("Degrade", "task", "reverb"),
        ("Degrade", "task.decay", 0.975),
        ("Degrade", "seed", 4),
    ]
    changes += [("GuidedSampler", "method", "dps"), ("GuidedSampler", "method.repeats", 3)]
    changes += [("GuidedSampler", "method.through_model", True), ("GuidedSampler", "start", 0.65)]
    for change in changes:
        set_widget(editor, *change)
    saved, before = editor.export()
    editor.open(shipped(image_quickstart))
    editor.open(saved)
    _, after = editor.export()
    assert after == before
    inputs = {node["class_type"]: node["inputs"] for node in after.values()}
    assert all(inputs[kind][name] == value for kind, name, value in changes)
    assert "method.rounds" not in inputs["GuidedSampler"]


def test_wiring_the_other_mediums_output_says_so(editor):
    editor.open(shipped(quickstart))
    editor.page.evaluate(
        """() => {
            const find = (title) => app.graph.nodes.find((node) => node.title === title);
            find("Degrade").connect(2, find("Loss curve"), 0);
        }"""
    )
    set_widget(editor, "GuidedSampler", "steps", 1)
    with pytest.raises(WorkflowError, match="Wire the audio output"):
        editor.run()


@pytest.mark.parametrize("format", ["flac", "wav"])
def test_saved_audio_plays_and_opens_its_workflow_when_dropped(editor, server, format):
    name = f"knäcks {format}"
    soundfile.write(server.base / "input/loud.wav", 2 * np.ones((96_000, 6)), 48_000, "FLOAT")
    graph = Graph()
    audio = graph.add("LoadAudio", "Load", audio="loud.wav")
    graph.add("GeodesicSaveAudio", "Save", audio=audio, filename_prefix=name, format=format)
    editor.page.evaluate("(prompt) => app.loadApiJson(prompt, 'saving')", graph.nodes)
    editor.run()
    editor.fit()
    said = "Lowered by 6.02 dB" if format == "flac" else "32-bit float WAV"
    expect(editor.page.get_by_text(said)).to_be_visible(timeout=PATIENCE)

    player = editor.page.locator(f"audio[controls][src*='{format}_00001']")
    expect(player).to_have_js_property("duration", 2, timeout=PATIENCE)
    editor.press_play(player)
    editor.page.wait_for_function("(audio) => audio.currentTime > 0.2", arg=player.element_handle())

    _, saved = editor.export()
    editor.open(shipped(image_quickstart))
    editor.drop(server.base / "output" / f"{name}_00001.{format}")
    editor.page.wait_for_function("() => app.graph.nodes.length === 2")
    assert editor.export()[1] == saved


def test_a_dropped_wav_with_no_workflow_is_still_loaded_as_audio(editor, server, tmp_path):
    soundfile.write(tmp_path / "plain.wav", np.zeros(8001), 8000, "PCM_U8")
    editor.open({"nodes": [], "links": [], "version": 0.4})
    with editor.page.expect_response("**/upload/*", timeout=PATIENCE):
        editor.drop(tmp_path / "plain.wav")
    assert (server.base / "input/plain.wav").read_bytes() == (tmp_path / "plain.wav").read_bytes()
    assert [node["class_type"] for node in editor.export()[1].values()] == ["LoadAudio"]


def test_a_user_clicks_from_the_templates_to_a_workflow_and_a_help_page(editor, server):
    names = sorted(write.__name__ for write in WORKFLOWS)
    assert sorted(server.call("/workflow_templates")[PACK]) == names
    editor.resize(*LARGE_WINDOW)
    editor.show_templates()
    for name in names:
        card = editor.page.get_by_test_id(f"template-workflow-{name}")
        card.scroll_into_view_if_needed()
        # A stand-in picture takes the place of a thumbnail that fails, so the size is compared.
        with Image.open(ROOT / f"workflows/{name}.jpg") as thumbnail:
            expect(card.locator("img")).to_have_js_property(
                "naturalWidth", thumbnail.width, timeout=PATIENCE
            )
    editor.page.get_by_test_id("template-workflow-image_quickstart").click()
    expect(editor.page.get_by_role("dialog")).to_be_hidden(timeout=PATIENCE)
    editor.page.wait_for_function("() => app.graph.nodes.some((node) => node.title === 'Original')")
    assert editor.layout_faults() == []
    assert editor.export()[1] == read(ROOT / "workflows/api/image_quickstart.json")
    editor.show_help("GeodesicPixelModelLoader")
    page = (ROOT / "web/docs/GeodesicPixelModelLoader.md").read_text("utf-8")
    last_paragraph = page.strip().rpartition("\n")[2].replace("`", "")
    expect(editor.page.get_by_text(last_paragraph)).to_be_visible(timeout=PATIENCE)
