"""ComfyUI's real editor in headless Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Page, sync_playwright

from .server import Server, WorkflowError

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


@dataclass(frozen=True)
class Editor:
    page: Page

    def open(self, workflow: dict[str, Any]) -> None:
        self.page.evaluate("async (workflow) => { await app.loadGraphData(workflow); }", workflow)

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
def editing(server: Server) -> Iterator[Editor]:
    settings = {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False}
    server.call(
        "/settings",
        {**settings, "Comfy.Graph.CanvasInfo": False, "LiteGraph.Canvas.MinFontSizeForLOD": 0},
    )
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=BROWSER, args=flags)
        page = browser.new_page(viewport={"width": 1920, "height": 960})
        # The editor's default graph would look for its model on the internet.
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(server.url)
        page.wait_for_function(_READY, timeout=120_000)
        page.wait_for_timeout(3000)
        yield Editor(page)
        browser.close()
