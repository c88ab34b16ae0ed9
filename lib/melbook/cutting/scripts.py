"""Read a script as a row of written words, each with the sounds that a reader makes for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from melbook.cutting.subtitles import are_subtitles, has_cues, subtitle_lines
from melbook.errors import MelbookError
from melbook.files.reading import read_text
from melbook.speech.evaluate.recogniser import number_in_words, plain_words
from melbook.text.blocks import is_markdown, parse_document
from melbook.text.english.context import dictionary
from melbook.text.espeak import is_english, phonemise

WITHOUT_A_SCRIPT = "To go without a script, leave text out, and keep none beside the recording."
MAX_SCRIPT_BYTES = 16 << 20

_PIECE = re.compile(r"[^\s—|]*—+\s*|[^\s—|]+\s*")  # a reader may pause at a dash that has no space after it
_BROKEN_WORD = re.compile(r"([^\W\d_]+)([-\xad])\n(?!(?:and|or|und|oder|en|of) )(\w+)(\S*) ?")
_ENDS_CLAUSE = re.compile(r"[,;:!?]\W*$|\w{5}\.\W*$")
_OPENING_MARK = re.compile(r"[(\[„“‘«¿¡$£€#]")
_MOST_PIECES = 60  # that are spelled out at once
_YEAR = re.compile(r"(?<![\d.,])1[1-9]\d\d(?![.,]?\d)")
_NOT_A_SOUND = re.compile(r"\(\w[\w-]*\)|[ˈˌːʔ\W_]")  # eSpeak marks a change of language as in "(en)"

# What a transcript holds beside its speech, but a reader may also say: a time, a speaker's name, a note in brackets.
_STAMP = r"[\[(]?\b\d\d?(?::\d\d){1,2}(?:[.,]\d+)?\b[\])]?"
_NAME = r"(?![a-z])[^\W\d][\w.'’-]*(?: [\w.'’()-]+){0,3}"
_OPTIONAL = rf"^(?:{_STAMP} +)?{_NAME}:(?!\S)|^(?:\[?{_NAME}\]? +)?{_STAMP}:?$|^{_STAMP}|(?<!\[)\[[^\[\]]*\](?!\])"
_OPTIONAL_IN_TEXT = re.compile(_OPTIONAL, re.M)
# Rolling captions open each cue with the last line of the one before.
_OPTIONAL_IN_SUBTITLES = re.compile(rf"^(.+)(?=\n\1$)|{_OPTIONAL}|\([A-Z][A-Z ]+\)|^\([^()]*\)$", re.M)


@dataclass(frozen=True, slots=True)
class Written:
    """A word as the script has it, with its marks and the space after it. "$3 million" is one, as it is said so."""

    text: str
    sounds: tuple[str, ...]
    """Of each word that is said for it."""
    file: str = ""
    line: int = 0
    opens_block: bool = False
    """Whether it is the first of a paragraph or a heading."""
    optional: int = 0
    """Above 0, the number of a passage that may not have been said. The sound decides."""


@lru_cache(maxsize=1 << 16)
def spoken_words(text: str, language: str) -> tuple[str, ...]:
    """Lower-case words, with numbers and abbreviations as a reader says them."""
    if not is_english(language):  # English has its own rule for years
        text = _YEAR.sub(lambda year: number_in_words(year[0], language, "year"), text)
    return tuple(plain_words(text, language).split())


@lru_cache(maxsize=1 << 16)
def phonemes_of(word: str, language: str) -> str:
    """eSpeak's IPA for one spoken word, without stress or length, so that "there" matches "their"."""
    return _NOT_A_SOUND.sub("", phonemise(word, language)) or word


def _clauses(pieces: list[Written]) -> Iterator[list[Written]]:
    clause: list[Written] = []
    for piece in pieces:
        clause.append(piece)
        if _ENDS_CLAUSE.search(piece.text) or len(clause) == _MOST_PIECES:
            yield clause
            clause = []
    yield clause


def _with_sounds(clause: list[Written], language: str) -> Iterator[Written]:
    """A word may be said otherwise beside its neighbours than alone, as in "May 5". Those that are become one."""
    alone = [spoken_words(piece.text, language) for piece in clause]
    together = spoken_words("".join(piece.text for piece in clause), language)
    # The places between words at which the two readings agree.
    places = {0: 0, sum(map(len, alone)): len(together)}
    for same in Levenshtein.opcodes([word for words in alone for word in words], together).as_matching_blocks():
        places = {same.a + step: same.b + step for step in range(same.size + 1)} | places
    first = start = count = 0
    for last, words in enumerate(alone, 1):
        if (count := count + len(words)) in places:
            sounds = tuple(phonemes_of(word, language) for word in together[start : places[count]])
            yield replace(clause[first], text="".join(piece.text for piece in clause[first:last]), sounds=sounds)
            first, start = last, places[count]


def written_words(lines: Sequence[tuple[int, str]], language: str, file: str = "") -> list[Written]:
    """The words of one paragraph, from its numbered lines. A mark that stands alone joins the word beside it."""
    pieces = [Written(piece, (), file, number) for number, line in lines for piece in _PIECE.findall(f"{line} ")]
    words: list[Written] = []
    opening = ""
    for word in (word for clause in _clauses(pieces) for word in _with_sounds(clause, language)):
        if word.sounds:
            words.append(replace(word, text=opening + word.text, opens_block=not words))
            opening = ""
        elif opening or not words or _OPENING_MARK.match(word.text):
            opening += word.text
        else:
            words[-1] = replace(words[-1], text=words[-1].text + word.text)
    if words:
        words[-1] = replace(words[-1], text=words[-1].text + opening)
    return words


def _passages(lines: list[tuple[int, str]], optional: re.Pattern[str], language: str, file: str) -> Iterator[Written]:
    """The words of one paragraph, with its optional passages marked."""
    text = "\n".join(line.strip() for _, line in lines)
    edges = [0, *(edge for found in optional.finditer(text) for edge in found.span()), len(text)]
    row, opens_block = 0, True
    for part, (start, end) in enumerate(pairwise(edges)):
        own = [(lines[row + step][0], line.strip()) for step, line in enumerate(text[start:end].split("\n"))]
        words = written_words(own, language, file)
        for word in words:
            yield replace(word, opens_block=word.opens_block and opens_block, optional=part if part % 2 else 0)
        row, opens_block = row + len(own) - 1, opens_block and not (words and part % 2 == 0)


def _paragraphs(path: Path, text: str, language: str, notes: list[str]) -> Iterator[list[tuple[int, str]]]:
    document = parse_document(text, markdown=is_markdown(path), name=path.name)
    vocabulary = set(re.findall(r"\w+", text.lower()))
    notes += document.notes()

    def mended(broken: re.Match[str]) -> str:
        """A word that was broken at the end of a line loses the hyphen, if it is known without one."""
        left, hyphen, right, rest = broken.groups()
        whole = (left + right).lower()
        is_known = hyphen != "-" or whole in vocabulary or (is_english(language) and whole in dictionary())
        return f"{left}{'' if is_known else '-'}{right}{rest}\n"

    for block in document.blocks:
        words = block.text if "—" in text else block.text.replace("—", "--")  # as it was typed
        yield list(enumerate(_BROKEN_WORD.sub(mended, words).replace("\xad", "").split("\n"), block.line))


def read_script(paths: Sequence[Path], language: str, notes: list[str], encoding: str = "auto") -> list[Written]:
    """Plain text, Markdown or subtitles. What is passed over, such as a block of code, is added to `notes`."""
    words: list[Written] = []
    for path in paths:
        if path.is_file() and path.stat().st_size > MAX_SCRIPT_BYTES:
            raise MelbookError(f"{path} is over a script's limit of {MAX_SCRIPT_BYTES >> 20} MB. Give what was read.")
        is_markdown(path)  # which refuses a Word file by its name, before its bytes are
        text, before = read_text(path, encoding=encoding), len(words)
        if path.suffix.lower() not in (".srt", ".vtt") and not are_subtitles(text):
            for lines in _paragraphs(path, text, language, notes):
                words += _passages(lines, _OPTIONAL_IN_TEXT, language, path.name)
        elif not has_cues(text):
            raise MelbookError(f"{path} has no line of times, such as 00:00:01,000 --> 00:00:03,000. Export it again.")
        elif lines := list(subtitle_lines(text)):
            words += _passages(lines, _OPTIONAL_IN_SUBTITLES, language, path.name)
        if len(words) == before:
            raise MelbookError(f"{path} has no words. Give the text that was read. {WITHOUT_A_SCRIPT}")
    return words
