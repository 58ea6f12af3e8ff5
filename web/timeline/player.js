// Loops a stretch. All tracks play in step, and switching only changes which one is heard.

const FADE_SECONDS = 0.005;

/** The one that is playing. Starting another stops it. */
let current;

export class Player {
  #context;
  #gains = {};
  #began;

  get isPlaying() {
    return current === this;
  }

  /** The time in the recording that is being heard, or undefined. */
  get position() {
    if (!this.isPlaying || this.#began === undefined) return undefined;
    const { start, stop } = this.span;
    return start + ((this.#context.currentTime - this.#began) % (stop - start));
  }

  async play(tracks, span) {
    current?.stop();
    current = this;
    const context = (this.#context = new AudioContext());
    const { rate, length } = tracks.audio;
    const [first, last] = [span.start, span.stop].map((t) =>
      Math.min(length, Math.round(t * rate)),
    );
    const samples = await Promise.all(
      tracks.names.map((name) => tracks.samples(name, first, last)),
    );
    if (context !== this.#context) return;
    [this.span, this.#began] = [span, context.currentTime];
    const sources = tracks.names.map((name, index) => {
      const source = new AudioBufferSourceNode(context, {
        buffer: faded(samples[index], rate),
        loop: true,
      });
      this.#gains[name] = new GainNode(context, { gain: Number(name === this.heard) });
      source.connect(this.#gains[name]).connect(context.destination);
      return source;
    });
    // A time just ahead, so that none of them starts late.
    for (const source of sources) source.start(context.currentTime + 4 * FADE_SECONDS);
  }

  hear(name) {
    this.heard = name;
    for (const [own, { gain }] of Object.entries(this.#gains)) {
      gain.setTargetAtTime(Number(own === name), this.#context.currentTime, FADE_SECONDS);
    }
  }

  stop() {
    if (!this.isPlaying) return;
    this.#context.close();
    current = this.#context = this.#began = undefined;
    this.#gains = {};
  }
}

/** Without the fades, the loop's seam would itself click. */
function faded(channels, sampleRate) {
  const { length } = channels[0];
  const buffer = new AudioBuffer({ length, sampleRate, numberOfChannels: channels.length });
  const fade = Math.min(Math.round(FADE_SECONDS * sampleRate), length >> 1);
  channels.forEach((samples, channel) => {
    for (let i = 0; i < fade; i++) {
      samples[i] *= i / fade;
      samples[length - 1 - i] *= i / fade;
    }
    buffer.copyToChannel(samples, channel);
  });
  return buffer;
}
