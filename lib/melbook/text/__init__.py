"""Text for speaking, and captions for matching."""

from melbook.text.captions import clean_caption
from melbook.text.english import spell_out
from melbook.text.pronounce import pronounce
from melbook.text.tokenizer import Tokenizer, Tokens

__all__ = ["Tokenizer", "Tokens", "clean_caption", "pronounce", "spell_out"]
