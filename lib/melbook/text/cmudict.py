"""English as ARPAbet phonemes, from the CMU Pronouncing Dictionary."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from melbook.text import english
from melbook.text.analogy import VOWELS, Analogy
from melbook.text.english.context import dictionary
from melbook.text.front_end import FrontEnd

CONSONANTS = tuple("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split())  # noqa: SIM905
PHONEMES = (*(vowel + stress for vowel in VOWELS for stress in "012"), *CONSONANTS)
_LONGEST_ACRONYM = 5
_READ_AS_LETTERS = {"US", "AI", "ID", "OS"}  # the dictionary lists a word of the same spelling first
_PIECE = re.compile(r"(?P<word>(?:[A-Za-z]\.){2,}|'?[A-Za-z]+(?:'[A-Za-z]+)*'?)|--|\s-\s|.", re.S)
_LETTER_A = re.compile(r"(?<=[a-z] )A(?![\w'.]|\s+[A-Z])|(?<=[a-z] )A(?=\.(?: |$))")  # "plan A", but not "Once A Day"
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])")


@cache
def _analogy() -> Analogy:
    return Analogy(dictionary())


def _spell(letters: str) -> list[str]:
    return [phoneme for letter in letters if letter.isalpha() for phoneme in dictionary()[f"{letter}."].split()]


def _add_s(phonemes: list[str]) -> list[str]:
    if phonemes[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return [*phonemes, "IH0", "Z"]
    return [*phonemes, "S" if phonemes[-1] in ("P", "T", "K", "F", "TH") else "Z"]


@lru_cache(maxsize=65_536)
def pronounce(word: str) -> tuple[str, ...]:
    """Return the sounds of one English word in ARPAbet, the notation of the CMU pronouncing dictionary.

    `word` has ASCII letters and apostrophes, or is initials such as 'U.K.'. A word that the dictionary lacks is guessed
    from words with a similar spelling. The digit after a vowel is its stress: 1 main, 2 secondary, 0 none.

    >>> pronounce("hello")
    ('HH', 'AH0', 'L', 'OW1')
    """
    known, lower = dictionary(), word.lower()
    if "." in word or word in _READ_AS_LETTERS:
        return tuple(_spell(lower))
    bare = lower.strip("'")
    for form in (lower, bare):
        if form in known:
            return tuple(known[form].split())
    if len(bare) > 2 and bare.endswith("'s"):
        return tuple(_add_s(list(pronounce(word.strip("'")[:-2]))))
    if bare.endswith("s") and bare[:-1] in known:
        return tuple(_add_s(known[bare[:-1]].split()))
    letters = bare.replace("'", "")
    if (word.isupper() and len(letters) <= _LONGEST_ACRONYM) or not re.search("[aeiouy]", letters):
        return tuple(_spell(letters))
    return tuple(_analogy().pronounce(letters) or _spell(letters))


class CMUdict(FrontEnd):
    alphabet = PHONEMES
    hint = " CMUdict reads only English. For another language, train a voice with language set in train_voice."

    def words(self, text: str) -> str:
        return english.words(super().words(text))

    def transcribe(self, text: str, table: Sequence[str]) -> Iterator[str]:
        if text.isupper() and len(text.split()) > 2:  # a shouted sentence, not a row of acronyms
            text = text.lower()
        for piece in _PIECE.finditer(_LETTER_A.sub("ay", _CAMEL_CASE_JOINT.sub(" ", self.words(text)))):
            if piece["word"]:
                yield from pronounce(piece["word"])
            else:
                yield "," if len(piece[0]) > 1 else piece[0]
