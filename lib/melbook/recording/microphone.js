// The browser's microphone, for recorder.js.

// These suit a call, but they change the voice from moment to moment, and a model would learn that.
const PROCESSING = ["echoCancellation", "noiseSuppression", "autoGainControl", "voiceIsolation"];

const REFUSALS = {
  NotAllowedError:
    "The microphone was refused. Allow it for this page, with the icon beside the address, and press Record again. " +
    "Your system's privacy settings may also have to allow it for this browser.",
  NotFoundError: "No microphone was found. Plug one in, and press Record again.",
  NotReadableError: "The microphone cannot be opened. Close any program that is using it, and press Record again.",
};

class Microphone {
  /** Is given each block of samples, as one array for each channel. */
  onBlock = () => {};
  /** Is called if the microphone is unplugged, or its permission is withdrawn. */
  onLost = () => {};

  /** Throws an error whose message tells the reader what to do. */
  static async open(workletSource, maxRate) {
    if (!navigator.mediaDevices) {
      throw new Error("Browsers allow a microphone only on localhost or over HTTPS. Open JupyterLab that way.");
    }
    const microphone = new Microphone();
    try {
      await microphone.connect(workletSource, maxRate);
    } catch (error) {
      microphone.close();
      throw new Error(REFUSALS[error.name] ?? `The microphone cannot be opened: ${error.message}`);
    }
    return microphone;
  }

  async connect(workletSource, maxRate) {
    const audio = Object.fromEntries(PROCESSING.map((name) => [name, false]));
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    [this.track] = stream.getAudioTracks();
    this.track.onended = () => this.onLost();
    const settings = this.track.getSettings();
    this.isProcessed = PROCESSING.some((name) => settings[name]);

    // At the microphone's own rate nothing is resampled. Not every browser tells that rate.
    this.context = new AudioContext({ sampleRate: settings.sampleRate, latencyHint: "playback" });
    if (this.context.sampleRate > maxRate) {
      this.context.close();
      this.context = new AudioContext({ sampleRate: maxRate, latencyHint: "playback" });
    }
    this.rate = this.context.sampleRate;

    const url = URL.createObjectURL(new Blob([workletSource], { type: "text/javascript" }));
    await this.context.audioWorklet.addModule(url).finally(() => URL.revokeObjectURL(url));
    const capture = new AudioWorkletNode(this.context, "capture");
    capture.port.onmessage = ({ data }) => data.forEach((block) => this.onBlock(block));
    this.source = this.context.createMediaStreamSource(stream);
    this.source.connect(capture).connect(this.context.destination); // its output is silent, and keeps it running
  }

  close() {
    this.onBlock = () => {};
    this.track?.stop();
    this.context?.close();
  }
}

/** The loudest channel of some blocks, as one array. A mix would hide clipping, and add an empty input's hiss. */
function loudestChannel(blocks) {
  const channels = blocks[0].map((_, channel) => {
    const samples = new Float32Array(blocks.length * blocks[0][0].length);
    blocks.forEach((block, place) => samples.set(block[channel] ?? block[0], place * block[0].length));
    return samples;
  });
  const energies = channels.map((samples) => samples.reduce((sum, sample) => sum + sample * sample, 0));
  return channels[energies.indexOf(Math.max(...energies))];
}

function peakDecibels(block) {
  const peak = Math.max(...block.map((samples) => Math.max(...samples.map(Math.abs))));
  return 20 * Math.log10(Math.max(peak, 1e-5));
}
