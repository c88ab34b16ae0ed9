"""Sentences to judge a voice with when there are too few recordings to keep any back."""

from melbook.errors import MelbookError
from melbook.files.places import bundled
from melbook.files.reading import read_text
from melbook.files.writing import PathLike
from melbook.text.tokenizer import Tokenizer


def written_sentences(tokenizer: Tokenizer, path: PathLike | None = None) -> list[str]:
    """Return sentences on which to test a voice: the lines of the file `path`, or else bundled ones.

    Each line of `path` is checked to be speakable by `tokenizer`. The bundled sentences are model-written, and nothing
    bundled trained on them. There are some for English, Dutch, French, German and Spanish. For any other language, and
    for a tokenizer of letters, the list is empty.

    >>> from melbook.text import Tokenizer
    >>> written_sentences(Tokenizer("espeak", language="de"))[2]
    'Möchtest du noch eine Tasse Kaffee trinken?'
    """
    if path is None:
        language = {"espeak": tokenizer.language, "cmudict": "en"}.get(tokenizer.mode, "").partition("-")[0]
        source = bundled("data/test_sentences") / f"{language}.txt"
        return read_text(source).splitlines() if source.is_file() else []
    lines = {number: line.strip() for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}
    if not lines:
        raise MelbookError(f"{path} is empty. Write one sentence on each line, or leave the parameter out.")
    for number, line in lines.items():
        try:
            tokenizer.encode(line)
        except MelbookError as error:
            raise MelbookError(f"{path}, line {number}: {error} Change that line, or remove it.") from None
    return list(lines.values())
