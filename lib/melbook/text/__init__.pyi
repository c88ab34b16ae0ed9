from .captions import clean_caption as clean_caption
from .cmudict import pronounce as pronounce
from .directions import Direction as Direction
from .english import spell_out as spell_out
from .ssml import write_ssml as write_ssml
from .tokenizer import Tokenizer as Tokenizer, Tokens as Tokens
