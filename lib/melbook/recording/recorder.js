// The recording widget's half in the browser. It uses widget.js and microphone.js, and asks recorder.py.

const LEAD_IN_SECONDS = 0.25; // a take starts once the click of the key has died away
const IDLE_MILLISECONDS = 60_000; // an unused microphone is released after this
const START_MILLISECONDS = 8_000; // a microphone that has sent nothing by then is opened anew
const KEYS = {
  " ": "record", r: "record", escape: "cancel", u: "undo", p: "play",
  n: "next", arrowright: "next", arrowleft: "previous",
};

const PAGE = `
  <div class="melbook-row">
    <label>Prompt <input data-part="number" type="number" min="1"></label> <span data-part="count"></span>
    <span data-part="total"></span>
  </div>
  <p data-part="prompt" dir="auto" aria-live="polite"></p>
  <div class="melbook-row">
    <button data-part="record" aria-keyshortcuts="Space R">Record</button>
    <button data-part="cancel" aria-keyshortcuts="Escape">Cancel</button>
    <button data-part="undo" aria-keyshortcuts="U">Undo</button>
    <button data-part="play" aria-keyshortcuts="P">Play</button>
    <button data-part="previous" aria-keyshortcuts="ArrowLeft">Previous</button>
    <button data-part="next" aria-keyshortcuts="ArrowRight N">Next</button>
    <meter data-part="level" aria-hidden="true" min="-60" max="0" high="-3" optimum="-20" value="-60"></meter>
    <span data-part="clock" role="timer"></span>
  </div>
  <p data-part="status" role="status"></p>
  <div data-part="warnings" role="alert"></div>
  <p class="melbook-hint">
    Click in this box to use the keys. <kbd>Space</kbd> records, stops and redoes, <kbd>Esc</kbd> cancels,
    <kbd>U</kbd> undoes, <kbd>P</kbd> plays, and <kbd>←</kbd> <kbd>→</kbd> change the prompt.
    <span data-part="device"></span>
  </p>`;

class Recorder {
  /** "idle", "waiting" for the kernel, "opening" the microphone, "recording" or "playing". */
  state = "waiting";
  /** The kernel's last description of the prompt on show. */
  view = null;

  constructor(model, root) {
    this.model = model;
    this.root = root;
    root.tabIndex = -1;
    this.parts = build(root, PAGE);
    this.kernel = new Kernel(model, (excuse) => (this.parts.status.textContent = excuse));
    if (model.get("language")) this.parts.prompt.lang = model.get("language");

    for (const action of new Set(Object.values(KEYS))) {
      this.parts[action].onclick = (event) => {
        if (event.detail) this.parts.record.focus(); // after a click of the mouse, Space should still record
        this.act(action);
      };
    }
    this.parts.number.onchange = () => this.act("jump");
    root.onkeydown = (event) => this.onKey(event);
    this.attempt(() => this.show({ action: "resume" }));
  }

  close() {
    if (this.state === "recording") this.act("record"); // the cell was run again in mid-take, so save it
    this.isClosed = true;
    this.kernel.close();
    this.stopSound?.();
    this.releaseMicrophone();
  }

  // What the reader does.

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === this.parts.number) {
      if (event.key === "Enter") this.parts.record.focus();
      return;
    }
    // On a keyboard of another alphabet, go by the key's place.
    const key = (event.key > "~" ? event.code.replace("Key", "") : event.key).toLowerCase();
    const pressesAnother = key === " " && event.target.matches("button") && event.target !== this.parts.record;
    if (!KEYS[key] || pressesAnother) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) this.act(KEYS[key]);
  }

  can(action) {
    if (this.state === "waiting") return false;
    if (!this.view) return action === "record"; // which tries to start again
    if (this.state === "opening") return action === "cancel";
    if (this.state === "recording") return action === "record" || action === "cancel";
    const { index, count, take } = this.view;
    const moves = { jump: true, previous: index > 0, next: index + 1 < count };
    return Boolean({ record: true, play: take, undo: take, ...moves }[action]);
  }

  act(action) {
    if (!this.can(action)) return;
    const was = this.state;
    const go = (index) => this.show({ action: "show", index });
    const steps = {
      record: () => (was === "recording" ? this.save() : this.record()),
      cancel: () => this.cancel(),
      undo: () => this.undo(),
      play: () => (was === "playing" ? this.describe() : this.play()),
      previous: () => go(this.view.index - 1),
      next: () => go(this.view.index + 1),
      jump: () => go(Math.round(this.parts.number.value) - 1),
    };
    this.attempt(this.view ? steps[action] : () => this.show({ action: "resume" }));
  }

  /** Runs one step at a time, and shows whatever goes wrong in it. */
  async attempt(step) {
    this.stopSound?.();
    this.stopSound = null;
    this.enter("waiting");
    try {
      await step();
    } catch (error) {
      this.enter("idle", "That did not work.", [error.message]);
    }
  }

  async show(request) {
    this.view = await this.kernel.ask(request);
    this.describe();
  }

  async play() {
    const answer = await this.kernel.ask({ action: "play", index: this.view.index });
    this.stopSound = playAnswer(answer, () => this.act("play"));
    this.enter("playing");
  }

  async undo() {
    this.view = await this.kernel.ask({ action: "undo", index: this.view.index }, { changes: true });
    this.describe("Undone. ");
  }

  cancel() {
    this.endTake();
    this.describe("Cancelled. ");
  }

  async record() {
    clearTimeout(this.timer);
    const turn = (this.turn = {});
    this.enter("opening", this.microphone ? "" : "Opening the microphone. Allow it if the browser asks.", []);
    if (!this.microphone) {
      const microphone = await Microphone.open(this.model.get("worklet"), this.model.get("max_rate"));
      if (this.isClosed || this.turn !== turn) return microphone.close(); // it was cancelled meanwhile
      this.microphone = microphone;
      const warning = this.microphone.isProcessed ? " The browser would not turn its own processing off." : "";
      this.parts.device.textContent = `Microphone: ${this.microphone.track.label}.${warning}`;
    }
    const { rate } = this.microphone;
    let frames = -LEAD_IN_SECONDS * rate;
    this.blocks = [];
    this.microphone.onBlock = (block) => {
      if (frames >= 0) this.keep(block);
      frames += block[0].length;
    };
    this.timer = setTimeout(() => {
      if (this.state !== "opening") return;
      this.releaseMicrophone();
      this.enter("idle", "That did not work.", ["The microphone sent no sound. Press Record again."]);
    }, START_MILLISECONDS);
    this.microphone.onLost = () => {
      if (this.state === "recording") this.act("record");
      else if (this.blocks) this.enter("idle", "That did not work.", [REFUSALS.NotFoundError]);
      this.releaseMicrophone();
    };
  }

  keep(block) {
    if (this.state !== "recording") this.enter("recording", "Recording.", []);
    const seconds = (this.blocks.push(block) * block[0].length) / this.microphone.rate;
    if (this.blocks.length % 16 === 0) {
      this.parts.level.value = Math.max(...this.blocks.slice(-16).map(peakDecibels));
      this.parts.clock.textContent = `${seconds.toFixed(1)} s`;
    }
    if (seconds >= this.model.get("max_seconds")) this.act("record");
  }

  endTake() {
    this.blocks = this.turn = null;
    if (this.microphone) this.microphone.onBlock = () => {};
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.releaseMicrophone(), IDLE_MILLISECONDS);
  }

  async save() {
    const samples = loudestChannel(this.blocks);
    const request = { action: "save", index: this.view.index, rate: this.microphone.rate };
    this.endTake();
    this.enter("waiting", "Saving.");
    try {
      this.view = await this.kernel.ask(request, { buffers: [samples.buffer], changes: true });
    } catch (error) {
      return this.enter("idle", "This take was not saved.", [error.message]);
    }
    if (!this.view.unusable) return this.describe();
    const earlier = this.view.take ? ", and the earlier one stays" : "";
    this.enter("idle", `This take was set aside${earlier}.`, [this.view.unusable]);
  }

  releaseMicrophone() {
    this.microphone?.close();
    this.microphone = this.blocks = null;
  }

  // What the reader sees.

  describe(news = "") {
    const { take, recorded, count } = this.view;
    const status = news + (take ? `Saved as ${take.name}, ${take.seconds.toFixed(1)} s.` : "Not recorded yet.");
    this.enter("idle", recorded === count ? `${status} Every prompt is recorded.` : status, take?.warnings ?? []);
  }

  /** Changes the state and redraws. A status or warnings that are not given stay as they are. */
  enter(state, status, warnings) {
    const { parts, view } = this;
    this.state = this.root.dataset.state = state;
    if (status) parts.status.textContent = status;
    if (warnings) {
      const lines = warnings.map((textContent) => Object.assign(document.createElement("p"), { textContent }));
      parts.warnings.replaceChildren(...lines);
    }
    // A button that is really disabled would lose the focus, and the next key would go to JupyterLab.
    for (const action of Object.values(KEYS)) parts[action].setAttribute("aria-disabled", !this.can(action));
    parts.record.textContent = state === "recording" ? "Stop" : view?.take ? "Redo" : "Record";
    parts.play.textContent = state === "playing" ? "Stop playing" : "Play";
    parts.number.readOnly = !this.can("jump");
    parts.level.value = parts.level.min;
    parts.clock.textContent = "";
    if (!view || state === "waiting") return;
    if (parts.prompt.textContent !== view.text) parts.prompt.textContent = view.text; // or it is announced again
    parts.number.max = view.count;
    parts.number.value = view.index + 1;
    parts.count.textContent = `of ${view.count}`;
    parts.total.textContent = `${view.recorded} recorded, ${view.minutes.toFixed(1)} minutes so far`;
  }
}

export default widgetOf(Recorder, "recorder", "Voice recorder");
