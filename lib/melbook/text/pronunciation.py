"""The phonemes of one English word, whether or not the dictionary has it."""

import re
from functools import cache, lru_cache

from melbook.text.analogy import Analogy
from melbook.text.cmudict import lexicon

_LONGEST_ACRONYM = 5
_READ_AS_LETTERS = {"US", "AI", "ID", "OS"}  # the dictionary lists a word of the same spelling first


@cache
def _analogy() -> Analogy:
    return Analogy(lexicon())


def _spell(letters: str) -> list[str]:
    return [phoneme for letter in letters if letter.isalpha() for phoneme in lexicon()[f"{letter}."].split()]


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
    known, lower = lexicon(), word.lower()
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
