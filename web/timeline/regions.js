// The regions on the timeline, and the edits to the text of `times` that change them.
//
// The text is the only state. A region is `{ task, start, stop, origin }` with times in seconds,
// and its origin is "found", "possible" (found, and left alone), "typed" or "keep". One that a line
// of its own stands for has that `line`'s number. Python reads many more spellings than the plain
// ranges that are read here: those show once the node has run, and are edited as text.

const TIME = String.raw`(?:\d+:){0,2}\d+(?:\.\d+)?`;
const PLAIN = new RegExp(
  String.raw`^\s*(?<keep>keep +)?(?<start>${TIME})(?<dash> *- *|\t)(?<stop>${TIME})` +
    String.raw`(?<rest>\s+(?!(?:ms|msec|milliseconds?|found|possible)\b)[^\s;][^;]*)?\s*$`,
  "i",
);
const KEEP_ALL = /^\s*keep +(?<task>[a-z]+)\s*(?:#.*)?$/i;
const FOUND = /^\s*found(?: glitches)?\s*(?:#.*)?$/im;
const ROUNDING_SECONDS = 1e-5;

const seconds = (time) => time.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
const range = ({ start, stop }, dash = "-") =>
  [start, stop].map((time) => Number(time.toFixed(6))).join(dash);
const overlap = (a, b) =>
  Math.min(a.stop, b.stop) - Math.max(a.start, b.start) > ROUNDING_SECONDS / 5;
const within = (a, b) => b.start - a.start < ROUNDING_SECONDS && a.stop - b.stop < ROUNDING_SECONDS;
const byStart = (a, b) => a.start - b.start;
const append = (text, ...lines) => [text.trimEnd(), ...lines].filter(Boolean).join("\n");

function linesOf(text, length) {
  return text.split("\n").flatMap((words, line) => {
    const all = KEEP_ALL.exec(words)?.groups;
    if (all) return { task: all.task.toLowerCase(), start: 0, stop: length, origin: "keep", line };
    const { keep, start, dash, stop, rest = "" } = PLAIN.exec(words)?.groups ?? {};
    if (!start || /^[^#]*, \d/.test(rest)) return [];
    const task = keep ? rest.split("#")[0].trim().toLowerCase() : "gaps";
    const origin = keep ? "keep" : "typed";
    return { task, start: seconds(start), stop: seconds(stop), origin, line, dash, rest };
  });
}

/** Returns a test of whether any of `others` stands in `relation` to a region, which overlaps it. */
function anyOf(others, relation) {
  const sorted = [...others].sort(byStart);
  let furthest = -Infinity;
  const reach = sorted.map(({ stop }) => (furthest = Math.max(furthest, stop)));
  return (region) => {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (reach[middle] < region.start) low = middle + 1;
      else high = middle;
    }
    for (let i = low; sorted[i]?.start <= region.stop; i++)
      if (relation(region, sorted[i])) return true;
    return false;
  };
}

/** A click in both channels is found twice, and is shown once. */
function joined(regions) {
  const result = [];
  for (const region of regions) {
    const last = result.at(-1);
    if (last && region.start <= last.stop) last.stop = Math.max(last.stop, region.stop);
    else result.push({ ...region });
  }
  return result;
}

export class Regions {
  /** `run` is what nodes/timeline.py wrote. */
  constructor(run) {
    this.run = run;
    const typed = run.typed.map(([start, stop]) => ({
      task: "gaps",
      start,
      stop,
      origin: "typed",
    }));
    const isPlain = anyOf(
      linesOf(run.times, run.seconds).filter((x) => x.origin === "typed"),
      within,
    );
    const isTyped = anyOf(typed, within);
    const found = run.findings.flatMap(({ task, regions, repaired_by_default }) =>
      (task === "gaps" ? regions : joined(regions))
        .map((region) => ({ ...region, task, origin: repaired_by_default ? "found" : "possible" }))
        .filter((region) => task !== "gaps" || !isTyped(region)),
    );
    this.fixed = [...found, ...typed.filter((region) => !isPlain(region))];
  }

  /** All the regions that `text` leaves, in order of time. */
  under(text) {
    const lines = linesOf(text, this.run.seconds);
    const isKept = {};
    for (const { task } of this.run.findings) {
      const names = this.isEvent({ task }) ? [task, ""] : [task];
      isKept[task] = anyOf(
        lines.filter((x) => x.origin === "keep" && names.includes(x.task)),
        overlap,
      );
    }
    const left = this.fixed.filter((x) => x.origin === "typed" || !isKept[x.task](x));
    return [...left, ...lines].sort(byStart);
  }

  /** Whether it is a place of its own, and no condition of a long stretch as hum is. */
  isEvent({ task }) {
    return !task || this.run.events.includes(task);
  }

  canDismiss(region) {
    return region.origin !== "typed" || "line" in region;
  }

  canResize(region) {
    return (
      "rest" in region || (this.isEvent(region) && ["found", "possible"].includes(region.origin))
    );
  }

  #hasTyped(text) {
    return this.under(text).some(({ origin }) => origin === "typed");
  }

  #isInstead(text) {
    return this.run.typed_is_instead && !FOUND.test(text);
  }

  add(text, span, words = "") {
    const wouldHideFound = this.#isInstead(text) && !this.#hasTyped(text);
    return append(text, wouldHideFound && "found", `${range(span)}${words}`);
  }

  keep(text, span, task = "") {
    return append(text, `keep ${range(span)} ${task}`.trimEnd());
  }

  /** A line is deleted, which for a `keep` line brings back what it hid. */
  dismiss(text, region) {
    if (!("line" in region)) {
      const isAll = within({ start: 0, stop: this.run.seconds }, region);
      return isAll ? append(text, `keep ${region.task}`) : this.keep(text, region, region.task);
    }
    const lines = text.split("\n");
    const hasBand = lines[region.line + 1]?.startsWith("\\"); // Audacity puts it on the next line.
    lines.splice(region.line, hasBand ? 2 : 1);
    const rest = lines.join("\n");
    // With no range left, the node would look for dropouts, which the ranges stood in for.
    const isLast = region.origin === "typed" && !this.#hasTyped(rest);
    return isLast && this.#isInstead(rest) ? append(rest, "keep gaps") : rest;
  }

  /** What was found gives way to a typed gap in the same channels. */
  resize(text, region, span) {
    if (!("line" in region)) {
      const isPartial = region.channels.length < this.run.channels && region.task === "gaps";
      const words = isPartial ? ` channels ${region.channels.join("+")}` : "";
      return this.add(this.dismiss(text, region), span, words);
    }
    const words = `${region.origin === "keep" ? "keep " : ""}${range(span, region.dash)}${region.rest}`;
    return text
      .split("\n")
      .map((old, line) => (line === region.line ? words : old))
      .join("\n");
  }
}
