from .captions import clean_caption as clean_caption
from .cmudict import pronounce as pronounce
from .english import spell_out as spell_out
from .tokenizer import Tokenizer as Tokenizer, Tokens as Tokens
