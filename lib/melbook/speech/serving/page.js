const RATE = 24000; // of the API's bare samples
const LONGEST_HISTORY = 50;
const byId = (id) => document.getElementById(id);
const tell = (message) => (byId("status").textContent = message);

let context; // a browser allows sound only after a key or a click, so it is made then
let speaking; // aborting it stops both the request and the sound
let lastRequest;

async function ask(path, method = "GET", body, signal) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${localStorage.token ?? ""}` };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal });
  showLogin(response.status === 401);
  if (response.status === 401) throw new Error(localStorage.token ? "That token is wrong." : "");
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

function showLogin(needed) {
  byId("login").hidden = !needed;
  byId("form").hidden = byId("lists").hidden = needed;
  if (needed) byId("token").focus();
}

/** An event handler that puts its errors on the page. */
function handler(action) {
  return async (event) => {
    event?.preventDefault();
    try {
      await action();
    } catch (error) {
      if (error.name === "AbortError") return;
      tell(error instanceof TypeError ? "The server does not answer. Is melbook serve still running?" : error.message);
    }
  };
}

async function* serverEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    yield* events.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

/** Queue base64 samples at the time `start`, and return when they will have ended. */
function play(encoded, start, signal) {
  const samples = new Int16Array(Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0)).buffer);
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
  buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start((start = Math.max(start, context.currentTime)));
  signal.addEventListener("abort", () => source.stop());
  return start + buffer.duration;
}

async function speak(text) {
  if (!text.trim()) return tell("Type something first.");
  speaking?.abort();
  const { signal } = (speaking = new AbortController());
  if (navigator.audioSession) navigator.audioSession.type = "playback"; // or an iPhone's silent switch mutes it
  (context ??= new AudioContext()).resume();
  tell(""); // a screen reader would talk over the voice, so only problems are announced
  const request = { input: text, voice: byId("voice").value, speed: Number(byId("speed").value) };
  const streamed = { ...request, response_format: "pcm", stream_format: "sse" };
  const response = await ask("v1/audio/speech", "POST", streamed, signal);
  [lastRequest, byId("download").disabled] = [request, false];
  showHistory(text);
  let end = 0;
  for await (const event of serverEvents(response)) {
    signal.throwIfAborted();
    if (event.audio) end = play(event.audio, end, signal);
    if (event.notes) tell(event.notes.join(" "));
  }
}

async function download() {
  const response = await ask("v1/audio/speech", "POST", { ...lastRequest, response_format: "mp3" });
  const words = lastRequest.input.match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["speech"];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: `${words.join(" ").slice(0, 40)}.mp3` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Fill a list with a button that speaks each text, and one that does `action` to it. */
function showList(list, texts, label, action) {
  const button = (textContent, onclick) =>
    Object.assign(document.createElement("button"), { textContent, dir: "auto", onclick: handler(onclick) });
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren();
  for (const text of texts) {
    const other = button(label, () => action(text));
    other.setAttribute("aria-label", `${label}: ${text}`);
    list.appendChild(document.createElement("li")).append(button(text, () => speak(text)), other);
  }
  if (focused >= 0) (list.querySelectorAll("button")[focused] ?? byId("text")).focus();
}

async function showPhrases(method, phrase) {
  const { phrases } = await (await ask("phrases", method, phrase && { phrase })).json();
  showList(byId("phrases"), phrases, "Remove", async (text) => {
    await showPhrases("DELETE", text);
    byId("text").value ||= text; // so that a slip of the finger can be undone
    tell("Removed.");
  });
}

async function save(text) {
  if (!text.trim()) return tell("Type something first.");
  await showPhrases("POST", text);
  tell("Saved.");
}

function showHistory(latest) {
  const history = JSON.parse(sessionStorage.history ?? "[]");
  if (latest && !history.includes(latest)) history.unshift(latest);
  sessionStorage.history = JSON.stringify(history.slice(0, LONGEST_HISTORY));
  showList(byId("history"), history.slice(0, LONGEST_HISTORY), "Save", save);
}

async function start() {
  const { voices } = await (await ask("v1/audio/voices")).json();
  // A voice with several speakers is listed first by its own name, which is only its first speaker again.
  const distinct = voices.filter(({ id }, place) => !voices[place + 1]?.id.startsWith(`${id}:`));
  byId("voice").replaceChildren(...distinct.map(({ id, language }) => new Option(`${id} (${language})`, id)));
  for (const id of ["voice", "speed"]) {
    const choice = byId(id);
    if ([...choice.options].some(({ value }) => value === localStorage[id])) choice.value = localStorage[id];
    choice.onchange = () => (localStorage[id] = choice.value);
  }
  tell("");
  byId("text").focus();
  showHistory();
  await showPhrases();
}

byId("form").onsubmit = handler(() => {
  byId("text").select(); // typing replaces it, and Enter says it again
  return speak(byId("text").value);
});
byId("text").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) byId("form").onsubmit(event);
};
byId("login").onsubmit = handler(() => {
  localStorage.token = byId("token").value.trim().replace(/[^!-~]/g, "?"); // a header can hold no other characters
  return start();
});
byId("stop").onclick = () => speaking?.abort();
byId("save").onclick = handler(() => save(byId("text").value));
byId("download").onclick = handler(download);
document.onkeydown = (event) => {
  if (event.key === "Escape") speaking?.abort();
};
handler(start)();
