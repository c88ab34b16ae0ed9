"""Text as the voices of Mozilla TTS expect it."""

import re

from melbook.text.english import spell_out
from melbook.text.lexicon import CONSONANTS, VOWELS
from melbook.text.pronounce import pronounce

DEFAULT_CHARACTERS = {
    "pad": "_",
    "eos": "~",
    "bos": "^",
    "characters": "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!'(),-.:;? ",
    "punctuations": "!'(),-.:;? ",
    "phonemes": "iyɨʉɯuɪʏʊeøɘəɵɤoɛœɜɞʌɔæɐaɶɑɒᵻʘɓǀɗǃʄǂɠǁʛpbtdʈɖcɟkɡqɢʔ"
    "ɴŋɲɳnɱmʙrʀⱱɾɽɸβfvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮʋɹɻjɰlɭʎʟˈˌːˑʍwɥʜʢʡɕʑɺɧɚ˞ɫ",
}
_SOUNDS = "ɑː æ ʌ ɔː aʊ aɪ ɛ ɜː eɪ ɪ iː oʊ ɔɪ ʊ uː b tʃ d ð f ɡ h dʒ k l m n ŋ p ɹ s ʃ t θ v w j z ʒ"
_IPA = dict(zip((*VOWELS, *CONSONANTS), _SOUNDS.split(), strict=True)) | {"AH0": "ə", "ER0": "ɚ", "IY0": "i"}


def symbol_table(characters: dict[str, str], use_phonemes: bool) -> tuple[str, ...]:
    """The table that Mozilla's checkpoints leave out."""
    marks, phonemes = (
        (characters["pad"], characters["eos"], characters["bos"]),
        sorted(characters["phonemes"]),
    )
    if use_phonemes:
        return (*marks, *phonemes, *characters["punctuations"])
    return (*marks, *characters["characters"], *(f"@{phoneme}" for phoneme in phonemes))


def mozilla_text(text: str, use_phonemes: bool) -> str:
    """Lower-case English, or its IPA. Those voices learned eSpeak's IPA, which CMUdict's only comes close to."""
    spelled = re.sub('["“”]', "", spell_out(text))
    if not use_phonemes:
        return spelled.lower()

    def to_ipa(word: re.Match[str]) -> str:
        return "".join(_IPA.get(phoneme) or _IPA[phoneme.rstrip("012")] for phoneme in pronounce(word[0]))

    return re.sub(r"(?:[A-Za-z]\.){2,}|[A-Za-z]+(?:'[A-Za-z]+)*", to_ipa, spelled)
