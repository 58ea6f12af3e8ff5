// Reads the files of nodes/timeline_tracks.py. Only the stretch that is shown or played is fetched.
import { api } from "../../../scripts/api.js";
import { analyser } from "./spectrum.js";

/** A view of more samples than this is drawn from the overview. */
const MOST_SAMPLES = 2 ** 19;
/** So many of the overview's rows go into one column of the spectrogram, at most. */
const MOST_ROWS = 4;
const SHORTEST_FRAME = 128;

export async function fetchFile(filename, headers) {
  const query = new URLSearchParams({ filename, subfolder: "geodesic", type: "temp" });
  const response = await api.fetchApi(`/view?${query}`, { headers });
  if (!response.ok) {
    throw new Error(
      "The timeline's files are gone, or the disk is full. Change a setting and run again.",
    );
  }
  return response;
}

export class Tracks {
  #overviews = {};

  constructor(audio) {
    this.audio = audio;
    this.names = Object.keys(audio.tracks);
  }

  /** Each channel's samples from `first` up to `last`, which must lie in the recording. */
  async samples(name, first, last) {
    if (name === "after") {
      const parts = ["before", "removed"].map((part) => this.samples(part, first, last));
      const [before, removed] = await Promise.all(parts);
      before.forEach((row, channel) => {
        const taken = removed[channel];
        for (let i = 0; i < row.length; i++) row[i] -= taken[i];
      });
      return before;
    }
    const { tracks, scales, channels } = this.audio;
    const Range = `bytes=${2 * channels * first}-${2 * channels * last - 1}`;
    const response = await fetchFile(`${tracks[name]}.pcm`, { Range });
    if (response.status !== 206) {
      response.body.cancel();
      throw new Error("The server sends no parts of files. Let its proxy pass Range requests on.");
    }
    const [steps, step] = [new Int16Array(await response.arrayBuffer()), scales[name] / 32767];
    return Array.from({ length: channels }, (_, channel) => {
      const row = new Float32Array(last - first);
      for (let i = 0; i < row.length; i++) row[i] = step * steps[i * channels + channel];
      return row;
    });
  }

  /** For each of `width` columns between two times: the extreme samples, and each band's level. */
  async columns(name, from, to, width) {
    const { rate, bands } = this.audio;
    const levels = new Uint8ClampedArray(width * bands);
    const columns = Array.from({ length: width }, (_, x) => ({
      start: rate * (from + ((to - from) * x) / width),
      stop: rate * (from + ((to - from) * (x + 1)) / width),
      low: Infinity,
      high: -Infinity,
      levels: levels.subarray(x * bands, (x + 1) * bands),
    }));
    const isWide = (to - from) * rate > MOST_SAMPLES;
    await (isWide ? this.#fromOverview(name, columns) : this.#fromSamples(name, columns));
    return columns;
  }

  async #fromOverview(name, columns) {
    const { tracks, scales, hop, bands } = this.audio;
    this.#overviews[name] ??= await (await fetchFile(`${tracks[name]}.overview`)).arrayBuffer();
    const [rows, size] = [new Uint8Array(this.#overviews[name]), 2 + bands];
    for (const column of columns) {
      const first = Math.floor(column.start / hop);
      const last = Math.min(Math.ceil(column.stop / hop), rows.length / size);
      for (let row = first; row < last; row++) {
        column.low = Math.min(column.low, (scales[name] * (rows[row * size] - 128)) / 127);
        column.high = Math.max(column.high, (scales[name] * (rows[row * size + 1] - 128)) / 127);
      }
      for (let row = first; row < last; row += Math.ceil((last - first) / MOST_ROWS)) {
        for (let band = 0; band < bands; band++) {
          column.levels[band] = Math.max(column.levels[band], rows[row * size + 2 + band]);
        }
      }
    }
  }

  async #fromSamples(name, columns) {
    const { frame, length } = this.audio;
    const [start, stop] = [columns[0].start, columns.at(-1).stop];
    const first = Math.max(0, Math.floor(start - frame));
    const channels = await this.samples(name, first, Math.min(length, Math.ceil(stop + frame)));
    // A close view takes shorter frames, which show where a click lies.
    const fitting = 2 ** Math.floor(Math.log2((stop - start) / 16));
    const analyse = analyser(Math.min(frame, Math.max(SHORTEST_FRAME, fitting)), this.audio);
    for (const column of columns) {
      const [a, b] = [column.start - first, column.stop - first];
      for (const samples of channels) {
        const ends = [between(samples, a), between(samples, b)];
        let [low, high] = [Math.min(column.low, ...ends), Math.max(column.high, ...ends)];
        for (let i = Math.ceil(a); i < b; i++) {
          if (samples[i] < low) low = samples[i];
          if (samples[i] > high) high = samples[i];
        }
        Object.assign(column, { low, high });
      }
      analyse(channels, (a + b) / 2, column.levels);
    }
  }
}

/** The value on the straight line between two samples. */
function between(samples, at) {
  const i = Math.min(Math.floor(at), samples.length - 2);
  return samples[i] + (at - i) * (samples[i + 1] - samples[i]);
}
