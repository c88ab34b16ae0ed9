"""From Piper's ids, one for each code point of the IPA, to a voice's tokens, one for each sound."""

from collections.abc import Sequence
from itertools import combinations

import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from torch import Tensor, nn
from torch.nn import functional

from melbook.text.front_end import END, PAD, PAUSES, START, Espeak
from melbook.text.ipa import STRESSES, is_modifier, split_sounds
from melbook.text.tokenizer import Tokenizer

_MORE_OF_THE_IPA = "ʣʤʥʧʨᵿʱˠ`[\u0325\u032c\u0361"


class _Ipa(Espeak):
    """Reads a text that is IPA already."""

    def transcribe(self, text: str, table: Sequence[str]) -> list[str]:
        return split_sounds(text)


def _endings(sounds: Sequence[str]) -> list[str]:
    """What may follow a letter: nothing, the modifiers of one of `sounds`, or any one or two of those modifiers."""
    own = {sound.lstrip(STRESSES)[1:] for sound in sounds}
    marks = sorted(set("".join(own)))
    begun = {ending[:length] for ending in own for length in range(len(ending) + 1)}
    return sorted({"", *begun, *marks, *map("".join, combinations(marks, 2))})


def _with_mark(ending: str, mark: str, endings: list[str]) -> int:
    """The place of `ending + mark`, or else of the same marks in another order, or else of `ending` itself."""
    alike = [each for each in endings if set(each) == {*ending, mark}]
    return endings.index(ending + mark if ending + mark in alike else alike[0] if alike else ending)


class Regrouping(nn.Module):
    """Does with tensors what `split_sounds` and `FrontEnd.read` do with strings.

    The front end itself fills a table with the token for each stress, letter and ending. So a sound that the voice
    never learned falls back on the same near one as in melbook. `symbols` has the code point of each of Piper's ids.
    """

    table: Tensor
    stress: Tensor
    is_mark: Tensor
    with_mark: Tensor
    is_known: Tensor
    may_follow_stop: Tensor
    pauses: Tensor
    ends: Tensor

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        sounds = [symbol for symbol in tokenizer.symbols if symbol not in (PAD, START, END, *PAUSES)]
        usual = [symbol for symbol in DEFAULT_PHONEME_ID_MAP if len(symbol) == 1]  # the first three are _, ^ and $
        self.symbols = symbols = list(dict.fromkeys([*usual, *_MORE_OF_THE_IPA, *"".join(sounds)]))
        endings, reader = _endings(sounds), _Ipa(tokenizer.language)
        self.longest_ending, self.marks_ends = max(map(len, endings)) + 1, tokenizer.marks_ends

        def token(stress: str, letter: str, ending: str) -> int:
            if letter in STRESSES or is_modifier(letter):  # these are never looked up
                return 0
            # Between two sounds, since a pause at either end would be dropped.
            spoken = reader.read(f"{sounds[0]}{stress}{letter}{ending} {sounds[0]}", tokenizer.symbols).spoken
            return tokenizer.symbols.index(spoken[1])

        tables = {
            "table": [
                [[token(stress, letter, ending) for ending in endings] for letter in symbols]
                for stress in ("", *STRESSES)
            ],
            "stress": [STRESSES.find(symbol) + 1 for symbol in symbols],
            "is_mark": [is_modifier(symbol) for symbol in symbols],
            "with_mark": [[_with_mark(ending, mark, endings) for mark in symbols] for ending in endings],
            "is_known": [not is_modifier(symbol) or symbol in endings for symbol in symbols],
            "may_follow_stop": [symbol in " .,;:!?$" for symbol in symbols],
            "pauses": tokenizer.ids_of(PAUSES),
            "ends": tokenizer.ids_of([START, END]),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table))

    def forward(self, ids: Tensor) -> Tensor:
        """`(ids,)` to `(tokens,)`. Piper's `^` and `$` count as spaces, so it does not matter where they stand."""
        ids = ids[ids != self.symbols.index("_")]
        following = functional.pad(ids[1:], (0, 1), value=self.symbols.index("$"))
        inner_dot = (ids == self.symbols.index(".")) & ~self.may_follow_stop[following]
        tokens = self._merge_pauses(self._look_up(ids[~inner_dot & self.is_known[ids]]))
        return tokens if self.marks_ends else tokens[1:-1]

    def _look_up(self, ids: Tensor) -> Tensor:
        """A token for each letter, space or mark of punctuation."""
        unmarked = ids[~self.is_mark[ids]]
        stress = functional.pad(self.stress[unmarked][:-1], (1, 0))[self.stress[unmarked] == 0]
        ids = ids[self.stress[ids] == 0]
        ending, goes_on, following = torch.zeros_like(ids), ~self.is_mark[ids], ids
        for _ in range(self.longest_ending):
            following = functional.pad(following[1:], (0, 1))
            goes_on = goes_on & self.is_mark[following]
            ending = torch.where(goes_on, self.with_mark[ending, following], ending)
        stands_alone = ~self.is_mark[ids]
        return self.table[stress, ids[stands_alone], ending[stands_alone]]

    def _merge_pauses(self, tokens: Tensor) -> Tensor:
        """Add the start and the end, and keep only the strongest pause between two sounds."""
        # A space before the end makes sure that there is a last pause.
        tokens = torch.cat([self.ends[:1], tokens, self.pauses[:1], self.ends[1:]])
        kinds = (tokens[:, None] == self.pauses).long()
        is_sound = kinds.sum(dim=1) == 0
        so_far = kinds.cumsum(dim=0)[is_sound]  # (sounds, kinds): how many of each kind came before
        ranks = torch.arange(1, len(PAUSES) + 1)
        strongest = ((so_far[1:] > so_far[:-1]) * ranks).amax(dim=1)  # in each gap, with 0 for none
        last = torch.where(strongest[-1:] == 1, PAUSES.index(".") + 1, strongest[-1:])
        after = functional.pad(torch.cat([strongest[:-1], last])[1:], (1, 1))  # no pause follows the start or the end
        pairs = torch.stack([tokens[is_sound], functional.pad(self.pauses, (1, 0), value=-1)[after]], dim=1).flatten()
        return pairs[pairs >= 0]
