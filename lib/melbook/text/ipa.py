"""The International Phonetic Alphabet: a string as sounds, and the nearest sound to one that a voice lacks."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

STRESSES = "ˈˌ"
_ESPEAKS_OWN = "-`["  # its marks for tense, ejective and dental sounds
# Each vowel's (openness, backness), from the IPA's chart. The second of each pair is rounded.
_VOWEL_CHART = {
    "iy": (0, 0), "ɨʉ": (0, 2), "ɯu": (0, 4), "ɪʏ": (1, 1), "ᵻᵿ": (1, 1.5), " ʊ": (1, 3), "eø": (2, 0), "ɘɵ": (2, 2),
    "ɤo": (2, 4), "ə": (3, 2), "ɚ": (3, 2.5), "ɛœ": (4, 0), "ɜɞ": (4, 2), "ɝ": (4, 2.5), "ʌɔ": (4, 4), "æ": (5, 0),
    "ɐ": (5, 2), "aɶ": (6, 1), "ɑɒ": (6, 4),
}  # fmt: skip
# For each manner, its consonants from the lips (place 0) back to the glottis (9). The second of each pair is voiced.
_CONSONANT_CHART = {
    (0, 0): "pb - - td - ʈɖ cɟ kɡ qɢ ʔ",
    (0, 1): "_ɓ - - ʦɗ ʧʤ - ʨʥ _ɠ - ʡ",
    (0, 2): "ɸβ fv θð sz ʃʒ ʂʐ çʝ xɣ χʁ hɦ",
    (0.5, 2): "- - - ɬɮ ɕʑ - ɧ - ħʕ -",
    (3, 0): "_m _ɱ - _n - _ɳ _ɲ _ŋ _ɴ -",
    (3, 3): "_ʙ _ⱱ - _r _ɾ _ɽ - - _ʀ -",
    (3, 4): "ʍw _ʋ - _ɹ - _ɻ _j _ɰ - -",
    (4, 4): "_ɥ - - _l _ɫ _ɭ _ʎ _ʟ - -",
}
_Point = tuple[float, ...]


def _points() -> dict[str, _Point]:
    """Each letter as a point, so that sounds which are alike lie close together."""
    points: dict[str, _Point] = {}
    for pair, (openness, backness) in _VOWEL_CHART.items():
        for rounded, vowel in enumerate(pair):
            points[vowel] = (20, openness, backness, 1.2 * rounded, 0)
    for (sonority, flow), row in _CONSONANT_CHART.items():
        for place, pair in enumerate(row.split()):
            for voiced, consonant in enumerate(pair):
                points[consonant] = (0, 1.5 * sonority, 1.5 * flow, place, 1.8 * voiced)
    return {letter: point for letter, point in points.items() if letter.isalpha()}


_POINTS = _points()


def is_modifier(char: str) -> bool:
    """Whether it changes the sound before it, as the marks of length and nasality do."""
    return char in _ESPEAKS_OWN or (char not in STRESSES and unicodedata.category(char) in ("Mn", "Lm"))


def split_sounds(ipa: str) -> list[str]:
    """Each letter with the stress before it and the modifiers after it. Spaces and punctuation stand alone."""
    sounds: list[str] = []
    stress = ""
    # Inside a word, a dot parts syllables or marks a retroflex, and is no pause.
    for char in re.sub(r"\.(?=[^\s.,;:!?])", "", unicodedata.normalize("NFD", ipa)):
        if char in STRESSES:
            stress = char
        elif not is_modifier(char):
            sounds.append(stress + char if char.isalpha() else char)
            stress = ""
        elif sounds and sounds[-1][0].isalpha():
            sounds[-1] += char
    return sounds


def _parts(sound: str) -> tuple[int, str, set[str]]:
    """How strongly it is stressed, its letter and its modifiers."""
    plain = sound.lstrip(STRESSES)
    return {"ˈ": 2, "ˌ": 1}.get(sound[0], 0), plain[0], set(plain[1:])


def _distance(first: str, second: str) -> float:
    (stress, letter, marks), (other_stress, other_letter, other_marks) = _parts(first), _parts(second)
    points = zip(_POINTS.get(letter, ()), _POINTS.get(other_letter, ()), strict=False)
    return sum(abs(a - b) for a, b in points) + 0.3 * abs(stress - other_stress) + 0.5 * len(marks ^ other_marks)


@lru_cache(maxsize=4096)
def _nearest(sound: str, known: tuple[str, ...]) -> str | None:
    letter, known = _parts(sound)[1], tuple(each for each in known if each[0].isalnum())
    comparable = [each for each in known if letter == _parts(each)[1] or {letter, _parts(each)[1]} <= _POINTS.keys()]
    return min(comparable, key=lambda each: _distance(sound, each), default=None)


def nearest_sound(sound: str, known: Iterable[str]) -> str | None:
    """Of the `known` sounds, the one that is made most like `sound`. None if that is not a sound of the IPA."""
    return _nearest(sound, tuple(known)) if sound[0].isalnum() else None
