// What the mouse and the keys do on the timeline's canvas.
import { app } from "../../../scripts/app.js";
import { GUTTER, LANE, RULER } from "./drawing.js";

const GRIP_PIXELS = 5;
const DRAG_PIXELS = 3;
const WHEEL_PIXELS_TO_HALVE = 200;

export function listen(canvas, timeline) {
  let drag;

  /** In the canvas's own pixels, whatever the graph's zoom. */
  function locate(event) {
    const { left, top, width } = canvas.getBoundingClientRect();
    const zoom = width / canvas.clientWidth;
    const [x, y] = [(event.clientX - left) / zoom, (event.clientY - top) / zoom];
    const pixel = timeline.span / (canvas.clientWidth - GUTTER);
    const time = timeline.view.start + (x - GUTTER) * pixel;
    return { x, y, pixel, time: Math.min(timeline.run.seconds, Math.max(0, time)) };
  }

  /** The region under the pointer, and the edge that stays put if the pointer is on the other. */
  function hit({ x, y, time, pixel }) {
    if (x < GUTTER - GRIP_PIXELS || y < RULER) return {};
    const lane = [...timeline.lanes.values()][Math.floor((y - RULER) / LANE)];
    const distance = ({ start, stop }) => Math.max(start - time, time - stop, 0);
    const near = (lane ?? timeline.shown).filter(
      (r) => (lane || r.isEvent) && distance(r) <= GRIP_PIXELS * pixel,
    );
    // Of several, the one that is selected wins, and then what is repaired over what is kept.
    const rank = (r) =>
      r === timeline.selected ? -1 : distance(r) / pixel + (r.origin === "keep" ? GRIP_PIXELS : 0);
    const [region] = near.sort((a, b) => rank(a) - rank(b));
    if (!region || !timeline.isEditable || !timeline.regions.canResize(region)) return { region };
    const { start, stop } = region;
    const [grabbed, anchor] = time - start < stop - time ? [start, stop] : [stop, start];
    // A mark too thin to have two edges must be selected first, or dense clicks would leave no room.
    const hasEdges = region === timeline.selected || stop - start > GRIP_PIXELS * pixel;
    return hasEdges && Math.abs(grabbed - time) <= GRIP_PIXELS * pixel
      ? { region, anchor }
      : { region };
  }

  function on(type, handle) {
    canvas.addEventListener(type, (event) => timeline.run && handle(event), { passive: false });
  }

  on("pointerdown", (event) => {
    if (event.button === 2) return;
    const at = locate(event);
    drag = {
      ...at,
      ...(event.shiftKey ? {} : hit(at)),
      isPan: at.y < RULER || event.button === 1,
      last: at.x,
    };
    canvas.setPointerCapture(event.pointerId);
  });

  on("pointermove", (event) => {
    const at = locate(event);
    if (!drag) {
      const { region, anchor } = hit(at);
      const cursor = anchor !== undefined ? "ew-resize" : region ? "pointer" : "crosshair";
      canvas.style.cursor = at.y < RULER ? "grab" : cursor;
    } else if ((drag.hasMoved ||= Math.abs(at.x - drag.x) > DRAG_PIXELS)) {
      const digits = Math.min(6, Math.max(0, Math.ceil(-Math.log10(at.pixel))));
      const round = (time) => Math.min(timeline.run.seconds, Number(time.toFixed(digits)));
      const ends = [drag.anchor ?? round(drag.time), round(at.time)];
      if (drag.isPan) timeline.pan((drag.last - at.x) * at.pixel);
      else timeline.select({ start: Math.min(...ends), stop: Math.max(...ends) });
      drag.last = at.x;
    }
  });

  on("pointerup", (event) => {
    if (!drag) return;
    const [{ hasMoved, isPan, region, anchor, time }, span] = [drag, timeline.selected];
    drag = undefined;
    if (!hasMoved) timeline.select(region, time);
    else if (isPan) return;
    else if (span.start === span.stop) timeline.select(region);
    else if (anchor !== undefined)
      timeline.edit((regions, text) => regions.resize(text, region, span), span);
    else
      timeline.edit(
        (regions, text) => (event.shiftKey ? regions.keep(text, span) : regions.add(text, span)),
        span,
      );
  });

  on("pointercancel", () => (drag = undefined));
  on("dblclick", () => timeline.selected && timeline.frame(timeline.selected));

  // Until the timeline is clicked the wheel belongs to the graph, as over ComfyUI's own widgets.
  canvas.dataset.captureWheel = "true";
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      event.stopPropagation();
      if (!timeline.run || document.activeElement !== canvas || event.ctrlKey) {
        return app.canvas.canvas.dispatchEvent(new WheelEvent("wheel", event));
      }
      const { time, pixel } = locate(event);
      const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (isSideways) timeline.pan((event.deltaX || event.deltaY) * pixel);
      else timeline.zoom(2 ** (event.deltaY / WHEEL_PIXELS_TO_HALVE), time);
    },
    { passive: false },
  );

  const keys = {
    " ": () => timeline.toggleLoop(),
    Delete: () => timeline.dismiss(),
    Backspace: () => timeline.dismiss(),
    ArrowLeft: () => timeline.step(-1),
    ArrowRight: () => timeline.step(1),
    "+": () => timeline.zoom(1 / 2),
    "-": () => timeline.zoom(2),
    1: () => timeline.hear("before"),
    2: () => timeline.hear("after"),
    3: () => timeline.hear("removed"),
  };
  on("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation(); // ComfyUI's Delete would delete the node.
    keys[event.key]();
  });
}
