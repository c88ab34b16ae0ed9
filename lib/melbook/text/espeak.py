"""The eSpeak NG inside piper-tts: its languages, and text as its IPA. Both are under the GPL, version 3."""

import ctypes
import difflib
import re
import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from melbook.errors import MelbookError, first_few

INLINE_IPA = re.compile(r"\[\[(.*?)\]\]", re.S)
_WITHOUT_DICTIONARY = ("xex", "fo", "ps", "kaa")  # piper-tts lists these, but cannot read them
_LOCK = threading.Lock()  # eSpeak keeps its voice and its place in the text in globals
_AS_TYPED = str.maketrans("g':", "ɡˈː")  # what a keyboard gives for these
_LEADING_MARKS = re.compile(r"^\W*")
_ENGLISH_VOWELS = "aeiouæɐɑɒɔəɚɛɜɪʊʌ"


def _data_folder(folder: str) -> str:
    """On Windows, eSpeak takes a path's UTF-8 for the ANSI code page, and so needs one in ASCII."""
    if sys.platform == "win32" and not folder.isascii():
        short = ctypes.create_unicode_buffer(32_768)
        if ctypes.windll.kernel32.GetShortPathNameW(folder, short, len(short)) and short.value.isascii():
            return short.value
        raise MelbookError(
            f"eSpeak cannot start from {folder}, which has letters outside ASCII. "
            "Install melbook in a folder such as C:\\melbook."
        )
    return folder


@cache
def _phonemizer() -> Any:
    from piper.phonemize_espeak import ESPEAK_DATA_DIR, EspeakPhonemizer

    return EspeakPhonemizer(_data_folder(str(ESPEAK_DATA_DIR)))


@cache
def languages() -> dict[str, str]:
    """Each language's code, such as `pt-br`, and its name in English."""
    from piper.phonemize_espeak import ESPEAK_DATA_DIR

    found = {}
    for path in sorted((ESPEAK_DATA_DIR / "lang").rglob("*")):
        if path.is_file() and (name := re.search(r"(?m)^name\s+([^/\n]+)", path.read_text("utf-8", "replace"))):
            found[path.name.lower()] = name[1].strip()
    return {code: name for code, name in found.items() if code not in _WITHOUT_DICTIONARY}


def check_language(language: str) -> str:
    """eSpeak's code for `language`, which may be spelled as in `pt_BR`. An unknown one lists the near ones."""
    code, known = language.strip().lower().replace("_", "-"), languages()
    code = {"en-gb": "en", "no": "nb", "zh": "cmn", "fr-fr": "fr"}.get(code, code)
    if code in known:
        return code
    family = code.partition("-")[0]
    near = [each for each, name in known.items() if each.partition("-")[0] == family or name.lower().startswith(code)]
    by_name = {name.lower(): each for each, name in known.items()}
    near += [by_name[name] for name in difflib.get_close_matches(code, by_name, cutoff=0.7)]
    near += difflib.get_close_matches(code, known, n=4, cutoff=0.4)
    listed = first_few((f"{each} ({known[each]})" for each in dict.fromkeys(near or ["en-us"])), 8)
    raise MelbookError(
        f"language is {language!r}, which eSpeak does not know. The nearest are: {listed}. "
        "For a language that eSpeak lacks, choose a related one, or set text_mode to characters in train_voice "
        "(--text-mode in melbook align)."
    )


def is_english(language: str) -> bool:
    return language.partition("-")[0] == "en"


def outside_ipa(text: str, change: Callable[[str], str]) -> str:
    """`text` with `change` made to each stretch between its `[[ ipa ]]` spans. The spaces beside a span stay."""
    # No span lies beyond the last "]]", and looking there from every "[[" would take quadratic time.
    head, brackets, tail = text.rpartition("]]")
    pieces = INLINE_IPA.split(head + brackets)
    pieces[-1] += tail
    pieces[::2] = [
        " " * each[:1].isspace() + change(each).strip() + " " * each[-1:].isspace() if each.strip() else each
        for each in pieces[::2]
    ]
    pieces[1::2] = [f"[[{ipa}]]" for ipa in pieces[1::2]]
    return "".join(pieces).strip()


@cache
def _vowel_marker() -> Any:
    from piper.tashkeel import TashkeelDiacritizer

    return TashkeelDiacritizer()


def with_arabic_vowels(text: str) -> str:
    """Arabic is written without its short vowels. Piper restores them with this model, before eSpeak reads."""
    stretches = re.findall(r"(?s).{1,4000}(?=\s|$)|.{1,4000}", text)  # the model has a limit
    return "".join(_vowel_marker()(each, taskeen_threshold=0.8) for each in stretches)


@lru_cache(maxsize=4096)
def says_sign(sign: str, language: str) -> bool:
    """Whether eSpeak has a word for `sign` in `language`. It passes over some, and says others in English."""
    said, without, english = (
        re.sub(r"[\Wˈˌː]", "", _read(text, code))
        for text, code in ((f"5 {sign} 5", language), ("5, 5", language), (f"5 {sign} 5", "en"))
    )
    english = english[4:-4]  # without the fives
    return len(said) > len(without) and (is_english(language) or not english or english not in said)


def _read(text: str, language: str) -> str:
    with _LOCK:
        sentences = _phonemizer().phonemize(language, text.replace("\0", " "))
    return " ".join("".join(sentence) for sentence in sentences)


def _read_before(text: str, ipa: str, language: str) -> str:
    """Text that runs on into `ipa`. At the end of a text, eSpeak gives English words such as "a" their full stress."""
    if not (is_english(language) and text.rstrip()[-1:].isalpha()):
        return _read(text, language)
    stand_in = "abbey" if ipa.lstrip("ˈˌ")[:1] in _ENGLISH_VOWELS else "tabby"
    return _read(f"{text} {stand_in}", language).rpartition(" ")[0]


def phonemise(text: str, language: str) -> str:
    """IPA with stress marks, spaces and each clause's closing mark, as Piper gets it. `[[ ipa ]]` passes through."""
    plain, *rest = INLINE_IPA.split(text)
    pieces = []
    for typed, after in zip(rest[::2], rest[1::2], strict=True):
        ipa = typed.strip().translate(_AS_TYPED)
        if is_english(language) and (possessive := re.match(r" ?['’]s\b", after)):
            ipa += "ɪz" if ipa[-1:] in "szʃʒ" else "s" if ipa[-1] in "ptkfθ" else "z"
            after = after[possessive.end() :]
        # eSpeak drops a mark that has no words before it, and the pause would go with it.
        marks = re.findall(r"[,.;:!?]", _LEADING_MARKS.findall(after)[0])
        pieces += [_read_before(plain, ipa, language), ipa + "".join(marks)]
        plain = after.lstrip(",.;:!? ")
    return " ".join(piece for piece in (*pieces, _read(plain, language)) if piece)
