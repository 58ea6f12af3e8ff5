// The levels of one frame of audio, as nodes/timeline_tracks.py works them out for the overview.

/** Returns a function that writes the band levels around sample `middle` into `row`, as bytes. */
export function analyser(size, { bands, range_db }) {
  const table = (value) => Float32Array.from({ length: size }, (_, i) => value(i));
  const cos = table((i) => Math.cos((2 * Math.PI * i) / size));
  const sin = table((i) => -Math.sin((2 * Math.PI * i) / size));
  const [real, imaginary] = [table(() => 0), table(() => 0)];
  const reversed = new Uint16Array(size);
  for (let i = 1; i < size; i++) reversed[i] = (reversed[i >> 1] >> 1) | (i & 1 ? size >> 1 : 0);
  const edges = Uint16Array.from({ length: bands + 1 }, (_, i) => (size / 2) * (i / bands) ** 2);
  const hann = table((i) => ((1 - cos[i]) * 2) / size);

  function transform() {
    for (let half = 1; half < size; half *= 2) {
      const stride = size / (2 * half);
      for (let start = 0; start < size; start += 2 * half) {
        for (let k = 0, a = start, b = start + half; a < start + half; k += stride, a++, b++) {
          const x = real[b] * cos[k] - imaginary[b] * sin[k];
          const y = real[b] * sin[k] + imaginary[b] * cos[k];
          real[b] = real[a] - x;
          imaginary[b] = imaginary[a] - y;
          real[a] += x;
          imaginary[a] += y;
        }
      }
    }
  }

  return (channels, middle, row) => {
    real.fill(0);
    imaginary.fill(0);
    const first = Math.round(middle - size / 2);
    for (const samples of channels) {
      const last = Math.min(size, samples.length - first);
      for (let i = Math.max(0, -first); i < last; i++) {
        real[reversed[i]] += (samples[first + i] * hann[i]) / channels.length;
      }
    }
    transform();
    for (let band = 0; band < bands; band++) {
      const end = Math.max(edges[band] + 1, edges[band + 1]);
      let power = 0;
      for (let bin = edges[band]; bin < end; bin++) {
        power = Math.max(power, real[bin] * real[bin] + imaginary[bin] * imaginary[bin]);
      }
      row[band] = 255 * (1 + (10 * Math.log10(power)) / range_db);
    }
  };
}
