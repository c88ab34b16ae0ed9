"""Text as the voices of Mozilla TTS expect it."""

import re
from collections.abc import Sequence

from melbook.text import english
from melbook.text.analogy import VOWELS
from melbook.text.cmudict import CONSONANTS, pronounce
from melbook.text.front_end import FrontEnd, Reading

DEFAULT_CHARACTERS = {
    "pad": "_",
    "eos": "~",
    "bos": "^",
    "characters": "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!'(),-.:;? ",
    "punctuations": "!'(),-.:;? ",
    "phonemes": "iyɨʉɯuɪʏʊeøɘəɵɤoɛœɜɞʌɔæɐaɶɑɒᵻʘɓǀɗǃʄǂɠǁʛpbtdʈɖcɟkɡqɢʔ"
    "ɴŋɲɳnɱmʙrʀⱱɾɽɸβfvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮʋɹɻjɰlɭʎʟˈˌːˑʍwɥʜʢʡɕʑɺɧɚ˞ɫ",
}
_WORD = re.compile(r"(?:[A-Za-z]\.){2,}|[A-Za-z]+(?:'[A-Za-z]+)*")
_SOUNDS = "ɑː æ ʌ ɔː aʊ aɪ ɛ ɜː eɪ ɪ iː oʊ ɔɪ ʊ uː b tʃ d ð f ɡ h dʒ k l m n ŋ p ɹ s ʃ t θ v w j z ʒ"
_IPA = dict(zip((*VOWELS, *CONSONANTS), _SOUNDS.split(), strict=True)) | {"AH0": "ə", "ER0": "ɚ", "IY0": "i"}


def symbol_table(characters: dict[str, str], use_phonemes: bool) -> tuple[str, ...]:
    """The table that Mozilla's checkpoints leave out."""
    marks, phonemes = (characters["pad"], characters["eos"], characters["bos"]), sorted(characters["phonemes"])
    if use_phonemes:
        return (*marks, *phonemes, *characters["punctuations"])
    return (*marks, *characters["characters"], *(f"@{phoneme}" for phoneme in phonemes))


def _to_ipa(word: re.Match[str]) -> str:
    """Those voices learned eSpeak's IPA, which CMUdict's only comes close to."""
    return "".join(_IPA.get(phoneme) or _IPA[phoneme.rstrip("012")] for phoneme in pronounce(word[0]))


class Mozilla(FrontEnd):
    """Lower-case English, or its IPA. The table opens with its own pad, end and start, and has its own punctuation."""

    use_phonemes = False

    def words(self, text: str) -> str:
        return english.words(super().words(text))

    def transcribe(self, text: str, table: Sequence[str]) -> str:
        spelled = re.sub('["“”]', "", self.words(text))
        return _WORD.sub(_to_ipa, spelled) if self.use_phonemes else spelled.lower()

    def ends(self, table: Sequence[str]) -> tuple[str, str]:
        return table[2], table[1]

    def read(self, text: str, table: Sequence[str]) -> Reading:
        written, known = self.transcribe(text, table), set(table) - set(table[:3])
        spoken = [char for char in written if char in known]
        unspoken = [char for char in written if char not in known]
        return Reading(spoken if any(map(str.isalpha, spoken)) else [], unspoken, {})


class MozillaPhonemes(Mozilla):
    use_phonemes = True
