"""Pronounce an unknown word as its pieces are pronounced in known words."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice

VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
_VOWEL_SOUNDS = "|".join(VOWELS) + "|Y UW|Y AH|Y UH|Y ER|W AH|W|Y"
_SPELLINGS = {
    **dict.fromkeys("aeiouy", _VOWEL_SOUNDS),
    "b": "B", "c": "K|S|CH|SH", "d": "D|T|JH", "f": "F|V", "g": "G|JH|ZH|F", "h": "HH", "j": "JH|Y|HH|ZH",
    "k": "K", "l": "L|AH L", "m": "M|AH M", "n": "N|NG", "p": "P|F", "q": "K", "r": "R|ER",
    "s": "S|Z|SH|ZH", "t": "T|TH|DH|SH|CH", "v": "V", "w": "W|V", "x": "K S|G Z|Z|K SH", "z": "Z|S|ZH|T S",
}  # fmt: skip
_SOUNDS = {letter: [sound.split() for sound in sounds.split("|")] for letter, sounds in _SPELLINGS.items()}
_EXAMPLES_PER_PIECE = 24


def _sounds_by_letter(word: str, pronunciation: str) -> tuple[str, ...] | None:
    """Share a known word's phonemes among its letters, the earliest letter first; '' is a silent letter."""
    phonemes = pronunciation.split()
    bare = [phoneme.rstrip("012") for phoneme in phonemes]

    @cache
    def share(letter: int, at: int) -> tuple[str, ...] | None:
        if letter == len(word):
            return () if at == len(bare) else None
        for sound in (*_SOUNDS[word[letter]], []):
            end = at + len(sound)
            if bare[at:end] == sound and (rest := share(letter + 1, end)) is not None:
                return (" ".join(phonemes[at:end]), *rest)
        return None

    return share(0, 0)


class Analogy:
    """Each letter takes the sound it has in the known words that share the widest context with it."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = known
        # Short words first: they are more often everyday words than surnames.
        words = sorted((word for word in known if re.fullmatch("[a-z]{2,}", word)), key=len)
        self._text = f"#{'#'.join(words)}#"

    def _examples(self, piece: str) -> Iterator[tuple[str, ...]]:
        """The sounds of `piece`, letter by letter, in each word that has it."""
        at = self._text.find(piece)
        while at >= 0:
            start = self._text.rfind("#", 0, at + 1)
            word = self._text[start + 1 : self._text.find("#", start + 1)]
            if sounds := _sounds_by_letter(word, self._known[word]):
                yield ("", *sounds, "")[at - start : at - start + len(piece)]
            at = self._text.find(piece, at + 1)

    def pronounce(self, word: str) -> list[str]:
        """Phonemes for a word of the letters a to z, with exactly one primary stress if it has a vowel."""
        marked = f"#{word}#"
        votes: list[Counter[str]] = [Counter() for _ in marked]
        end = 0
        for start in range(len(marked) - 1):
            end = max(end, start + 1)
            while end < len(marked) and marked[start : end + 1] in self._text:
                end += 1
            examples = list(islice(self._examples(marked[start:end]), _EXAMPLES_PER_PIECE))
            for sounds in examples:
                for offset, sound in enumerate(sounds):
                    left, right = offset, end - start - 1 - offset
                    weight = (1 + min(left, 3)) * (1 + min(right, 3)) ** 2 * (end - start)
                    votes[start + offset][sound] += weight / len(examples)  # type: ignore[assignment]
        return _one_stress(" ".join(_winner(letter) for letter in votes[1:-1] if letter).split())


def _winner(votes: Counter[str]) -> str:
    """The sound with most votes whatever its stress, then its likeliest stress."""
    totals: Counter[str] = Counter()
    for sound, weight in votes.items():
        totals[sound.rstrip("012")] += weight
    best = totals.most_common(1)[0][0]
    return next(sound for sound, _ in votes.most_common() if sound.rstrip("012") == best)


def _one_stress(phonemes: list[str]) -> list[str]:
    phonemes = [phoneme for at, phoneme in enumerate(phonemes) if at == 0 or phoneme != phonemes[at - 1]]
    vowels = [at for at, phoneme in enumerate(phonemes) if phoneme[-1].isdigit()]
    if not vowels:
        return phonemes
    primary = [at for at in vowels if phonemes[at][-1] == "1"]
    chosen = primary[-1] if primary else next((at for at in vowels if phonemes[at][-1] == "2"), vowels[0])
    for at in primary:
        phonemes[at] = phonemes[at][:-1] + "2"
    phonemes[chosen] = phonemes[chosen][:-1] + "1"
    return phonemes
