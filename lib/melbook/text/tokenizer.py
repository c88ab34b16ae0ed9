"""Text to the ids that a model reads: a front end, and a voice's table of symbols."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name

from melbook.errors import MelbookError, check_choice, first_few, warn
from melbook.files.writing import PathLike
from melbook.text.espeak import INLINE_IPA, check_language, is_english
from melbook.text.front_end import END, PAD, PAUSES, START, FrontEnd
from melbook.text.typography import one_line

_FRONT_ENDS = {  # by name, so that a voice imports only its own
    "espeak": "front_end:Espeak",
    "characters": "front_end:Characters",
    "cmudict": "cmudict:CMUdict",
    "mozilla-phonemes": "mozilla:MozillaPhonemes",
    "mozilla-characters": "mozilla:Mozilla",
}


@dataclass(frozen=True)
class Tokens:
    """A text in the form that a model reads, as `Tokenizer.encode` returns it."""

    ids: tuple[int, ...]
    """The number of each token."""
    symbols: tuple[str, ...]
    """The sound, letter or pause that each id stands for."""
    unspoken: tuple[str, ...]
    """The characters that could not be spoken, and were left out."""
    substituted: tuple[tuple[str, str], ...] = ()
    """Each sound that the voice never learned, with the near one that stands in for it."""
    doubts: tuple[str, ...] = ()
    """A message for each thing that was passed over, or was read as written since it has several readings."""


@dataclass(frozen=True)
class Tokenizer:
    """Turns text into tokens: the numbered sounds or letters that a speech model reads.

    The default reads American English with eSpeak. For a corpus or another language, call `Tokenizer.for_texts`.

    >>> Tokenizer().encode("Hi!").symbols
    ('<start>', 'h', 'ˈa', 'ɪ', '!', '<end>')
    """  # noqa: RUF002

    mode: str = "espeak"
    """How text is read: `espeak` (or `phonemes`) for eSpeak's sounds, `cmudict` for CMUdict's, or `characters`."""
    symbols: tuple[str, ...] = ()
    """Every symbol that it can give. A symbol's id is its index here. By default they are those of English."""
    marks_ends: bool = True
    """Whether a text is wrapped in start and end tokens."""
    language: str = ""
    """The language, as an eSpeak code such as `nl`."""
    lexicon: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    """The user's own pronunciations, as pairs of a word and how to say it. `with_lexicon` adds to them."""

    def __post_init__(self) -> None:
        if self.mode in ("phonemes", "espeak"):
            object.__setattr__(self, "mode", "espeak")
            object.__setattr__(self, "language", self.language or "en-us")
        check_choice("The text mode", self.mode, _FRONT_ENDS)
        object.__setattr__(self, "symbols", tuple(self.symbols or (PAD, START, END, *PAUSES, *self.front_end.alphabet)))

    @classmethod
    def for_texts(
        cls,
        texts: Iterable[str],
        mode: str = "phonemes",
        *,
        language: str | None = None,
        lexicon: PathLike | None = None,
        extends: "Tokenizer | None" = None,
    ) -> "Tokenizer":
        """Make a tokenizer whose symbols are the sounds or letters that `texts` use.

        - `mode` is `phonemes` for eSpeak's sounds, `characters` for letters, or `cmudict`.
        - `language` is an eSpeak code, such as `nl`. For phonemes it is `en-us` by default.
        - `lexicon` is a file of your own pronunciations.
        - `extends` is an earlier tokenizer, whose symbols keep their ids. In the same language, its lexicon stays too.

        >>> Tokenizer.for_texts(["A cab."], "characters").encode("Cab.").symbols
        ('<start>', 'c', 'a', 'b', '.', '<end>')
        """
        if mode in ("phonemes", "espeak"):
            language = check_language(language or "en-us")
            if language.startswith("cmn"):
                raise MelbookError(
                    "eSpeak writes Mandarin's first and fourth tones alike, so a voice could not tell them apart. "
                    "Write the texts in pinyin with tone marks, and set text_mode to characters in train_voice."
                )
        elif mode == "cmudict":
            if language and not is_english(language.lower().replace("_", "-")):
                raise MelbookError(
                    f"CMUdict has only English, but language is {language!r}. Set text_mode to phonemes."
                )
            language = None
        reader = cls(mode, language=(language or "").lower())
        if extends and extends.language == reader.language:
            reader = replace(reader, lexicon=extends.lexicon)
        elif extends and extends.lexicon:
            warn(
                f"The base's lexicon is for {extends.language or 'its own language'}, so it is not used for {language}."
            )
        reader = reader.with_lexicon(lexicon)
        sounds = reader.front_end.sounds(reader._respell(text) for text in texts)
        first = extends.symbols if extends else (PAD, START, END, *PAUSES)
        return replace(reader, symbols=tuple(dict.fromkeys((*first, *sounds))))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    def ids_of(self, symbols: Iterable[str]) -> list[int]:
        """Return the id of each of `symbols`, leaving out any that this tokenizer does not have."""
        return [self._ids[symbol] for symbol in symbols if symbol in self._ids]

    @property
    def front_end(self) -> FrontEnd:
        kind: type[FrontEnd] = resolve_name(f"melbook.text.{_FRONT_ENDS[self.mode]}")
        return kind(self.language)

    def with_lexicon(self, lexicon: PathLike | None) -> "Tokenizer":
        """Return a copy that also has the pronunciations in the file `lexicon`. They override any that this one has."""
        if lexicon is None:
            return self
        from melbook.text.lexicon import read_lexicon

        entries = read_lexicon(lexicon)
        if not self.front_end.reads_ipa and (words := [word for word, said in entries if INLINE_IPA.search(said)]):
            raise MelbookError(
                f"{lexicon} has IPA for {first_few(words)}, which only eSpeak voices read. Respell them."
            )
        return replace(self, lexicon=tuple((dict(self.lexicon) | dict(entries)).items()))

    def _respell(self, text: str) -> str:
        if not self.lexicon:
            return text
        from melbook.text.lexicon import respell

        return respell(one_line(text, self.language), self.lexicon)

    def words(self, text: str) -> str:
        """Return `text` as it will be read: with the lexicon applied, and numbers and the like in words."""
        return self.front_end.words(self._respell(text))

    def encode(self, text: str) -> Tokens:
        """Turn `text` into `Tokens`. It is an error if nothing in the text can be spoken."""
        if not text.strip():
            raise MelbookError("The text is empty: there is nothing to say.")
        front_end, respelled = self.front_end, self._respell(text)
        spoken, unspoken, substituted = front_end.read(respelled, self.symbols)
        if not spoken:
            raise MelbookError(f"Nothing in {text[:60]!r} can be spoken.{'' if text.isascii() else front_end.hint}")
        if self.marks_ends:
            start, end = front_end.ends(self.symbols)
            spoken = [start, *spoken, end]
        left_out, doubts = (tuple(dict.fromkeys(each)) for each in (unspoken, front_end.doubts(respelled)))
        return Tokens(tuple(self.ids_of(spoken)), tuple(spoken), left_out, tuple(substituted.items()), doubts)
