"""The tunes of punctuation, by rule: a question rises, a comma stays up, and an exclamation falls from a height.

A few minutes of recordings hold too few questions to learn from. Each rule adds only what the predicted tune lacks, so
a voice that has learned to ask keeps its own way. It is all tensor operations on the symbols, which the export keeps.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from melbook.speech.models.intonation import glide
from melbook.text.front_end import END, PAD, PAUSES, START
from melbook.text.tokenizer import Tokenizer

SEMITONE = math.log(2) / 3  # on the scale of `to_units`
# In semitones over the sentence's mean pitch:
_QUESTION_START, _QUESTION_END, _OWN_QUESTION = 0.0, 7.0, 3.0
_COMMA_END = 0.5
_EXCLAMATION_PEAK, _EXCLAMATION_LIFT = 4.0, 1.0
_SHORTEST_TURN, _LONGEST_TURN, _ENDING = 0.15, 0.5, 0.06  # seconds
_REPLY_PACE, _REPLY_LIFT, _LONGEST_REPLY = 0.8, 0.5, 8  # its speed, its share of an exclamation, and its sounds
_TOP = 0.8  # the share of its turn that a question takes to rise, since a voice fades before its last sound ends

_UNPITCHED = " pbtdkɡgfvθðszʃʒhxçcqʔ"  # pauses, stops and fricatives
_TONE_LANGUAGES = ("cmn", "yue", "hak", "vi", "th", "shn", "my")  # where a rise would make another word
_QUESTION_WORDS = {
    "en": "what what's when when's where where's which who who's whom why how how's",
    "de": "was wann wo woher wohin wer wen wem warum wieso wie welche welcher welches",
    "nl": "wat wanneer waar wie waarom hoe hoeveel welk welke",
    "fr": "quand où qui pourquoi comment combien quel",
    "es": "qué cuándo dónde quién cómo cuál cuánto",
    "it": "che cosa quando dove chi perché come quale quanto",
    "pt": "que quando onde quem como qual quanto",
    "pl": "co kiedy gdzie kto dlaczego jak ile który",
    "ru": "что когда где куда кто почему как сколько какой",
}


def is_stressed(symbol: str) -> bool:
    """Whether it is a vowel with the main stress, in the IPA or in CMUdict's names."""
    return symbol[0] == "ˈ" or (len(symbol) == 3 and symbol[-1] == "1")


def _letter(symbol: str) -> str:
    """A sound without its stress and length, which depend on the sentence. Any pause is a space."""
    letter = symbol.lstrip("ˈˌ")[:1].lower().replace("ɾ", "t")
    return " " if symbol in (PAD, START, END, *PAUSES) else letter or " "


class _Symbols(NamedTuple):
    kinds: Tensor  # (symbols, 6): is it pitched, stressed, a comma, an exclamation mark, a question mark, any stop
    letters: Tensor  # (symbols,)
    question_words: Tensor  # (words, letters), with a pause after each word and then -1


@lru_cache(maxsize=16)
def _describe(tokenizer: Tokenizer) -> tuple[list[list[float]], list[int], list[list[int]]]:
    language = tokenizer.language.partition("-")[0] or "en"
    marks = ("", "", "") if language in _TONE_LANGUAGES else ",!?"
    kinds = [
        [_letter(each) not in _UNPITCHED, is_stressed(each), *(each == mark for mark in marks), each in PAUSES[1:]]
        for each in tokenizer.symbols
    ]
    written = _QUESTION_WORDS.get(language, "").split()
    said = (tokenizer.front_end.transcribe(word, tokenizer.symbols) for word in written)
    words = ["".join(map(_letter, sounds)).strip() + " " for sounds in said] or ["\0"]
    padded = [[*map(ord, word), *[-1] * (max(map(len, words)) - len(word))] for word in words]
    return [[*map(float, row)] for row in kinds], [ord(_letter(each)) for each in tokenizer.symbols], padded


def _asks_openly(tokens: Tensor, symbols: _Symbols) -> Tensor:
    """1 for each token that begins a word such as "where", `(batch, tokens)`."""
    words, following, ahead = symbols.question_words, symbols.letters[tokens], []
    for _ in words[0].tolist():
        ahead.append(following)
        following = functional.pad(following[:, 1:], (0, 1))
    matches = (torch.stack(ahead, dim=-1)[:, :, None] == words) | (words < 0)  # (batch, tokens, words, letters)
    return matches.float().amin(dim=3).amax(dim=2)


def _is_reply(tokens: Tensor, tokenizer: Tokenizer) -> Tensor:
    """1 for each sentence of one short word, `(batch, 1, 1)`."""
    is_sound = (torch.tensor(_describe(tokenizer)[1], device=tokens.device)[tokens] != ord(" ")).float()
    words = (is_sound * (1 - functional.pad(is_sound[:, :-1], (1, 0)))).sum(dim=1)
    return ((words == 1) & (is_sound.sum(dim=1) <= _LONGEST_REPLY)).float()[:, None, None]


def pace(tokens: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Each sentence's speed, `(batch, 1, 1)`. A listener has no context for a lone word, so it is said with care."""
    return 1 + (_REPLY_PACE - 1) * _is_reply(tokens, tokenizer)


def punctuate(
    tune: Tensor, mask: Tensor, owners: Tensor, tokens: Tensor, tokenizer: Tokenizer, rate: float
) -> tuple[Tensor, Tensor]:
    """Bend `tune` at the end of each phrase, as its mark asks. A full stop changes nothing.

    `tune`, its `mask` and `owners`, the place in `tokens` of each frame, are `(batch, frames)`, at `rate` a second.
    The second result is 1 for the frames that must be voiced: many people whisper a last syllable, which hides a rise.
    """
    symbols = _Symbols(*(torch.tensor(table, device=tune.device) for table in _describe(tokenizer)))
    pitched, stressed, *marks, stops = symbols.kinds[tokens].unbind(-1)
    is_sound = (symbols.letters[tokens] != ord(" ")).float()
    phrases = (functional.pad(stops[:, :-1], (1, 0)) * is_sound).cumsum(dim=1).long()  # each begins after a stop
    numbers = torch.arange(phrases.max() + 1, device=tune.device)[:, None]  # type: ignore[call-overload]
    members = (phrases[:, None] == numbers).float()  # (batch, phrases, tokens)
    # From here on, a value for each phrase is (batch, phrases, 1), and one for each frame is (batch, phrases, frames).
    comma, exclamation, question = (members @ mark[..., None] for mark in marks)
    sounds = members * is_sound[:, None]
    is_first = sounds * (sounds.cumsum(dim=2) == 1).float()
    exclamation = exclamation + _REPLY_LIFT * _is_reply(tokens, tokenizer) * (1 - comma - exclamation - question)
    question = question * (1 - is_first @ _asks_openly(tokens, symbols)[..., None])

    inside = ((phrases.gather(1, owners)[:, None] == numbers) & mask[:, None]).float()
    voiced = inside * pitched.gather(1, owners)[:, None]
    seconds = mask.float().cumsum(dim=1)[:, None] / rate
    # The tune turns between the start of the phrase's last stressed vowel and the end of its voice.
    is_new = (owners != functional.pad(owners[:, :-1], (1, 0))).float()
    accent = (inside * (stressed.gather(1, owners) * is_new)[:, None] * seconds).amax(dim=2, keepdim=True)
    end = (voiced * seconds).amax(dim=2, keepdim=True)
    progress = 1 - (end - seconds) / (end - accent).clamp(_SHORTEST_TURN, _LONGEST_TURN)
    turn, ramp = inside * (progress >= 0).float(), progress.clamp(0, 1)

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(dim=2, keepdim=True) / weights.sum(dim=2, keepdim=True).clamp(min=1)

    height = (tune[:, None] - mean(tune[:, None], voiced.sum(dim=1, keepdim=True))) / SEMITONE
    ending, peak = mean(height, voiced * (end - seconds < _ENDING).float()), mean(height, voiced * turn * (1 - ramp))
    rise = _QUESTION_START + (_QUESTION_END - _QUESTION_START) * (ramp / _TOP).clamp(max=1)
    asking = question * (_OWN_QUESTION - ending).clamp(0, 1) * turn
    has_room = (voiced.sum(dim=2, keepdim=True) > _SHORTEST_TURN * rate).float()  # to fall in, and so to be kept up
    going_on = has_room * (_COMMA_END - ending).clamp(min=0) * ramp * turn
    lack = (1 - peak / _EXCLAMATION_PEAK).clamp(0, 1)
    exclaiming = lack * (_EXCLAMATION_LIFT * inside + _EXCLAMATION_PEAK * (1 - ramp) * turn)
    change = (asking * (rise - height) + comma * going_on + exclamation * exclaiming).sum(dim=1)
    return tune + SEMITONE * glide(change, mask), (asking * voiced).sum(dim=1)
