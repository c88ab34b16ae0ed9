// The review's half in the browser. It uses recording/widget.js, and asks review.py for everything stored.

const TYPING_MILLISECONDS = 700; // a text is saved after a pause of this length

const PAGE = `
  <p data-part="status" role="status"></p>
  <div data-part="clips"></div>
  <p class="melbook-hint">
    Each choice is saved at once, and holds for every later run. To correct a text, type in it. When you have finished,
    choose Run All Cells again.
  </p>`;
const CLIP = `
  <p><b data-part="name"></b> <span data-part="why"></span></p>
  <textarea data-part="text" dir="auto" rows="2" aria-label="What is said"></textarea>
  <div class="melbook-row">
    <button data-part="play">Play</button>
    <button data-part="keep">Keep</button>
    <button data-part="drop">Drop</button>
    <button data-part="undo">Undo</button>
    <span data-part="state" role="status"></span>
  </div>`;

class Review {
  constructor(model, root) {
    this.language = model.get("language");
    this.parts = build(root, PAGE);
    this.kernel = new Kernel(model, (excuse) => (this.parts.status.textContent = excuse));
    this.kernel.ask({ action: "list" }).then(
      ({ clips }) => {
        this.clips = clips;
        this.parts.clips.replaceChildren(...clips.map((clip, index) => this.row(clip, index)));
        this.count();
      },
      (error) => (this.parts.status.textContent = error.message),
    );
  }

  close() {
    this.saveTyping?.();
    this.stop();
    this.kernel.close();
  }

  count() {
    const decided = this.clips.filter((clip) => clip.keep !== null).length;
    this.parts.status.textContent = `Clips worth a listen: ${this.clips.length}. Decided: ${decided}.`;
  }

  stop() {
    this.playing?.stop();
    if (this.playing) this.playing.button.textContent = "Play";
    this.playing = null;
  }

  async play(index, button) {
    const wasPlaying = this.playing?.button === button;
    this.stop();
    if (wasPlaying) return;
    const answer = await this.kernel.ask({ action: "play", index });
    this.stop();
    this.playing = { button, stop: playAnswer(answer, () => this.stop()) };
    button.textContent = "Stop";
  }

  row(clip, index) {
    const root = document.createElement("div");
    const parts = build(root, CLIP);
    root.setAttribute("role", "group");
    root.setAttribute("aria-label", clip.name);
    parts.name.textContent = clip.name;
    parts.why.textContent = clip.why;
    parts.text.value = clip.text;
    if (this.language) parts.text.lang = this.language;

    const draw = () => {
      parts.keep.setAttribute("aria-pressed", clip.keep === true);
      parts.drop.setAttribute("aria-pressed", clip.keep === false);
      parts.undo.setAttribute("aria-disabled", clip.keep === null);
      parts.state.textContent = clip.keep === null ? clip.fate : clip.keep ? "Saved: kept." : "Saved: dropped.";
    };
    const attempt = (work) =>
      work.then(
        () => this.count(),
        (error) => (parts.state.textContent = error.message),
      );
    let typing;
    const save = async (keep) => {
      clearTimeout(typing);
      this.saveTyping = null;
      parts.state.textContent = "Saving.";
      const request = { action: "save", index, keep, text: parts.text.value };
      Object.assign(clip, await this.kernel.ask(request, { changes: true }));
      if (keep === null) parts.text.value = clip.text;
      draw();
    };
    parts.play.onclick = () => attempt(this.play(index, parts.play));
    parts.keep.onclick = () => attempt(save(true));
    parts.drop.onclick = () => attempt(save(false));
    parts.undo.onclick = () => attempt(save(null));
    parts.text.oninput = () => {
      clearTimeout(typing);
      this.saveTyping = () => attempt(save(true));
      typing = setTimeout(this.saveTyping, TYPING_MILLISECONDS);
    };
    parts.text.onblur = () => this.saveTyping?.();
    draw();
    return root;
  }
}

export default widgetOf(Review, "review", "Review of doubtful clips");
