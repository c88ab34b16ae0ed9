const $ = (id) => document.getElementById(id);
const test = JSON.parse($("test").textContent);

const QUALITY = {
  asked: "How good does this speech sound?",
  players: [["Play", "p"]],
  choices: [["Bad", 1], ["Poor", 2], ["Fair", 3], ["Good", 4], ["Excellent", 5]],
};
const PARTS = {
  practice: {
    ...QUALITY,
    title: "Practice",
    help: "Three sounds show you the range of what is to come. These answers do not count.",
  },
  mos: {
    ...QUALITY,
    title: "Quality",
    help: "Rate each sound as a whole: how natural, clear and clean it is. The sentences will repeat.",
  },
  ab: {
    title: "Comparison",
    help: "You will hear the same sentence twice. Choose the one that sounds better as a whole.",
    asked: "Which sounds better?",
    players: [["Play A", "a"], ["Play B", "b"]],
    choices: [["A is better", -1], ["Neither", 0], ["B is better", 1]],
  },
  likeness: {
    title: "Likeness",
    help: "You will hear a speaker, and then another sound. Say whether it is the same person, " +
      "however good or bad its quality.",
    asked: "Is this sound the same person as the speaker?",
    players: [["Speaker", "s"], ["Sound", "p"]],
    choices: [["Surely not", 1], ["Probably not", 2], ["Cannot tell", 3], ["Probably", 4], ["Surely", 5]],
  },
};

const random = () => crypto.getRandomValues(new Uint32Array(1))[0];

function newListener() {
  const steps = test.questions.map(({ part }, question) => (
    { question, part, lot: random(), swapped: part === "ab" && random() % 2 === 1 }));
  steps.sort((a, b) => test.parts.indexOf(a.part) - test.parts.indexOf(b.part) || a.lot - b.lot);
  return { listener: `L${random().toString(36)}${random().toString(36)}`, steps, at: -1, scripted: false };
}

// A browser may refuse to store anything, and the test must go on without.
function stored(use) {
  try {
    return use(localStorage, `melbook-${test.name}`);
  } catch {
    $("forgetful").hidden = false;
  }
}

const recall = () => stored((storage, name) => JSON.parse(storage.getItem(name)));
const keep = () => stored((storage, name) => storage.setItem(name, JSON.stringify(state)));
let state = recall() ?? newListener();
const step = () => state.steps[state.at];
const say = (words) => { $("status").textContent = words; };

// One element plays everything, since a phone lets only an element that was once tapped start by itself.
const audio = new Audio();
const heard = new Set();
let sounds = [], playing = null;

function play(sound) {
  playing = sound;
  audio.src = `data:audio/flac;base64,${sound}`;
  audio.play().catch((error) => {
    if (error.name === "AbortError") return; // another sound took its place
    playing = null;
    refresh();
    say(error.name === "NotAllowedError" ? "Press a button to play." : "This browser cannot play it. Try another.");
  });
  refresh();
}

const unheard = () => step()?.answer === undefined ? sounds.find((sound) => !heard.has(sound)) : undefined;

audio.onended = () => {
  heard.add(playing);
  playing = null;
  if (unheard()) play(unheard());
  else refresh();
};

function refresh() {
  if ($("question").hidden) return;
  [...$("players").children].forEach((button, at) => button.classList.toggle("playing", sounds[at] === playing));
  $("choices").disabled = Boolean(unheard());
  $("next").disabled = step().answer === undefined;
  say(unheard() ? "Listen to the end, and then answer." : $("next").disabled ? "Choose an answer." : "");
}

function show(screen, focus) {
  audio.pause();
  heard.clear();
  [sounds, playing] = [[], null];
  for (const each of ["loading", "welcome", "pause", "question", "end"]) $(each).hidden = each !== screen;
  say("");
  (focus ? $(focus) : $(screen).querySelector("h1")).focus();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function ask() {
  const now = step(), part = PARTS[now.part], question = test.questions[now.question];
  const side = now.swapped ? -1 : 1; // an answer is stored as if the sounds had come in the page's order
  show("question");
  sounds = now.swapped ? [...question.sounds].reverse() : question.sounds;
  if (now.part === "likeness") sounds = [test.samples[question.sample], ...sounds];
  $("place").textContent = `${part.title} · question ${state.at + 1} of ${state.steps.length}`;
  Object.assign($("progress"), { max: state.steps.length, value: state.at });
  $("asked").textContent = part.asked;
  const key = (name) => element("kbd", { ariaHidden: "true" }, name);
  $("players").replaceChildren(...part.players.map(([words, letter], at) => element(
    "button", { type: "button", ariaKeyShortcuts: letter, onclick: () => play(sounds[at]) },
    `▶\ufe0e ${words} `, key(letter.toUpperCase()))));
  $("choices").replaceChildren(...part.choices.map(([words, value], at) => {
    const onchange = () => {
      now.answer = side * value;
      state.answered = new Date().toISOString();
      state.scripted ||= navigator.webdriver === true; // a program is driving this browser
      keep();
      refresh();
    };
    const choice = { type: "radio", name: "choice", checked: now.answer === side * value, onchange };
    return element("label", {}, element("input", { ...choice, ariaKeyShortcuts: at + 1 }), words, key(at + 1));
  }));
  $("back").disabled = state.steps[state.at - 1]?.part !== now.part; // later parts reveal who the speaker is
  if (unheard()) play(unheard());
  else refresh();
}

function answersFile() {
  const { listener, scripted, answered } = state;
  const answers = state.steps.map(({ question, answer }) => ({ question, answer }));
  return JSON.stringify({ format_version: 1, test: test.name, listener, scripted, answered, answers }, null, 1);
}

function introduce() {
  if (state.at < 0) return show("welcome");
  if (!step()) {
    $("text").value = answersFile().replace(/\n */g, " ");
    return show("end", "save");
  }
  $("part-title").textContent = PARTS[step().part].title;
  $("part-help").textContent = PARTS[step().part].help;
  show("pause");
  if (state.steps[state.at - 1]?.part === step().part) say(`You go on from question ${state.at + 1}.`);
}

function move(by) {
  const before = step()?.part;
  state.at += by;
  keep();
  if (step()?.part === before) ask();
  else introduce();
}

$("minutes").textContent = test.minutes > 1 ? `${Math.ceil(test.minutes)} minutes` : "a minute";
$("sample").onclick = () => play(test.samples[0]);
$("begin").onclick = () => move(1);
$("go").onclick = ask;
$("back").onclick = () => move(-1);
// A click, which Enter also makes: a page inside JupyterLab may not submit a form.
$("next").onclick = (event) => {
  event.preventDefault();
  if (step().answer !== undefined) move(1);
};
$("save").onclick = () => {
  const href = URL.createObjectURL(new Blob([answersFile()], { type: "application/json" }));
  const download = `answers-${test.name}-${state.listener}.json`;
  element("a", { href, download }).click();
  say(`Look in your downloads for ${download}, and send it.`);
};
$("again").onclick = () => {
  if (!confirm("Have you saved your answers? They will be cleared from this page.")) return;
  state = newListener();
  keep();
  introduce();
};

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.key === "Enter" && !event.target.matches("button, summary, textarea")) {
    event.preventDefault();
    document.querySelector("main > :not([hidden]) .main").click();
  } else if (!$("question").hidden) {
    const name = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] ?? event.key.toLowerCase();
    const control = [...$("question").elements].find((each) => each.ariaKeyShortcuts === name);
    if (control?.type === "radio") control.focus();
    control?.click();
  }
};

// Two tabs are one listener, and the one left behind must not overwrite the other's progress.
window.onstorage = (event) => {
  if (event.key !== `melbook-${test.name}`) return;
  state = recall() ?? state;
  introduce();
};

introduce();
