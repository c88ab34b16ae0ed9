from .captions import clean_caption as clean_caption
from .normaliser import spell_out as spell_out
from .pronunciation import pronounce as pronounce
from .tokenizer import Tokenizer as Tokenizer, Tokens as Tokens
