// Puts the timeline and the report on their nodes, as one widget that is never saved or sent.
import { app } from "../../scripts/app.js";
import { element } from "./timeline/element.js";
import { hostFor } from "./timeline/host.js";
import { Timeline } from "./timeline/timeline.js";

const WITH_TIMELINE = ["DescribeDamage", "GeodesicRestoreAudio"];
const WITH_REPORT = [...WITH_TIMELINE, "GeodesicRestoreImage", "GuidedSampler"];
const WIDTH = 600;
const HEIGHTS = { timeline: 290, report: 110, longestReport: 480, folded: 22 };
const MARGIN = 6;
/** No one event tells of typing, undo, a new wire and a change of tabs, in both node renderers. */
const POLL_MILLISECONDS = 200;

function addPanel(node) {
  const timeline = WITH_TIMELINE.includes(node.comfyClass)
    ? new Timeline(hostFor(node))
    : undefined;
  const report = element("div", { className: "geodesic-report", tabIndex: 0 });
  const textContent = timeline ? "Show the timeline and the report" : "Show the report";
  const unfold = element("button", { textContent, hidden: true, onclick: show });
  const body = element("div", { className: "geodesic-body" }, [timeline?.element ?? "", report]);
  const panel = element("div", { className: "geodesic-panel" }, [unfold, body]);
  report.dataset.captureWheel = "true";
  let [reportHeight, timer] = [HEIGHTS.report];

  const hasTimeline = () => timeline && !timeline.element.hidden;
  const height = () =>
    body.hidden ? HEIGHTS.folded : reportHeight + (hasTimeline() ? HEIGHTS.timeline : 0);
  const options = {
    serialize: false,
    hideInPanel: true,
    margin: MARGIN,
    getMinHeight: () => height() + 2 * MARGIN,
  };
  node.addDOMWidget("geodesic_panel", "geodesic_panel", panel, options).serialize = false;

  function layOut() {
    panel.style.minHeight = `${height()}px`;
    report.style.flexBasis = `${reportHeight}px`;
  }

  function fit(width = 0) {
    layOut();
    node.setSize([Math.max(node.size[0], width), Math.max(node.size[1], node.computeSize()[1])]);
    node.setDirtyCanvas(true, true);
  }

  function fold(isFolded) {
    [body.hidden, unfold.hidden] = [isFolded, !isFolded];
    layOut();
  }

  function show() {
    fold(false);
    fit(hasTimeline() ? WIDTH : 0);
  }

  /** The node grows to show all of its report, but not over another. What is left scrolls. */
  function makeRoom() {
    if (report.scrollHeight <= report.clientHeight) return;
    const room = node.size[1] - node.computeSize()[1] + roomUnder(node);
    const wanted = Math.min(report.scrollHeight, reportHeight + room, HEIGHTS.longestReport);
    if (wanted <= reportHeight) return;
    reportHeight = wanted;
    fit();
  }

  function update() {
    const key = node.graph === app.rootGraph ? node.id : `${node.graph?.id}:${node.id}`;
    const output = app.nodeOutputs?.[key];
    const [text, file] = [
      output?.geodesic_report?.join("\n\n") ?? "",
      output?.geodesic_timeline?.[0],
    ];
    const isPicture = text ? !file : sourceType(node) === "IMAGE";
    if (timeline && timeline.element.hidden !== isPicture) {
      timeline.element.hidden = isPicture;
      fit();
    }
    if (report.textContent !== text) {
      [report.textContent, reportHeight] = [text, HEIGHTS.report];
      layOut();
    }
    if (text && !app.canvas.pointer.isDown) makeRoom();
    if (timeline && timeline.file !== file) timeline.open(file);
    timeline?.follow();
  }

  after(node, "onAdded", () => (timer ??= setInterval(update, POLL_MILLISECONDS)));
  after(node, "onRemoved", () => {
    timer = clearInterval(timer);
    timeline?.player.stop();
  });
  // A workflow that left no room for the panel keeps its layout until the user asks.
  after(node, "onConfigure", ({ size }) => {
    if (!size) return;
    fold(true);
    node.setSize([...size]);
    // By then the node has its wires, which tell whether it needs a timeline.
    queueMicrotask(() => {
      if (timeline) timeline.element.hidden = sourceType(node) === "IMAGE";
      fold(false);
      fold(size[1] < node.computeSize()[1] - HEIGHTS.report / 2);
    });
  });
  show();
}

function sourceType(node) {
  const link = node.graph?.getLink(node.inputs[0].link);
  return link && node.graph.getNodeById(link.origin_id)?.outputs[link.origin_slot]?.type;
}

function roomUnder(node) {
  const [left, top, width, height] = [...node.pos, ...node.size];
  const isUnder = ({ pos, size }) =>
    pos[1] > top && pos[0] < left + width && pos[0] + size[0] > left;
  const tops = node.graph.nodes
    .filter(isUnder)
    .map(({ pos }) => pos[1] - LiteGraph.NODE_TITLE_HEIGHT);
  return Math.max(0, Math.min(...tops) - top - height - 4 * MARGIN);
}

function after(node, name, act) {
  const earlier = node[name];
  node[name] = function (...values) {
    const result = earlier?.apply(this, values);
    act(...values);
    return result;
  };
}

app.registerExtension({
  name: "Geodesic.Panel",
  init() {
    document.head.append(
      element("link", { rel: "stylesheet", href: new URL("panel.css", import.meta.url) }),
    );
  },
  nodeCreated(node) {
    if (WITH_REPORT.includes(node.comfyClass)) addPanel(node);
  },
});
