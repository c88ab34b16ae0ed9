"""What to read aloud, and in which order."""

import heapq
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from melbook.errors import MelbookError, first_few, warn
from melbook.files.places import bundled
from melbook.files.reading import read_text
from melbook.files.writing import PathLike
from melbook.text.espeak import is_english
from melbook.text.front_end import END, PAUSES, START
from melbook.text.language_check import other_language
from melbook.text.sentences import split_sentences
from melbook.text.tokenizer import Tokenizer

MAX_PROMPTS = 5000
MAX_CHARACTERS = 200  # about 14 s of speech
MAX_FILE_CHARACTERS = 1_000_000
_LABEL = re.compile(r"[^\s|]+ *[|\t]\s*|\d+[.)]\s+|[-*•]\s+")  # an id in a column, an item's number, or a bullet
_OVERHEAD = 20  # starting and stopping a take costs about as long as saying this many sounds


def _lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by their numbers."""
    if path.suffix.lower() not in ("", ".txt", ".tsv"):
        raise MelbookError(f"{path} is not a .txt file. Save the prompts as plain text, with one on each line.")
    text = unicodedata.normalize("NFC", read_text(path))
    if len(text) > MAX_FILE_CHARACTERS:
        raise MelbookError(f"{path} is over the limit of {MAX_FILE_CHARACTERS:,} characters. Use a part of it.")
    if control := re.search(r"[\x01-\x08\x0e-\x1b]", text):
        number = text.count("\n", 0, control.start()) + 1
        raise MelbookError(f"{path}, line {number}: {control[0]!r} is a control code, not text. Remove it.")
    return {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}


def _without_labels(lines: dict[int, str], path: Path) -> dict[int, str]:
    """A label is not read aloud, so it must not reach a transcript. One line that starts with "3." is no list."""
    labels = {number: found[0] for number, line in lines.items() if (found := _LABEL.match(line))}
    if len(labels) > len(lines) / 2:
        warn(f"{path}: the labels before the prompts were left out, such as {labels[min(labels)].strip()!r}.")
        lines = {number: line.removeprefix(labels.get(number, "")) for number, line in lines.items()}
    for number, line in lines.items():
        if re.search(r"[|\t]", line):
            raise MelbookError(f"{path}, line {number}: a tab or | makes columns. Keep only the words to be read.")
    return {number: " ".join(line.split()) for number, line in lines.items()}


def _cut_long_lines(lines: dict[int, str], path: Path, language: str) -> list[tuple[int, str]]:
    if long := [number for number, line in lines.items() if len(line) > MAX_CHARACTERS]:
        warn(f"{path}: lines over {MAX_CHARACTERS} characters were cut into sentences (line {first_few(long)}).")
    return [
        (number, piece)
        for number, line in lines.items()
        for piece in (split_sentences(line, language, max_characters=MAX_CHARACTERS) if number in long else [line])
    ]


def _note_wrapping(lines: dict[int, str], path: Path) -> None:
    runs_on = [
        number for number, line in lines.items() if line[-1:].isalnum() and lines.get(number + 1, "")[:1].islower()
    ]
    if len(runs_on) > len(lines) / 10:
        warn(f"{path}: each line is a prompt, but line {first_few(runs_on)} seems to stop in mid-sentence.")


def read_prompts(path: PathLike | None = None, *, language: str | None = None) -> list[str]:
    """Read the prompts of the text file `path`, which has one on each line, or else the bundled English ones.

    A long line is cut into sentences. Whatever is left out, such as a repeated line, gets a warning. It is an error to
    ask for the bundled prompts in a `language` other than English.

    >>> read_prompts()[1]
    'Could you pick up a loaf of bread and some onions on your way home?'
    """
    if path is None and language and not is_english(language.lower().replace("_", "-")):
        raise MelbookError(
            f"The bundled prompts are English, but language is {language!r}. "
            "Set prompts to a text file with one sentence on each line."
        )
    path = bundled("data/sentences.txt") if path is None else Path(path)
    lines = _without_labels(_lines(path), path)
    _note_wrapping(lines, path)
    prompts: dict[str, int] = {}
    wordless, repeated = [], []
    for number, text in _cut_long_lines(lines, path, (language or "en-us").lower().replace("_", "-")):
        if not any(char.isalnum() for char in text):
            wordless.append(number)
        elif text in prompts:
            repeated.append(number)
        else:
            prompts[text] = number
    if not prompts:
        raise MelbookError(f"{path} holds no prompts. Write one sentence on each line.")
    if len(prompts) > MAX_PROMPTS:
        raise MelbookError(f"{path} has {len(prompts):,} prompts, and the limit is {MAX_PROMPTS:,}. Use a part of it.")
    for numbers, reason in ((wordless, "have no words"), (repeated, "repeat an earlier one")):
        if numbers:
            warn(f"{path}: prompts that {reason} were left out (line {first_few(numbers)}).")
    return list(prompts)


def _sounds(text: str, tokenizer: Tokenizer) -> list[str]:
    """Empty if nothing in the text can be spoken."""
    try:
        symbols = tokenizer.encode(text).symbols
    except MelbookError:
        return []
    return [symbol for symbol in symbols if symbol not in (START, END, *PAUSES)]


def order_prompts(prompts: Sequence[str], tokenizer: Tokenizer) -> list[str]:
    """Reorder `prompts` so that every sound is read early, and after that every pair of neighbouring sounds.

    `tokenizer` says which sounds a prompt has. Each next prompt is the one that adds most for its length. Those that
    add nothing keep their order, at the end.

    >>> from melbook.text import Tokenizer
    >>> order_prompts(["No, no.", "No.", "Quick brown foxes know."], Tokenizer())
    ['Quick brown foxes know.', 'No, no.', 'No.']
    """
    sounds = [_sounds(text, tokenizer) for text in prompts]
    if not any(sounds):
        raise MelbookError("None of the prompts can be spoken. Set language to the one that they are written in.")
    if mute := [repr(text) for text, each in zip(prompts, sounds, strict=True) if not each]:
        warn(f"Prompts in which nothing can be spoken were left out: {first_few(mute)}.")
    if tokenizer.mode == "espeak" and (found := other_language(prompts, tokenizer.language)):
        warn(f"language is {tokenizer.language}, but the prompts look like {found}. Set language.")
    heard: set[str] = set()
    heard_pairs: set[tuple[str, str]] = set()

    def rank(index: int) -> tuple[float, float, int]:
        own, cost = sounds[index], len(sounds[index]) + _OVERHEAD
        return -len(set(own) - heard) / cost, -len(set(pairwise(own)) - heard_pairs) / cost, index

    # A prompt's worth can only fall, so one that is still the best after a recount needs no other to be recounted.
    waiting = sorted(rank(index) for index, own in enumerate(sounds) if own)
    ordered = []
    while waiting:
        best = heapq.heappop(waiting)
        index = best[-1]
        if (recounted := rank(index)) != best:
            heapq.heappush(waiting, recounted)
            continue
        ordered.append(prompts[index])
        heard.update(sounds[index])
        heard_pairs.update(pairwise(sounds[index]))
    return ordered


def sound_coverage(prompts: Sequence[str], tokenizer: Tokenizer, *, pairs: bool = False) -> list[int]:
    """Count, after each prompt, how many different sounds have been read so far, or how many `pairs` of neighbours."""
    heard: set[object] = set()
    counts = []
    for text in prompts:
        sounds = _sounds(text, tokenizer)
        heard.update(pairwise(sounds) if pairs else sounds)
        counts.append(len(heard))
    return counts
