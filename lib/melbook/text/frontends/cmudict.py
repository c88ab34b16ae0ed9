"""English as ARPAbet phonemes, from the CMU Pronouncing Dictionary."""

import re
from collections.abc import Iterator, Sequence

from melbook.text.english import frozen_spell_out
from melbook.text.frontends.base import FrontEnd
from melbook.text.pronunciation import pronounce

_PIECE = re.compile(r"(?P<word>(?:[A-Za-z]\.){2,}|'?[A-Za-z]+(?:'[A-Za-z]+)*'?)|--|\s-\s|.", re.S)
_LETTER_A = re.compile(r"(?<=[a-z] )A(?![\w'.]|\s+[A-Z])|(?<=[a-z] )A(?=\.(?: |$))")  # "plan A", but not "Once A Day"
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])")


class CMUdict(FrontEnd):
    hint = " CMUdict reads only English. For another language, train a voice with language set in train_voice."

    def words(self, text: str) -> str:
        return frozen_spell_out(text)

    def transcribe(self, text: str, table: Sequence[str]) -> Iterator[str]:
        if text.isupper() and len(text.split()) > 2:  # a shouted sentence, not a row of acronyms
            text = text.lower()
        for piece in _PIECE.finditer(_LETTER_A.sub("ay", _CAMEL_CASE_JOINT.sub(" ", frozen_spell_out(text)))):
            if piece["word"]:
                yield from pronounce(piece["word"])
            else:
                yield "," if len(piece[0]) > 1 else piece[0]
