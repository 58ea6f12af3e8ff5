// The timeline's state and its buttons. It knows of its node only through a `host`.
import { GUTTER, clock, draw, laneOf, pictures } from "./drawing.js";
import { element } from "./element.js";
import { listen } from "./gestures.js";
import { Player } from "./player.js";
import { Regions } from "./regions.js";
import { Tracks, fetchFile } from "./tracks.js";

const SHORTEST_VIEW_SECONDS = 0.002;
const CONTEXT_SECONDS = 0.75;
const LONGEST_LOOP_SECONDS = 30;
const TRACKS = { before: "Before", after: "After", removed: "Removed" };
const ORIGINS = {
  found: "found",
  possible: "may be meant, and is left alone",
  typed: "typed",
  keep: "kept as it is",
};

export class Timeline {
  player = new Player();
  track = "before";
  #text;

  /** `host` has `read()` for the text of `times`, or undefined, `write(text)` and `run()`. */
  constructor(host) {
    this.host = host;
    const button = (textContent, title, act) =>
      element("button", { textContent, title, onclick: () => this.#press(act) });
    const track = ([name, label], i) => [
      name,
      button(label, `Show and hear this (${i + 1})`, () => this.hear(name)),
    ];
    this.buttons = {
      previous: button("◀", "Previous region (Left)", () => this.step(-1)),
      next: button("▶", "Next region (Right)", () => this.step(1)),
      loop: button("Loop", "Loop the region, or play on from the cursor (Space)", () =>
        this.toggleLoop(),
      ),
      ...Object.fromEntries(Object.entries(TRACKS).map(track)),
      dismiss: button("Dismiss", "Take the selected region off the list (Delete)", () =>
        this.dismiss(),
      ),
      out: button("−", "Zoom out (-)", () => this.zoom(2)),
      in: button("+", "Zoom in (+)", () => this.zoom(1 / 2)),
      all: button("All", "Show the whole recording", () => this.zoom(Infinity)),
      update: button("Update", "Run this node alone, with what it needs", () => host.run()),
    };
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: "Waveform and spectrogram" });
    this.status = element("div", { className: "geodesic-status", role: "status" });
    this.element = element("div", { className: "geodesic-timeline" }, [
      element("div", { className: "geodesic-buttons" }, Object.values(this.buttons)),
      element("div", { className: "geodesic-picture" }, [this.canvas]),
      this.status,
    ]);
    listen(this.canvas, this);
    new ResizeObserver(() => this.#moved()).observe(this.canvas);
    this.#changed();
  }

  get span() {
    return this.view.stop - this.view.start;
  }

  get isEditable() {
    return this.host.read() !== undefined;
  }

  /** Show the run that a file of nodes/timeline.py describes. The same audio keeps its view. */
  async open(file) {
    this.file = file;
    this.player.stop();
    const run =
      file &&
      (await fetchFile(file).then(
        (r) => r.json(),
        (error) => this.#fail(error),
      ));
    if (file !== this.file) return;
    const [earlier, selected] = [this.run?.audio.tracks.before, this.selected];
    this.run = run;
    if (!run) return this.#changed();
    if (run.audio.tracks.before !== earlier) {
      this.view = { start: 0, stop: run.seconds };
      this.picture = this.cursor = undefined;
    }
    [this.tracks, this.regions] = [new Tracks(run.audio), new Regions(run)];
    this.#text = this.error = undefined;
    this.follow(run.audio.tracks.before === earlier ? selected : undefined);
    this.hear(this.tracks.names.includes(this.track) ? this.track : "before");
  }

  /** Take up the text of `times` if it has changed, and select the region that lies at `span`. */
  follow(span) {
    const text = this.host.read() ?? this.run?.times;
    if (!this.run || text === this.#text) return;
    this.#text = text;
    this.shown = this.regions
      .under(text)
      .map((region) => ({ ...region, isEvent: this.regions.isEvent(region) }));
    this.lanes = new Map([...new Set(this.shown.map(laneOf))].sort().map((name) => [name, []]));
    for (const region of this.shown) this.lanes.get(laneOf(region)).push(region);
    const isThere = ({ start, stop }) =>
      Math.abs(start - span.start) + Math.abs(stop - span.stop) < 1e-5;
    this.select(span ? this.shown.findLast(isThere) : undefined, span?.start ?? this.cursor);
  }

  edit(change, span) {
    if (!this.isEditable) return;
    this.host.write(change(this.regions, this.host.read()));
    this.follow(span);
  }

  dismiss() {
    const region = this.selected;
    if (!region?.origin || !this.regions.canDismiss(region)) return;
    this.edit((regions, text) => regions.dismiss(text, region), region);
  }

  select(region, cursor = region?.start) {
    [this.selected, this.cursor] = [region, cursor];
    this.#changed();
  }

  /** Go to the next region or the one before, and loop it if another is looping. */
  step(direction) {
    const from = this.cursor ?? -direction * Infinity;
    const isFurther = ({ origin, isEvent, start }) =>
      isEvent && origin !== "keep" && direction * (start - from) > 0;
    const region = direction > 0 ? this.shown.find(isFurther) : this.shown.findLast(isFurther);
    if (!region) return;
    this.select(region);
    this.frame(region);
    if (this.player.isPlaying) this.#loop();
  }

  frame({ start, stop }) {
    const margin = Math.max(2 * (stop - start), 0.02);
    this.#look(start - margin, stop - start + 2 * margin);
  }

  zoom(factor, about) {
    const { start, stop } = this.view;
    const middle = this.selected ? (this.selected.start + this.selected.stop) / 2 : this.cursor;
    about ??= middle > start && middle < stop ? middle : (start + stop) / 2;
    const span = Math.min(this.run.seconds, Math.max(SHORTEST_VIEW_SECONDS, factor * this.span));
    this.#look(about - ((about - start) * span) / this.span, span);
  }

  pan(seconds) {
    this.#look(this.view.start + seconds, this.span);
  }

  hear(name) {
    if (!this.tracks.names.includes(name)) return;
    this.player.hear((this.track = name));
    this.#moved();
  }

  toggleLoop() {
    if (this.player.isPlaying) this.player.stop();
    else this.#loop();
    this.#changed();
  }

  async #loop() {
    const { selected: region, view } = this;
    const isBrief = region && region.isEvent !== false;
    const from = this.cursor > view.start && this.cursor < view.stop ? this.cursor : view.start;
    const start = Math.max(
      0,
      isBrief ? region.start - CONTEXT_SECONDS : Math.min(from, view.stop - CONTEXT_SECONDS),
    );
    const end = (isBrief ? region : view).stop + CONTEXT_SECONDS;
    const stop = Math.min(end, start + LONGEST_LOOP_SECONDS, this.run.seconds);
    await this.player.play(this.tracks, { start, stop }).catch((error) => this.#fail(error));
    this.#changed();
  }

  #look(from, wanted) {
    const span = Math.min(wanted, this.run.seconds);
    const start = Math.max(0, Math.min(from, this.run.seconds - span));
    this.view = { start, stop: start + span };
    this.#moved();
  }

  async #press(act) {
    this.canvas.focus({ preventScroll: true });
    this.error = undefined;
    await Promise.resolve(act()).catch((error) => this.#fail(error));
    this.#changed();
  }

  #fail(error) {
    this.player.stop();
    this.error = error.message;
    this.#changed();
  }

  /** Work out new pictures. One is made at a time, and always for the latest view. */
  async #moved() {
    this.#changed();
    this.isStale = true;
    if (this.isBusy) return;
    this.isBusy = true;
    while (this.isStale && this.run && this.canvas.clientWidth > GUTTER) {
      this.isStale = false;
      const { view, tracks, track } = this;
      try {
        const columns = await tracks.columns(
          track,
          view.start,
          view.stop,
          this.canvas.clientWidth - GUTTER,
        );
        const { before, after = 0 } = tracks.audio.scales;
        this.picture = { ...view, ...pictures(columns, Math.max(before, after)) };
        this.#changed();
      } catch (error) {
        this.#fail(error);
      }
    }
    this.isBusy = false;
  }

  #changed() {
    this.frameRequest ??= requestAnimationFrame(() => {
      this.frameRequest = undefined;
      this.#paint();
      this.#label();
      if (this.player.isPlaying) this.#changed();
    });
  }

  #paint() {
    const { canvas, run, view, lanes, picture, selected } = this;
    const [width, height, density] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
    Object.assign(canvas, { width: width * density, height: height * density });
    if (!run || width <= GUTTER) return;
    const pen = canvas.getContext("2d");
    pen.scale(density, density);
    const cursor = this.player.position ?? (selected ? undefined : this.cursor);
    draw(pen, { width, height, view, lanes, picture, selected, cursor, rate: run.audio.rate });
  }

  #label() {
    const { buttons, run, selected } = this;
    for (const [name, button] of Object.entries(buttons))
      button.disabled = !run && name !== "update";
    for (const name in TRACKS) {
      buttons[name].hidden = !(run?.audio.tracks.after ?? false);
      buttons[name].ariaPressed = name === this.track;
    }
    buttons.dismiss.disabled = !(
      run &&
      selected?.origin &&
      this.isEditable &&
      this.regions.canDismiss(selected)
    );
    const texts = [
      [buttons.dismiss, selected?.origin === "keep" ? "Unkeep" : "Dismiss"],
      [buttons.loop, this.player.isPlaying ? "Stop" : "Loop"],
      [this.status, this.error ?? this.#sentence()],
    ];
    for (const [owner, text] of texts) if (owner.textContent !== text) owner.textContent = text;
  }

  #sentence() {
    const { run, selected } = this;
    if (!run) return "Run the workflow, or press Update, to see the recording and its damage.";
    const due = this.#text === run.times ? "" : " Press Update to apply the changes.";
    if (selected) {
      const { task, origin, start, stop } = selected;
      const kind = origin ? `: ${task || "gaps and clicks"}, ${ORIGINS[origin]}` : "";
      const advice =
        origin && !this.regions.canDismiss(selected) ? " Edit its line in times." : due;
      return `${clock(start)} - ${clock(stop)}${kind}.${advice}`;
    }
    if (!this.isEditable) return "Regions can be edited where the node has an unwired times box.";
    return (
      due.trim() ||
      "Click a mark to select it. Drag to add a gap, or Shift-drag to keep a stretch as it is."
    );
  }
}
