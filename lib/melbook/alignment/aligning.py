"""Forced alignment: when each word and phone of a corpus is said."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from melbook.alignment.fitting import SCRATCH_SECONDS, CorpusAligner
from melbook.alignment.timings import Alignment, Interval, TimedClip
from melbook.corpus.clips import trimmed_audio
from melbook.corpus.manifest import as_manifest
from melbook.corpus.speech_corpus import Rejected, SpeechCorpus, prepare_corpus
from melbook.errors import MelbookError, check_choice, warn
from melbook.features.mel import MelSettings
from melbook.files.writing import PathLike
from melbook.speech.models.aligner import STATES, Aligner
from melbook.speech.models.base import SpeechModel
from melbook.speech.voice import load_voice
from melbook.speech.voice_file import BUNDLED
from melbook.text.tokenizer import Tokenizer
from melbook.text.words import Transcript, WordReader

_SHARP = MelSettings(win_length=400)  # a voice's window is twice as long, and smears each boundary


def _text_mode(tokenizer: Tokenizer) -> str:
    return "phonemes" if tokenizer.mode == "espeak" else tokenizer.mode


def _starting_model(voice: PathLike | None, text_mode: str) -> SpeechModel | None:
    if voice is None or (voice == BUNDLED and text_mode != "phonemes"):  # the base knows only eSpeak's sounds
        return None
    model = load_voice(voice).model
    if not isinstance(getattr(model, "aligner", None), Aligner):
        raise MelbookError(f"The voice {voice} was trained without an aligner. Give another voice, or none.")
    own_mode = _text_mode(model.spec.tokenizer)
    if text_mode not in ("phonemes", own_mode):
        raise MelbookError(f"text_mode is {text_mode}, but the voice {voice} reads {own_mode}. Leave one of them out.")
    return model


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
    check: bool = True,
    layout: str = "auto",
    columns: str | Sequence[str] = "",
    encoding: str = "auto",
) -> Alignment:
    """Find when each word and phone (speech sound) of a corpus is said. `source` is a folder, a manifest or records.

    The aligner starts from that of `voice`, or from nothing if that is None, and adapts itself to the corpus. A voice
    of your own also brings its language, its lexicon and its kind of symbols. Otherwise `language` is en-us by default.
    The other arguments are those of `prepare_corpus`. Clips that cannot be used, or that last over `max_seconds`, are
    in the result's `rejected`. So are those that do not say their text, unless `check` is false.

    >>> from melbook.corpus import demo_corpus, read_manifest
    >>> clip = align_corpus(read_manifest(demo_corpus())[:2]).clips[0]
    >>> [word.label for word in clip.words[:3]], [phone.label for phone in clip.phones[:3]]
    (['The', 'kettle', 'had'], ['ð', 'ə', 'k'])
    """
    check_choice("text_mode", text_mode, ("phonemes", "characters", "cmudict"))
    model, manifest = _starting_model(voice, text_mode), as_manifest(source, layout, columns, encoding)
    settings, own = _SHARP, None
    if model is not None and voice != BUNDLED:
        own, mel = model.spec.tokenizer, model.spec.mel
        text_mode, settings = _text_mode(own), replace(mel, win_length=min(mel.win_length, 2 * mel.hop_length))
    texts = [text for record in manifest for text in record.texts]
    language = language or manifest.language or (own.language or None if own else "en-us")
    tokenizer = Tokenizer.for_texts(texts, text_mode, language=language, lexicon=lexicon, extends=own)
    corpus = prepare_corpus(manifest, tokenizer=tokenizer, settings=settings, pitch=False, max_seconds=max_seconds)
    # Training says a rare sound as a near one, but here it keeps its own label.
    rare = sorted({sound for clip in corpus.clips for sound, _ in clip.tokens.substituted})
    tokenizer = replace(corpus.tokenizer, symbols=(*corpus.tokenizer.symbols, *rare))
    reader = WordReader(tokenizer)
    transcripts = [reader.read(text) for text in tqdm(corpus.texts, "Reading", delay=3, mininterval=2)]
    if model is None and corpus.seconds < SCRATCH_SECONDS:
        warn(f"{corpus.seconds:.0f} s is little for an aligner that starts from nothing. Check its texts and times.")
    aligner = CorpusAligner(corpus, model, tokenizer, [tokenizer.ids_of(each.symbols) for each in transcripts])
    wrong = aligner.check_texts()[1] if check and aligner.can_check else {}
    if 2 * len(wrong) > len(corpus):
        raise MelbookError(
            f"{len(wrong)} of {len(corpus)} recordings do not seem to say their texts. Check the texts and the "
            "language. To time them even so, give --no-check, or check=False in Python."
        )
    right = tqdm([index for index in range(len(corpus)) if index not in wrong], "Aligning", delay=3, mininterval=2)
    timed = tuple(_timed(corpus, index, transcripts[index], aligner.path(index)) for index in right)
    rejected = (*corpus.rejected, *(Rejected(corpus.clips[index].record.id, wrong[index]) for index in sorted(wrong)))
    method: dict[str, Any] = {"voice": voice if model else None, "language": tokenizer.language}
    method |= {"text_mode": text_mode, "frame_seconds": 1 / corpus.settings.frame_rate, "corpus": corpus.origin}
    return Alignment(timed, rejected, method)
