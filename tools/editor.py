"""ComfyUI's real editor in headless Chromium."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, sync_playwright

from .server import PACK, Server, WorkflowError

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_READY = (
    "() => !!(window.app?.extensionManager && window.LiteGraph?.registered_node_types.TaskLoss)"
)
_RUN = """() => new Promise((done) => {
    const listen = (name, read) => app.api.addEventListener(name, (e) => done(read(e)));
    listen("execution_success", () => "");
    listen("execution_error", (e) => e.detail.exception_message);
    app.queuePrompt(0, 1).then(() => {
        if (Object.keys(app.lastNodeErrors ?? {}).length) done(JSON.stringify(app.lastNodeErrors));
    });
})"""
_TITLE_BAR = """(kind) => {
    const { pos, size } = app.graph.nodes.find((node) => node.type === kind);
    const above = LiteGraph.NODE_TITLE_HEIGHT / 2;
    return app.canvasPosToClientPos([pos[0] + size[0] / 2, pos[1] - above]);
}"""
_PLAY_BUTTON_PIXELS = 26
_LAYOUT_FAULTS = Path(__file__).with_name("layout.js")


def script(file: Path) -> str:
    """The function in a JavaScript file, which follows one line of comment."""
    return file.read_text("utf-8").partition("\n")[2].rstrip(";\n")


@dataclass(frozen=True)
class Editor:
    """A page with ComfyUI's editor open, and what a user does in it."""

    page: Page

    def wait_until_ready(self) -> None:
        self.page.wait_for_function(_READY, timeout=120_000)
        self.page.wait_for_timeout(3000)

    def open(self, workflow: dict[str, Any]) -> None:
        self.page.evaluate("async (workflow) => { await app.loadGraphData(workflow); }", workflow)

    def open_template(self, workflow: dict[str, Any], name: str | None = None) -> None:
        """As the Templates dialog does, which fits the nodes to the window, not a saved view."""
        self.page.evaluate(
            """async ([workflow, name]) => {
                await app.loadGraphData(workflow, true, true, name, { openSource: "template" });
            }""",
            [workflow, name],
        )

    def resize(self, width: int, height: int) -> None:
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.wait_for_function("(width) => app.canvas.canvas.width === width", arg=width)

    def layout_faults(self) -> list[str]:
        """Whatever is blank, out of sight, overlapped or cut off."""
        faults: list[str] = self.page.evaluate(script(_LAYOUT_FAULTS))
        return faults

    def show_templates(self) -> None:
        """Click through the Templates dialog to the pack's page."""
        self.page.get_by_role("button", name="Templates").first.click()
        self.page.get_by_role("dialog").get_by_text(PACK, exact=True).first.click()

    def show_help(self, kind: str) -> None:
        """Click the title of the first node of that kind, and then its info button."""
        self.page.mouse.click(*self.page.evaluate(_TITLE_BAR, kind))
        self.page.get_by_test_id("info-button").click()

    def press_play(self, player: Locator) -> None:
        """Click the button that Chromium draws at the left end of an audio element."""
        box = player.bounding_box()
        assert box, "The player is hidden."
        zoom = self.page.evaluate("() => app.canvas.ds.scale")
        self.page.mouse.click(box["x"] + _PLAY_BUTTON_PIXELS * zoom, box["y"] + box["height"] / 2)

    def drop(self, file: Path) -> None:
        """Drag a file from outside the browser to an empty part of the canvas."""
        spot = self.page.evaluate("() => ({ x: innerWidth / 2, y: innerHeight - 30 })")
        # The editor covers itself while it opens a file, and a drop on that cover is lost with it.
        is_bare = "({x, y}) => document.elementFromPoint(x, y) === app.canvas.canvas"
        self.page.wait_for_function(is_bare, arg=spot)
        browser = self.page.context.new_cdp_session(self.page)
        dragged = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": step, "data": dragged, **spot})

    def export(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The editor's form and the API's."""
        both = self.page.evaluate(
            "async () => JSON.parse(JSON.stringify(await app.graphToPrompt()))"
        )
        return both["workflow"], both["output"]

    def run(self) -> None:
        if error := self.page.evaluate(_RUN):
            raise WorkflowError(error)

    def fit(self) -> None:
        self.page.keyboard.press("Escape")
        self.page.evaluate("() => app.extensionManager.command.execute('Comfy.Canvas.FitView')")
        self.page.wait_for_timeout(1500)


@contextmanager
def editing(server: Server, settings: Mapping[str, Any] | None = None) -> Iterator[Editor]:
    """But for `settings`, the editor has the defaults of a user who is past its welcome."""
    server.call("/settings", {"Comfy.TutorialCompleted": True, **(settings or {})})
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=BROWSER, args=flags)
        page = browser.new_page(viewport={"width": 1920, "height": 960})
        # The editor's default graph would look for its model on the internet.
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(server.url)
        editor = Editor(page)
        editor.wait_until_ready()
        yield editor
        browser.close()
