"""A corpus that is ready for training. Its mels stay on disk until a batch needs them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import xxhash
from tqdm.auto import tqdm

from melbook.corpus.bandwidth import settings_for
from melbook.corpus.batching import Example
from melbook.corpus.clips import Clip, too_long, training_audio
from melbook.corpus.feature_cache import cached, clip_identity, read_cached
from melbook.corpus.manifest import as_manifest
from melbook.corpus.records import Record
from melbook.errors import MelbookError, WriteError, check_positive, counted, first_few, warn
from melbook.features.mel import Mel, MelSettings, mel_spectrogram
from melbook.features.pitch import Pitch, track_pitch
from melbook.files.places import bundled
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.text.front_end import PAUSES
from melbook.text.language_check import language_warning
from melbook.text.tokenizer import Tokenizer

_FRAMES_PER_TOKEN = 2  # the least that the aligner can place
_SHORT_SECONDS = 20 * 60


def sentence_key(clip: Clip) -> int:
    """The same for two takes of a sentence, however they were punctuated."""
    text = unicodedata.normalize("NFKC", clip.text).casefold()
    return xxhash.xxh3_64_intdigest("".join(char for char in text if unicodedata.category(char)[0] in "LMN").encode())


@dataclass(frozen=True)
class Rejected:
    name: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class SpeechCorpus:
    """Clips that are ready for training, with their tokens and cached mels. `prepare_corpus` makes one.

    `corpus[i]` is an `Example`, so a corpus also serves as a torch dataset.
    """

    clips: tuple[Clip, ...]
    tokenizer: Tokenizer
    settings: MelSettings
    """The settings with which the mels were computed."""
    speakers: tuple[str, ...]
    """The speakers' names. A speaker's number is its index here."""
    rejected: tuple[Rejected, ...] = ()
    """The clips that were left out, each with a `name` and a `reason`."""
    origin: str = ""
    """The layout that was read, and one row of it."""

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> Example:
        clip = self.clips[index]
        speaker = self.speakers.index(clip.record.speaker or "")
        pitch = self.pitch(index).values if clip.pitch else None
        return Example(clip.record.id, torch.tensor(clip.tokens.ids), self.mel(index).values, None, speaker, pitch)

    def __repr__(self) -> str:
        return f"SpeechCorpus({len(self)} clips, {self.seconds / 60:.1f} minutes)"

    @property
    def texts(self) -> list[str]:
        """The transcript of each clip."""
        return [clip.text for clip in self.clips]

    @property
    def lengths(self) -> list[int]:
        """The length of each clip, in frames."""
        return [clip.frames for clip in self.clips]

    @property
    def seconds(self) -> float:
        """The length of all the clips together, in seconds."""
        return sum(self.lengths) / self.settings.frame_rate

    @property
    def is_short(self) -> bool:
        """Whether it has under twenty minutes: too little to learn speech from nothing, or to spare many clips."""
        return self.seconds < _SHORT_SECONDS

    def mel(self, index: int) -> Mel:
        """Return the mel spectrogram of the clip at `index`, `(frames, n_mels)`."""
        return Mel(torch.from_numpy(read_cached(self.clips[index].features)).float(), self.settings)

    @property
    def has_pitch(self) -> bool:
        return all(clip.pitch for clip in self.clips)

    def pitch(self, index: int) -> Pitch:
        """Return a clip's pitch and voicing at each frame."""
        if (path := self.clips[index].pitch) is None:
            raise MelbookError("This corpus has no pitch. Prepare it with pitch=True.")
        return Pitch(torch.from_numpy(read_cached(path)))

    def audio(self, index: int) -> Audio:
        """Return the sound from which the mel of the clip at `index` was made."""
        return training_audio(self.clips[index].record, self.settings.sample_rate)

    def subset(self, indices: Iterable[int]) -> "SpeechCorpus":
        """Return a corpus of only the clips at `indices`."""
        return replace(self, clips=tuple(self.clips[index] for index in indices), rejected=())

    def suited_to(self, tokenizer: Tokenizer, settings: MelSettings, *, pitch: bool) -> "SpeechCorpus":
        """Return these clips as a model with this tokenizer and these mel settings takes them."""
        reads_alike = tokenizer == self.tokenizer and tokenizer.lexicon == self.tokenizer.lexicon
        if reads_alike and settings == self.settings and (self.has_pitch or not pitch):
            return self
        clips, rejected = _prepare_all([clip.record for clip in self.clips], tokenizer, settings, np.inf, pitch)
        if rejected:
            warn(f"Left out, for this model: {first_few(f'{each.name} ({each.reason})' for each in rejected)}.")
        return replace(self, clips=clips, tokenizer=tokenizer, settings=settings, rejected=self.rejected + rejected)

    def split(self, held_out: int = 40, *, max_share: float = 0.1) -> tuple["SpeechCorpus", "SpeechCorpus"]:
        """Return two corpora: the clips to train on, and the clips of `held_out` sentences that are kept back.

        At least one sentence is kept back, and at most the fraction `max_share` of them all. The text alone decides
        which, so every run on a corpus is judged on the same sentences, and two takes of a sentence stay together.
        """
        check_positive(held_out=held_out)
        keys = [sentence_key(clip) for clip in self.clips]
        takes = Counter(keys)
        if len(takes) < 2:
            raise MelbookError("The corpus needs at least two different sentences: one to train on and one to test.")
        wanted, room = max(1, min(held_out, int(max_share * len(takes)))), max_share * len(self)
        chosen: set[int] = set()
        for key in sorted(takes):
            if len(chosen) < wanted and takes[key] <= room:
                chosen.add(key)
                room -= takes[key]
        chosen = chosen or {min(sorted(takes), key=takes.__getitem__)}
        unseen = np.array([key in chosen for key in keys])
        return self.subset(np.flatnonzero(~unseen)), self.subset(np.flatnonzero(unseen))

    def with_shuffled_transcripts(self, seed: int = 0) -> "SpeechCorpus":
        """Return a copy in which each clip has the text of another of about its length, as a control experiment.

        No model can learn to read from it, so it shows what a measure reports when nothing has been learned.
        """
        order = np.argsort(
            [len(clip.tokens.ids) for clip in self.clips] + np.random.default_rng(seed).random(len(self))
        )
        clips = list(self.clips)
        for group in np.array_split(order, max(1, len(order) // 4)):
            for own, other in zip(group, np.roll(group, 1), strict=True):
                record = replace(clips[own].record, texts=self.clips[other].record.texts)
                clips[own] = replace(clips[own], record=record, tokens=self.clips[other].tokens)
        return replace(self, clips=tuple(clip for clip in clips if _fits(clip)))

    def symbol_counts(self) -> dict[str, int]:
        """Count how often each sound or letter occurs, the commonest first. Those that never occur count 0."""
        counts = Counter(symbol for clip in self.clips for symbol in clip.tokens.symbols)
        sounds = (symbol for symbol in self.tokenizer.symbols if symbol not in PAUSES and symbol[:1] != "<")
        return {symbol: counts[symbol] for symbol in sorted(sounds, key=lambda symbol: -counts[symbol])}

    def summary(self) -> str:
        """Describe the corpus in a few lines, and list every clip that was left out, with the reason."""
        seconds = np.array(self.lengths) / self.settings.frame_rate
        lines = [
            f"{counted(len(self), 'clip')}, {self.seconds / 60:.1f} minutes. "
            f"Clips last {seconds.min():.1f} to {seconds.max():.1f} s. "
            f"The sample rate is {self.settings.sample_rate} Hz."
        ]
        lines += [f"The speakers are {first_few(self.speakers)}."] if len(self.speakers) > 1 else []
        lines += [self.origin] if self.origin else []
        if rare := dict(pair for clip in self.clips for pair in clip.tokens.substituted):
            lines.append(
                f"Too rare to learn, and said as a near sound: {first_few(map(' as '.join, rare.items()), 12)}."
            )
        if missing := [symbol for symbol, count in self.symbol_counts().items() if not count]:
            lines.append(f"Never heard, so the voice will have to guess them: {first_few(missing, 12)}.")
        if len(self.speakers) > 1 and (unnamed := [each.record.id for each in self.clips if not each.record.speaker]):
            lines.append(f"With no speaker, and so taken for one more: {first_few(unnamed)}.")
        takes = Counter((Path(clip.record.paths[0]).with_suffix(""), clip.record.start) for clip in self.clips)
        if repeated := [path.name for (path, _), count in takes.items() if count > 1]:
            lines.append(f"Listed more than once, and used each time: {first_few(repeated)}.")
        if self.rejected:
            lines += [
                f"{len(self.rejected)} left out:",
                *(f"  {each.name}: {each.reason}" for each in self.rejected),
            ]
        return "\n".join(lines)


def demo_corpus() -> Path:
    """Return the folder of the bundled corpus, which is synthetic speech of model-written sentences."""
    return bundled("data/demo")


def _fits(clip: Clip) -> bool:
    return clip.frames >= _FRAMES_PER_TOKEN * sum(symbol not in PAUSES for symbol in clip.tokens.symbols)


def _prepare(
    record: Record, tokenizer: Tokenizer, settings: MelSettings, max_seconds: float, pitch: bool
) -> Clip | Rejected:
    @cache  # so that the mel and the pitch share one decoding
    def analysed() -> tuple[np.ndarray, Mel]:
        samples = training_audio(record, settings.sample_rate, max_seconds).mono()
        return samples, mel_spectrogram(samples, settings)

    try:
        if len(record.paths) != 1:
            raise MelbookError("names several files" if record.paths else "a piped command, which is never run")
        if record.media_type == "image":
            raise MelbookError("an image, not speech")
        identity = clip_identity(record, settings)
        features, frames = cached(identity, "mel", lambda: analysed()[1].values.numpy().astype(np.float16))
        if frames > max_seconds * settings.frame_rate + 1:
            raise MelbookError(too_long(max_seconds, frames / settings.frame_rate))
        if len(record.texts) != 1:
            raise MelbookError("has several texts" if record.texts else "has no transcript")
        clip = Clip(record, tokenizer.encode(record.texts[0]), frames, features, identity)
        if clip.tokens.unspoken:
            raise MelbookError(f"its transcript has characters that cannot be spoken: {' '.join(clip.tokens.unspoken)}")
        if not _fits(clip):
            raise MelbookError(f"its transcript is too long for {frames / settings.frame_rate:.1f} s of sound")
        if pitch:
            clip = replace(clip, pitch=cached(identity, "pitch", lambda: track_pitch(*analysed()).values.numpy())[0])
        return clip
    except WriteError:  # a full cache is not the clip's fault
        raise
    except MelbookError as error:
        return Rejected(record.id, str(error))


def _prepare_all(
    records: Sequence[Record], tokenizer: Tokenizer, settings: MelSettings, max_seconds: float, pitch: bool
) -> tuple[tuple[Clip, ...], tuple[Rejected, ...]]:
    pool = ThreadPoolExecutor(min(16, torch.get_num_threads()))
    try:
        work = pool.map(lambda record: _prepare(record, tokenizer, settings, max_seconds, pitch), records)
        results = list(tqdm(work, "Preparing clips", len(records), delay=3, mininterval=2))
    finally:
        pool.shutdown(cancel_futures=True)
    clips = tuple(result for result in results if isinstance(result, Clip))
    rejected = tuple(result for result in results if isinstance(result, Rejected))
    if not clips:
        raise MelbookError(f"No clip can be used. {first_few((f'{each.name}: {each.reason}' for each in rejected), 3)}")
    return clips, rejected


def prepare_corpus(
    source: Any = None,
    *,
    language: str | None = None,
    lexicon: PathLike | None = None,
    text_mode: Literal["phonemes", "characters", "cmudict"] = "phonemes",
    tokenizer: Tokenizer | None = None,
    sample_rate: int | str = "auto",
    settings: MelSettings | None = None,
    pitch: bool = True,
    limit: int | None = None,
    max_seconds: float = 20.0,
    layout: str = "auto",
    columns: str | Sequence[str] = "",
    encoding: str = "auto",
) -> SpeechCorpus:
    """Read and check a speech corpus, compute its tokens, mels and pitch, and cache them for training.

    - `source` is anything that `read_manifest` takes, a list of records, or an `Audit`, whose usable clips are taken.
      None is the bundled corpus.
    - `language` is an eSpeak code. By default it is that of the audit or the clips, and otherwise `en-us`.
    - `lexicon` is a file of your own pronunciations.
    - `text_mode` is `phonemes` for eSpeak's sounds, `characters` for letters, or `cmudict`. A `tokenizer` takes the
      place of all three.
    - `sample_rate` is 16000, 24000 or `auto`, which goes by the highest frequencies in the recordings. Mel `settings`
      override it.
    - Without `pitch`, a model that is built for the corpus predicts none, and so cannot use the trained vocoder.
    - `limit` keeps only that many of the first records.
    - `max_seconds` is the longest clip to use. Longer clips, and others that cannot be used, are listed in the result's
      `rejected`, with the reason.
    - `layout`, `columns` and `encoding` are passed to `read_manifest`.

    >>> train, unseen = prepare_corpus(limit=10).split(1)
    >>> len(train), len(unseen), train[0].mel.shape[1]
    (9, 1, 80)
    """
    check_positive(max_seconds=max_seconds, limit=1 if limit is None else limit)
    manifest = as_manifest(demo_corpus() if source is None else source, layout, columns, encoding)
    records = manifest[:limit]
    texts = [text for record in records for text in record.texts]
    if tokenizer is None:
        tokenizer = Tokenizer.for_texts(texts, text_mode, language=language or manifest.language, lexicon=lexicon)
    if tokenizer.language and (doubt := language_warning(texts, tokenizer.language)):
        warn(doubt)
    settings = settings or settings_for(records, sample_rate, max_seconds)
    clips, rejected = _prepare_all(records, tokenizer, settings, max_seconds, pitch)
    speakers = tuple(sorted({clip.record.speaker or "" for clip in clips}))
    return SpeechCorpus(clips, tokenizer, settings, speakers, rejected, manifest.summary())
