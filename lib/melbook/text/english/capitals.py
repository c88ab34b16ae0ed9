"""Capitals: initialisms are said letter by letter, while acronyms and shouted words are said as words."""

import re
from functools import lru_cache

from melbook.text.english.context import SMALL_WORDS, closing_dot, dictionary
from melbook.text.english.names import NUMERAL, is_title
from melbook.text.espeak import phonemise
from melbook.text.typography import after, before

# Initialisms that the dictionary lists as words, or that are long enough to pass for words.
_SPELLED = frozenset({
    "IT", "US", "ETA", "SOS", "IRA", "ROI", "SEC", "CIA", "DOD", "DOE", "IOU", "EST", "ISO", "OTC", "SUV", "UFO",
    "USA", "VIP", "DUI", "DIY", "FAQ", "ASAP", "ADHD", "ACLU", "NAACP", "UCLA", "USDA", "IAEA", "OECD", "UEFI",
    "LED", "UPS", "ABS", "EEG", "NGO", "RAF", "NEC", "PSI", "LAX", "IRS", "MIT",
})  # fmt: skip
# Acronyms that are said as words, and so would pass for words that are stressed.
_ACRONYMS = frozenset({
    "NASA", "NATO", "UNESCO", "UNICEF", "OPEC", "NAFTA", "FEMA", "OSHA", "FIFA", "NASDAQ", "NASCAR", "IKEA", "LEGO",
    "AIDS", "SARS", "COVID", "PIN", "RAM", "ROM", "SIM", "LAN", "DOS", "UNIX", "ASCII", "GIF", "ZIP", "VAT", "SWAT",
    "CAD", "CAT", "PET", "SAT", "ACT", "WHO", "ICE", "POW", "AWOL", "CERN", "MIDI", "WAV", "OKAY", "AM", "OR", "IN",
})  # fmt: skip
_SHORT_WORDS = SMALL_WORDS | {"go", "up", "oh", "hi", "ah", "ha", "ox"}
_CAPITALS = re.compile(r"(?<![\w'])([A-Z]{2,6}|Ph\.?D)('?s)?(?![\w'])")
_CAPITAL_RUN = re.compile(r"(?<![\w'’./@-])[A-Z][A-Z'’]+(?: [A-Z][A-Z'’]*\b)*(?![\w/@-]|\.\w)")
_DOTTED = re.compile(r"(?<![\w.])([A-Z](?:\.[A-Z]){1,20})(?!\w)(\.?'s\b|\.)?")
_SHOUTED = re.compile(r"(?<![\w'])[A-Z][A-Z']*(?![\w'])(?:[^A-Za-z]{1,12}[A-Z][A-Z']*(?![\w']))*")
_LETTER_A = re.compile(
    r"(?:(?<=[a-z] )|(?<=\b(?:Plan|Type|Part|Side|Gate) )|(?<=\b(?:Class|Grade|Group|Block) ))"
    r"A(?![\w'.-]| [A-Z])"
)
# Variants that depend on the neighbouring word or on stress, and never tell two readings apart.
_VARIANTS = str.maketrans({"ɾ": "t", "ɐ": "ə", "ᵻ": "ɪ"} | dict.fromkeys("ˈˌːʲ"))


def bare_sounds(text: str) -> str:
    """The sounds of `text` without stress, length, spaces or punctuation."""
    sounds = re.sub(r"\W", "", phonemise(text, "en-us").translate(_VARIANTS))
    return re.sub("(?<=[ɹɚ])ɹ", "", sounds)  # a linking r


def _is_word(word: str) -> bool:
    """Whether the dictionary says `word` in some other way than by the names of its letters."""
    if len(word) == 2:
        return word.lower() in _SHORT_WORDS
    known = dictionary().get(word.lower(), "")
    letters = " ".join(dictionary().get(f"{letter}.", "") for letter in word.lower())
    has_vowel = re.search("[AEIOUY]", word) is not None
    return has_vowel and bool(known) and re.sub(r"\d", "", known) != re.sub(r"\d", "", letters)


def _is_spelled(word: str) -> bool:
    if word in _SPELLED or not re.search("[AEIOUY]", word):
        return True
    return not _is_word(word) and (len(word) <= 3 or word.lower() in dictionary())


def _calm(run: re.Match[str]) -> str:
    words = re.findall(r"[A-Z']{2,}", run[0])
    plain = [word for word in words if word not in _SPELLED and (is_title(word) or _is_word(word))]
    is_whole = not re.search("[a-z]", before(run) + after(run))
    if len(words) < 2 or len(plain) < (1 if is_whole else 2):
        return run[0]

    def lower(match: re.Match[str]) -> str:
        word, left, right = match[0], before(match), after(match)
        is_numeral = NUMERAL.fullmatch(word) and word not in ("MIX", "DI", "MI")
        is_initial = len(word) == 1 and (word != "A" or right[:1] == "." or left[-1:] == ".")
        if is_numeral or is_initial or word.startswith("I'"):
            return word.capitalize() if "'" in word else word
        # The rules for titles and streets go by the capitals of names.
        previous = re.search(r"([A-Z]+)\.? $", left)
        is_name = (previous and is_title(previous[1])) or re.match(r" (?:ST|DR|AVE|RD)\b", right)
        if is_title(word) or is_name or word in ("AVE", "RD") or re.match(r" [IVX]{2,}\b", right):
            return word.capitalize()
        is_pronoun = word in ("IT", "US") and not re.search(r"\bTHE $", left)
        is_initialism = len(word) > 1 and "'" not in word and _is_spelled(word)
        return word if is_initialism and not is_pronoun else word.lower()

    return re.sub(r"[A-Z][A-Z']*", lower, run[0])


def calm_shouting(text: str) -> str:
    """Lower the case of a run of words in capitals, where eSpeak would take 'IT' and 'US' for initialisms."""
    text = re.sub(r"\b[A-Z]{2}(?=&[A-Z]\b)", lambda match: ".".join(match[0]), text)  # "AT&T" is not shouted
    return _SHOUTED.sub(_calm, text)


def shouted_spans(text: str) -> list[tuple[int, int]]:
    """Where `text` has a run of common words in capitals."""

    def is_common(word: str) -> bool:
        if word == "AM" and "I AM" in text:
            return True
        return not (word in _ACRONYMS or NUMERAL.fullmatch(word) or _is_spelled(word)) and _is_word(word)

    runs = ((run.span(), re.findall(r"[A-Z][A-Z']+", run[0].replace("’", "'"))) for run in _CAPITAL_RUN.finditer(text))
    return [span for span, words in runs if words and all(map(is_common, words))]


def _letters(word: str, is_plural: bool, letter_a: str) -> str:
    names = (letter_a if letter == "A" else letter for letter in word.upper() if letter != ".")
    return " ".join(names) + ("'s" if is_plural else "")


@lru_cache(maxsize=1024)
def _espeak_spells(written: str, spelled: str) -> bool:
    return bare_sounds(written) == bare_sounds(spelled)


def say_initialisms(text: str, *, for_espeak: bool) -> str:
    """Part the letters of initialisms. For eSpeak, only of those that it would take for words."""
    letter_a = "eigh" if for_espeak else "A"  # eSpeak takes a lone A for the article

    def capitals(match: re.Match[str]) -> str:
        word = match[1].upper().replace(".", "")
        is_body = word in ("WHO", "SAT") and re.search(r"\b[Tt]he $", before(match))
        if not (is_body or _is_spelled(word)):
            is_radio = word == "AM" and not before(match).endswith("I ")
            # eSpeak spells out most short words in capitals.
            return match[0].lower() if for_espeak and _is_word(word) and not is_radio else match[0]
        spelled = _letters(word, bool(match[2]), letter_a)
        return match[0] if for_espeak and _espeak_spells(match[0], spelled) else spelled

    def dotted(match: re.Match[str]) -> str:
        if match[2] == "." and not for_espeak:
            return match[0]
        return _letters(match[1], match[0].endswith("'s"), letter_a) + closing_dot(match)

    text = re.sub(r"\bPh\.D\.", lambda match: "PhD" + closing_dot(match), _LETTER_A.sub(letter_a, text))
    return _DOTTED.sub(dotted, _CAPITALS.sub(capitals, text))
