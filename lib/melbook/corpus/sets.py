"""A corpus as three sets: one to train on, one to choose a checkpoint by, and one to judge the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from melbook.corpus.clips import Clip
from melbook.corpus.manifest import write_manifest
from melbook.corpus.speech_corpus import SpeechCorpus, prepare_corpus, sentence_key
from melbook.errors import MelbookError, counted, first_few, warn
from melbook.files.reading import read_text
from melbook.files.writing import PathLike
from melbook.media.kinds import kind_of

_VALIDATION_SENTENCES, _VALIDATION_SHARE = 16, 0.02
_TEST_SHARE, _SHORT_TEST_SHARE = 0.1, 0.05


@dataclass(frozen=True)
class Sets:
    """A corpus in three parts, as `split_sets` returns it."""

    train: SpeechCorpus
    """The clips that the model learns from."""
    validation: SpeechCorpus | None
    """The clips on which the loss is checked during training. None if the corpus is too small to spare any."""
    test: SpeechCorpus
    """The clips on which the finished voice is judged. It is empty if the corpus is learned whole."""
    leaks: int = 0
    """How many clips of `validation` and `test` say a sentence that an earlier set has too."""

    def __str__(self) -> str:
        checked = len(self.validation) if self.validation else 0
        trained = counted(len(self.train), "clip")
        return f"{trained} to train on, {checked} for validation and {len(self.test)} to test with."

    def write(self, folder: PathLike) -> None:
        """Store the split, as the manifests `train.jsonl`, `validation.jsonl` and `test.jsonl` in `folder`."""
        for name, part in {"train": self.train, "validation": self.validation, "test": self.test}.items():
            write_manifest(Path(folder, f"{name}.jsonl"), [clip.record for clip in part.clips] if part else [])


def _names_of(clip: Clip) -> set[str]:
    """Its id, and each tail of its path with and without the ending: `a`, `a.wav`, `wavs/a`, `wavs/a.wav` and so on."""
    parts = Path(clip.record.paths[0]).absolute().as_posix().split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    return {clip.record.id, *tails, *map(_without_ending, tails)}


def _without_ending(name: str) -> str:
    return name.rpartition(".")[0] if kind_of(name) else name


def _named_clips(corpus: SpeechCorpus, path: Path, encoding: str) -> SpeechCorpus | None:
    """The clips of `corpus` that a file names, one on each line. None if it is another kind of list."""
    places: dict[str, set[int]] = {}
    for index, clip in enumerate(corpus.clips):
        for name in _names_of(clip):
            places.setdefault(name, set()).add(index)

    def named_by(line: str) -> set[int]:
        name = line.strip("\"',;").replace("\\", "/").removeprefix("./")
        found = places.get(line) or places.get(name) or places.get(_without_ending(name), set())
        if found and (beside := path.parent / name).is_file() and kind_of(name):
            # A recording that lies beside the list is meant, and not its namesake in the corpus.
            return {at for at in found if Path(corpus.clips[at].record.paths[0]).resolve() == beside.resolve()}
        return found

    lines = filter(None, map(str.strip, read_text(path, encoding=encoding).splitlines()))
    named = {line: named_by(line) for line in lines}
    if not any(named.values()):
        return None
    if unknown := [line for line, found in named.items() if not found and not line.startswith("#")]:
        warn(f"{path} names clips that the corpus lacks, or could not use: {first_few(unknown)}.")
    if shared := [line for line, found in named.items() if len({corpus.clips[at].record.paths for at in found}) > 1]:
        raise MelbookError(f"{path}: several files are called {first_few(shared)}. Put each one's folder before it.")
    return corpus.subset(sorted(set().union(*named.values())))


def _read_set(corpus: SpeechCorpus, source: PathLike, name: str, reading: dict[str, Any]) -> SpeechCorpus:
    path = Path(source).expanduser()
    if path.is_file() and (named := _named_clips(corpus, path, reading.get("encoding", "auto"))):
        return named
    try:
        found = prepare_corpus(
            path, tokenizer=corpus.tokenizer, settings=corpus.settings, pitch=corpus.has_pitch, **reading
        )
    except MelbookError as error:
        hint = f" To name clips of the corpus, list only their names, such as {corpus.clips[0].record.id}."
        raise MelbookError(f"{name}: {error}{hint if path.is_file() else ''}") from error
    if found.rejected:
        warn(f"Left out of {name}: {first_few(f'{each.name} ({each.reason})' for each in found.rejected)}.")
    return found


def _without(train: SpeechCorpus, other: SpeechCorpus, name: str) -> SpeechCorpus:
    """`train` less the recordings that `other` has, under whatever name."""
    taken = {clip.identity for clip in other.clips}
    kept = [index for index, clip in enumerate(train.clips) if clip.identity not in taken]
    if not kept:
        raise MelbookError(f"{name} has every clip of the corpus, which leaves none to train on. Give a shorter list.")
    if len(kept) < len(train):
        shared = counted(len(train) - len(kept), "recording")
        warn(f"The corpus shares {shared} with {name}. What they share is kept out of training.")
    return train.subset(kept)


def _leaks(earlier: SpeechCorpus, later: SpeechCorpus, names: str) -> Sequence[Clip]:
    sentences = {sentence_key(clip) for clip in earlier.clips}
    leaked = [clip for clip in later.clips if sentence_key(clip) in sentences]
    if leaked:
        warn(
            f"A leak: {names} share the sentences of {first_few(clip.record.id for clip in leaked)}, "
            "so the figures will be too good. Take them out of one of the two."
        )
    return leaked


def split_sets(
    corpus: SpeechCorpus,
    *,
    validation: PathLike | None = None,
    test: PathLike | None = None,
    test_sentences: int = 40,
    max_share: float | None = None,
    **reading: Any,
) -> Sets:
    """Divide a corpus. A set that is not given is kept back from it, as by `SpeechCorpus.split`.

    `validation` and `test` are folders or manifests, read with the `reading` options of `prepare_corpus`, or files that
    name clips of the corpus, one on each line. Their recordings never train. A sentence in two sets gets a warning.
    By default the test takes at most a tenth of the sentences, or a twentieth of those of a short corpus.

    >>> print(split_sets(prepare_corpus(limit=10)))
    8 clips to train on, 1 for validation and 1 to test with.
    """
    sources = {"validation": validation, "test": test}
    given = {name: _read_set(corpus, source, name, reading) for name, source in sources.items() if source}
    train = corpus
    for name, other in given.items():
        train = _without(train, other, name)
    checking, testing = given.get("validation"), given.get("test")
    if testing is None:
        share = max_share or (_SHORT_TEST_SHARE if corpus.is_short else _TEST_SHARE)
        train, testing = train.split(test_sentences, max_share=share)
    if checking is None and len({sentence_key(clip) for clip in train.clips}) > 1:
        train, checking = train.split(_VALIDATION_SENTENCES, max_share=_VALIDATION_SHARE)
    leaked = [*_leaks(train, testing, "training and test")]
    if checking is not None:
        if both := {clip.identity for clip in checking.clips} & {clip.identity for clip in testing.clips}:
            raise MelbookError(
                f"validation and test share {counted(len(both), 'recording')}, so the test would help to choose a "
                "checkpoint. Take them out of one list, or leave validation out."
            )
        leaked += [
            *_leaks(train, checking, "training and validation"),
            *_leaks(checking, testing, "validation and test"),
        ]
    return Sets(train, checking, testing, len({clip.identity for clip in leaked}))
