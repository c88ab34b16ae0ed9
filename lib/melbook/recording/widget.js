// What the recorder and the review share in the browser. widget.py puts this file before each one's own.

const KERNEL_MILLISECONDS = 5_000; // a slower answer is explained

/** Asks the kernel. Every tab hears every answer, so each request has an id. */
class Kernel {
  answers = new Map();
  onAnswer = (answer, buffers) => this.answers.get(answer.id)?.({ ...answer, buffers });

  /** `onSlow` is given a sentence to show while an answer is overdue. */
  constructor(model, onSlow) {
    Object.assign(this, { model, onSlow });
    model.on("msg:custom", this.onAnswer);
    // A widget that a busy browser took over 2 s to load is deaf for good. It can still ask for a new one.
    this.deafTimer = setTimeout(() => model.send({ action: "restart" }), 1000 * model.get("patience"));
  }

  async ask(request, { buffers = [], changes = false } = {}) {
    const id = Math.random().toString(36);
    const unsaved = changes ? "This is not saved yet. " : "";
    const excuse = `${unsaved}The kernel is busy or has stopped. If it has stopped, run the notebook again.`;
    const timer = setTimeout(() => this.onSlow(excuse), KERNEL_MILLISECONDS);
    const answer = await new Promise((resolve) => {
      this.answers.set(id, resolve);
      this.model.send({ id, ...request }, undefined, buffers);
    });
    clearTimeout(timer);
    clearTimeout(this.deafTimer);
    this.answers.delete(id);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }

  close() {
    clearTimeout(this.deafTimer);
    this.model.off("msg:custom", this.onAnswer);
  }
}

/** Plays the sound in an answer, and returns a function that stops it. `onEnded` is called only if it is not stopped. */
function playAnswer({ rate, buffers: [{ buffer: bytes, byteOffset, byteLength }] }, onEnded) {
  const samples = new Float32Array(bytes.slice(byteOffset, byteOffset + byteLength));
  const context = new AudioContext();
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.onended = onEnded;
  source.start();
  return () => {
    source.onended = null;
    context.close();
  };
}

/** Fills `root` with fixed markup, and returns its parts by name. Users' texts go in later, as text. */
function build(root, markup) {
  root.innerHTML = markup;
  // JupyterLab would act on the same keys. It matches the focused element first, so marking the box is not enough.
  for (const each of [root, ...root.querySelectorAll("button, input, textarea")]) {
    each.dataset.lmSuppressShortcuts = "true";
  }
  return Object.fromEntries([...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
}

/** What anywidget takes, for a class that is made with the model and an element, and has `close`. */
function widgetOf(Page, name, label) {
  return {
    render({ model, el }) {
      const root = el.appendChild(document.createElement("div"));
      root.className = `melbook-widget melbook-${name} tex2jax_ignore mathjax_ignore`; // "$5 and $6" is no formula
      root.setAttribute("role", "group");
      root.setAttribute("aria-label", label);
      const page = new Page(model, root);
      return () => page.close();
    },
  };
}
