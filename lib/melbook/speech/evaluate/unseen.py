"""What a voice is judged on: the clips that its training kept back, and written sentences."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from melbook.corpus.manifest import read_manifest
from melbook.corpus.speech_corpus import SpeechCorpus, prepare_corpus
from melbook.errors import MelbookError, warn
from melbook.files.places import bundled
from melbook.files.reading import read_text
from melbook.files.sources import is_url
from melbook.files.writing import PathLike
from melbook.runs.record import RECORD, read_record
from melbook.speech.models.base import VoiceSpec
from melbook.speech.train.batches import matched_to
from melbook.text.tokenizer import Tokenizer

SPLICED = (
    "melbook has no test sentences in this language, so each of these joins halves of two that the voice learned from. "
    "New words may come out worse: to test those, give a file of sentences."
)


def unseen_clips(voice: PathLike, spec: VoiceSpec, corpus: PathLike | None = None, **listing: Any) -> SpeechCorpus:
    """The test set of the run that made `voice`, prepared for its `spec`. `voice` is a run folder, or a file in one.

    `corpus` says where the recordings are now, if they have moved, and is read with `listing`: the `layout`, `columns`
    and `encoding` of `read_manifest`. A voice that has left its run folder gets the default split, with a warning.
    """
    from melbook.speech.migrations import unseen_in

    home = Path(voice).expanduser()
    home = home if home.is_dir() else home.parent
    stored = home / "test.jsonl"
    analysis: dict[str, Any] = {"tokenizer": spec.tokenizer, "settings": spec.mel, "pitch": spec.pitch}
    if stored.is_file():
        if not read_text(stored).strip():
            raise MelbookError(f"{voice} learned its whole corpus, so its run has no test clips. Choose another voice.")
        records = list(read_manifest(stored))
        if corpus:
            moved = {record.id: record.paths for record in read_manifest(corpus, **listing)}
            records = [replace(record, paths=moved.get(record.id, record.paths)) for record in records]
        if gone := [path for each in records for path in each.paths if not (is_url(path) or Path(path).exists())]:
            raise MelbookError(f"{gone[0]}, a test clip of {voice}, is missing. Set corpus to where its corpus is now.")
        unseen = prepare_corpus(records, max_seconds=3600, **analysis)
    elif (home / RECORD).exists() and "corpus" in read_record(home)["parameters"]:
        unseen = unseen_in(read_record(home), corpus, analysis, listing)
    else:
        warn(
            f"No run folder tells what {voice} was trained on, so it may have heard the sentences that judge it. "
            "Set voice to its run folder, or corpus to recordings that are new to it."
        )
        unseen = prepare_corpus(corpus, **analysis, **listing).split()[1]
    return matched_to(spec, unseen, "The voice's test set")


def written_sentences(tokenizer: Tokenizer, path: PathLike | None = None) -> list[str]:
    """Return sentences on which to test a voice: the lines of the file `path`, or else bundled ones.

    Each line of `path` is checked to be speakable by `tokenizer`. The bundled sentences are model-written, and nothing
    bundled trained on them. There are some for English, Dutch, French, German, Italian, Polish, Portuguese, Russian and
    Spanish. For any other language, and for a tokenizer of letters, the list is empty.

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


def _halves(text: str) -> tuple[str, str]:
    """Parted at the space nearest its middle. A script with no spaces is parted between two of its letters."""
    places = [at + 1 for at, char in enumerate(text) if char == " "]
    places = places or [at for at, char in enumerate(text) if at and unicodedata.category(char) == "Lo"]
    middle = min(places, key=lambda at: abs(2 * at - len(text)), default=0)
    return text[:middle], text[middle:]


def spliced_sentences(texts: Sequence[str]) -> list[str]:
    """New sentences in any language: the first half of each text, with the second half of the next.

    >>> spliced_sentences(["The cat sat down.", "My dog ran off."])
    ['The cat ran off.', 'My dog sat down.']
    """
    halves = [_halves(text) for text in dict.fromkeys(texts) if "[[" not in text]  # IPA must keep its brackets
    spliced = (first + second for (first, _), (_, second) in zip(halves, halves[1:] + halves[:1], strict=True))
    known = set(texts)
    return [text for text in dict.fromkeys(spliced) if text not in known]
