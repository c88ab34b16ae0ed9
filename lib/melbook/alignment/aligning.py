"""Forced alignment: start from a voice's aligner or from nothing, adapt it to the corpus, and read its paths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from melbook.alignment.timings import Alignment, Interval, TimedClip
from melbook.alignment.words import Transcript, WordReader
from melbook.corpus.batching import Batch, BucketSampler, Example, collate
from melbook.corpus.clips import trimmed_audio
from melbook.corpus.speech_corpus import SpeechCorpus, prepare_corpus
from melbook.errors import MelbookError, check_choice, warn
from melbook.features.mel import MelSettings
from melbook.files.writing import PathLike
from melbook.speech.models.aligner import STATES, Aligner
from melbook.speech.models.base import SpeechModel
from melbook.speech.voice import load_voice
from melbook.speech.voice_file import BUNDLED
from melbook.text.ipa import nearest_sound
from melbook.text.tokenizer import Tokenizer

_SHARP = MelSettings(win_length=400)  # a voice's window is twice as long, and smears each boundary
_TEXT_MODES = {"espeak": "phonemes", "characters": "characters", "cmudict": "cmudict"}
_BATCH_FRAMES, _SCRATCH_STEPS, _SCRATCH_SECONDS = 4000, 160, 180
_PASSES, _PRIOR_FRAMES, _MOST_TO_LEARN_FROM = 4, 30.0, 600
_SPEAKER_FRAMES = 200  # how much a speaker's average counts beside one clip's


class _Clips:
    """A corpus as the aligner hears it: each clip moved to the aligner's own average sound."""

    def __init__(self, corpus: SpeechCorpus, tokenizer: Tokenizer, aligner: Aligner) -> None:
        self.corpus, self.target = corpus, aligner.average_sound()
        reader = WordReader(tokenizer)
        self.transcripts = [reader.read(text) for text in tqdm(corpus.texts, "Reading", delay=3, mininterval=2)]
        self.ids = [tokenizer.ids_of(each.symbols) for each in self.transcripts]
        self.averages = self._averages()

    def _mel(self, index: int) -> Tensor:
        return self.corpus.mel(index).values[:, : len(self.target)]

    def _averages(self) -> list[Tensor]:
        """Of each clip's speech. One word says little about the microphone, so it leans on its speaker's."""
        sums, sizes, by_speaker = [], [], defaultdict(list)
        for index, clip in enumerate(self.corpus.clips):
            mel = self._mel(index)
            levels = mel.mean(dim=1)
            speech = mel[levels >= 0.7 * levels.quantile(0.05) + 0.3 * levels.quantile(0.95) - 1e-3]
            sums.append(speech.sum(dim=0))
            sizes.append(len(speech))
            by_speaker[clip.record.speaker].append(index)
        usual = {name: sum(sums[i] for i in own) / sum(sizes[i] for i in own) for name, own in by_speaker.items()}
        return [
            (total + _SPEAKER_FRAMES * usual[clip.record.speaker]) / (size + _SPEAKER_FRAMES)
            for total, size, clip in zip(sums, sizes, self.corpus.clips, strict=True)
        ]

    def example(self, index: int) -> Example:
        mel = self._mel(index) - self.averages[index] + self.target
        # The aligner insists on silence at both ends, which a tightly cut clip lacks.
        quiet = mel[mel.mean(dim=1).argmin()].expand(STATES, -1)
        return Example(str(index), self.ids[index], torch.cat([quiet, mel, quiet]))

    def batches(self, indices: Sequence[int], epoch: int = 0) -> Iterator[Batch]:
        sampler = BucketSampler([self.corpus.clips[index].frames for index in indices], _BATCH_FRAMES)
        return (collate([self.example(indices[place]) for place in places]) for places in sampler.batches(epoch))


def _starting_model(voice: PathLike | None, text_mode: str) -> SpeechModel | None:
    if voice is None or (voice == BUNDLED and text_mode != "phonemes"):  # the base knows only eSpeak's sounds
        return None
    model = load_voice(voice).model
    if not isinstance(getattr(model, "aligner", None), Aligner):
        raise MelbookError(f"The voice {voice} was trained without an aligner. Give another voice, or none.")
    own_mode = _TEXT_MODES[model.spec.tokenizer.mode]
    if text_mode not in ("phonemes", own_mode):
        raise MelbookError(f"text_mode is {text_mode}, but the voice {voice} reads {own_mode}. Leave one of them out.")
    return model


def _aligner_from(model: SpeechModel, tokenizer: Tokenizer) -> Aligner:
    """The model's aligner, for other symbols. A sound that it lacks starts as the nearest that it has."""
    trained: Any = model.aligner
    aligner, known = Aligner(tokenizer, len(trained.cosines)), model.spec.tokenizer.symbols
    for row, symbol in enumerate(tokenizer.symbols):
        near = symbol if symbol in known else nearest_sound(symbol, known) if tokenizer.mode == "espeak" else None
        if near is not None:
            new, old = (slice(place * STATES, (place + 1) * STATES) for place in (row, known.index(near)))
            aligner.counts[new], aligner.moments[new] = trained.counts[old], trained.moments[old]
    return aligner


def _timed(corpus: SpeechCorpus, index: int, transcript: Transcript, path: np.ndarray) -> TimedClip:
    """`path` has the token of each frame, the added silence included."""
    record, settings = corpus.clips[index].record, corpus.settings
    audio, offset = trimmed_audio(record, settings.sample_rate)
    first_frames = np.searchsorted(path, np.arange(len(transcript.symbols) + 1)) - STATES
    # A boundary lies halfway between the centres of two frames.
    samples = (first_frames - 0.5) * settings.hop_length + settings.n_fft / 2 - settings.edge_samples
    edges = (offset + (samples / settings.sample_rate).clip(0, audio.seconds)).round(6)
    edges = edges.clip(record.start or 0.0, record.end or np.inf).tolist()
    owned = [(place, owner) for place, owner in enumerate(transcript.owners) if owner is not None]
    phones = tuple(Interval(edges[place], edges[place + 1], transcript.symbols[place]) for place, _ in owned)
    owners = tuple(owner for _, owner in owned)
    ends = {owner: phone.end for owner, phone in zip(owners, phones, strict=True)}
    words = (Interval(phones[owners.index(i)].start, ends[i], word) for i, word in enumerate(transcript.words))
    return TimedClip(record, tuple(words), phones, owners)


def align_corpus(
    source: PathLike | Sequence[Any],
    *,
    voice: PathLike | None = BUNDLED,
    language: str | None = None,
    lexicon: PathLike | None = None,
    text_mode: str = "phonemes",
    max_seconds: float = 60.0,
    layout: str = "auto",
    columns: str | Sequence[str] = "",
    encoding: str = "auto",
) -> Alignment:
    """Find when each word and phone (speech sound) of a corpus is said. `source` is a folder, a manifest or records.

    The aligner starts from that of `voice`, or from nothing if that is None, and adapts itself to the corpus. A voice
    of your own also brings its language, its lexicon and its kind of symbols. Otherwise `language` is en-us by default.
    The other arguments are those of `prepare_corpus`. Clips that cannot be used, or that last over `max_seconds`, are
    in the result's `rejected`.

    >>> from melbook.corpus import demo_corpus, read_manifest
    >>> clip = align_corpus(read_manifest(demo_corpus())[:2]).clips[0]
    >>> [word.label for word in clip.words[:3]], [phone.label for phone in clip.phones[:3]]
    (['The', 'kettle', 'had'], ['ð', 'ə', 'k'])
    """
    check_choice("text_mode", text_mode, _TEXT_MODES.values())
    model = _starting_model(voice, text_mode)
    reading: dict[str, Any] = {"text_mode": text_mode, "language": language or "en-us", "settings": _SHARP}
    if model is not None and voice != BUNDLED:
        own = model.spec.tokenizer
        reading = {"text_mode": _TEXT_MODES[own.mode], "language": language or own.language or None, "extends": own}
        reading["settings"] = replace(
            model.spec.mel, win_length=min(model.spec.mel.win_length, 2 * model.spec.mel.hop_length)
        )
    corpus = prepare_corpus(
        source, lexicon=lexicon, max_seconds=max_seconds, layout=layout, columns=columns, encoding=encoding, **reading
    )
    # Training says a rare sound as a near one, but here it keeps its own label.
    rare = sorted({sound for clip in corpus.clips for sound, _ in clip.tokens.substituted})
    tokenizer = replace(corpus.tokenizer, symbols=(*corpus.tokenizer.symbols, *rare))
    aligner = _aligner_from(model, tokenizer) if model else Aligner(tokenizer, corpus.settings.n_mels)
    clips = _Clips(corpus, tokenizer, aligner)

    sample = np.unique(np.linspace(0, len(corpus) - 1, _MOST_TO_LEARN_FROM).round().astype(int)).tolist()
    if model is None:
        if corpus.seconds < _SCRATCH_SECONDS:
            warn(f"{corpus.seconds:.0f} s is little for an aligner that starts from nothing. Check its boundaries.")
        for batch in islice((batch for epoch in count() for batch in clips.batches(sample, epoch)), _SCRATCH_STEPS):
            aligner(batch)
    aligner.adapt(lambda: clips.batches(sample), passes=_PASSES, prior_frames=_PRIOR_FRAMES)

    timed = []
    for index in tqdm(range(len(corpus)), "Aligning", delay=3, mininterval=2):
        path = aligner(collate([clips.example(index)]))[0].numpy() // STATES
        timed.append(_timed(corpus, index, clips.transcripts[index], path))
    method = {"voice": voice if model else None, "language": tokenizer.language, "text_mode": reading["text_mode"]}
    method |= {"frame_seconds": 1 / corpus.settings.frame_rate, "corpus": corpus.origin}
    return Alignment(tuple(timed), corpus.rejected, method)
