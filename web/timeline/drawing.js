// Draws the timeline: a ruler, a lane for each kind of damage, the waveform and the spectrogram.

export const GUTTER = 78;
export const RULER = 16;
export const LANE = 14;
const WAVE_SHARE = 0.42;
const WAVE_PIXELS = 192;
/** With more of a lane's regions in view than this, shading them would hide the audio. */
const MOST_SHADED = 60;
const [BACKGROUND, INK, WAVE] = ["#14161a", "#b9bec7", "#8fb4d9"];
const COLOURS = {
  gaps: "#ff6b6b",
  clicks: "#ffd43b",
  clipping: "#ff922b",
  hum: "#51cf66",
  hiss: "#3bc9db",
  bandwidth: "#b197fc",
  kept: "#9aa0a6",
};
const OTHER_COLOUR = "#f783ac";
const HEAT = [
  [0, 0, 4],
  [20, 14, 54],
  [100, 26, 128],
  [200, 62, 115],
  [253, 150, 104],
  [252, 253, 191],
];
const PALETTE = new Uint32Array(
  Uint8ClampedArray.from({ length: 4 * 256 }, (_, i) => {
    const at = ((i >> 2) / 256) * (HEAT.length - 1);
    const [from, to] = [0, 1].map((next) => HEAT[Math.floor(at) + next][i % 4] ?? 255);
    return from + (at % 1) * (to - from);
  }).buffer,
);

export const laneOf = (region) => (region.origin === "keep" ? "kept" : region.task);

export function clock(seconds, decimals = 3) {
  const ticks = Math.round(seconds * 10 ** decimals) / 10 ** decimals;
  const digits = decimals ? decimals + 3 : 2;
  return `${Math.floor(ticks / 60)}:${(ticks % 60).toFixed(decimals).padStart(digits, "0")}`;
}

/** The columns of `Tracks` as two pictures, which are stretched to fit until newer ones come. */
export function pictures(columns, peak) {
  const [width, bands] = [columns.length, columns[0].levels.length];
  const [wave, spectrogram] = [WAVE_PIXELS, bands].map(
    (height) => new OffscreenCanvas(width, height),
  );
  const [pen, image] = [wave.getContext("2d"), new ImageData(width, bands)];
  const pixels = new Uint32Array(image.data.buffer);
  const yOf = (value) => (WAVE_PIXELS / 2) * (1 - (0.95 * value) / peak);
  pen.fillStyle = WAVE;
  columns.forEach(({ low, high, levels }, x) => {
    pen.fillRect(x, yOf(high) - 1, 1, yOf(low) - yOf(high) + 2);
    for (let band = 0; band < bands; band++)
      pixels[(bands - 1 - band) * width + x] = PALETTE[levels[band]];
  });
  spectrogram.getContext("2d").putImageData(image, 0, 0);
  return { wave, spectrogram };
}

export function draw(pen, { width, height, view, lanes, picture, rate, selected, cursor }) {
  const xOf = (time) =>
    GUTTER + ((time - view.start) / (view.stop - view.start)) * (width - GUTTER);
  const top = RULER + LANE * lanes.size;
  const middle = Math.round(top + WAVE_SHARE * (height - top));
  const yOf = (hertz) => height - (height - middle) * Math.sqrt(Math.min(1, (2 * hertz) / rate));
  const box = ({ start, stop }) => {
    const left = Math.max(0, Math.floor(xOf(start)));
    return [left, Math.max(2, Math.min(width + 2, Math.ceil(xOf(stop))) - left)];
  };
  const fill = (colour, opacity, ...rectangle) => {
    Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(...rectangle);
    pen.globalAlpha = 1;
  };
  const write = (colour, ...text) => Object.assign(pen, { fillStyle: colour }).fillText(...text);

  Object.assign(pen, { font: "11px sans-serif", textBaseline: "middle", textAlign: "left" });
  fill(BACKGROUND, 1, 0, 0, width, height);
  if (picture) {
    const [left, right] = [xOf(picture.start), xOf(picture.stop)];
    pen.drawImage(picture.wave, left, top, right - left, middle - top);
    pen.drawImage(picture.spectrogram, left, middle, right - left, height - middle);
  }
  for (const [time, label] of ticks(view, width - GUTTER)) {
    fill(INK, 0.6, Math.round(xOf(time)), 3, 1, RULER - 3);
    write(INK, label, xOf(time) + 4, RULER / 2);
  }
  [...lanes].forEach(([name, regions], row) => {
    const [colour, y] = [COLOURS[name] ?? OTHER_COLOUR, RULER + row * LANE];
    const shown = regions.filter(({ start, stop }) => start <= view.stop && stop >= view.start);
    fill(colour, 0.07, 0, y + 1, width, LANE - 2);
    let reached = 0;
    for (const region of shown) {
      const [x, size] = box(region);
      if (x + size <= reached) continue; // Thousands of clicks come to one mark a pixel.
      reached = x + size;
      fill(colour, region.origin === "possible" ? 0.35 : 0.9, x, y + 2, size, LANE - 4);
      if (region.isEvent && shown.length <= MOST_SHADED)
        fill(colour, 0.28, x, top, size, height - top);
      if (region.low_hz) fill(colour, 0.9, x, Math.round(yOf(region.low_hz)), size, 1);
    }
  });
  if (selected) {
    const [x, size] = box(selected);
    Object.assign(pen, { strokeStyle: "#fff" }).strokeRect(
      x - 0.5,
      RULER + 0.5,
      size + 1,
      height - RULER - 1,
    );
  }
  if (cursor !== undefined) fill("#fff", 0.9, Math.round(xOf(cursor)), 0, 1, height);

  fill(BACKGROUND, 1, 0, 0, GUTTER, height);
  [...lanes].forEach(([name, regions], row) => {
    const label = regions[0].isEvent ? `${name} ${regions.length}` : name;
    write(COLOURS[name] ?? OTHER_COLOUR, label, 4, RULER + (row + 0.5) * LANE, GUTTER - 8);
  });
  pen.textAlign = "right";
  for (const kilohertz of [1, 4, 8, 16, 40].filter((k) => 2100 * k < rate)) {
    write(INK, `${kilohertz} kHz`, GUTTER - 4, yOf(1000 * kilohertz));
  }
}

/** Round times, with their labels, some 80 pixels apart or more. */
function* ticks({ start, stop }, pixels) {
  const least = (80 * (stop - start)) / pixels;
  const unit = least > 30 ? 60 : 10 ** Math.floor(Math.log10(Math.min(least, 1)));
  const step = unit * ([1, 2, 5, 10, 30].find((count) => count * unit >= least) ?? 60);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  for (let n = Math.ceil(start / step); n * step < stop; n++)
    yield [n * step, clock(n * step, decimals)];
}
