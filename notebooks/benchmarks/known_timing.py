"""Synthetic speech whose timing is known, and how far an alignment is from it. For tests and benchmarks."""

import ctypes
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq

from melbook.alignment.timings import Interval, TimedClip
from melbook.media.audio import Audio
from melbook.text.ipa import STRESSES, is_modifier

_WORD, _PHONEME, _SYNCHRONOUS, _IPA_EVENTS, _UTF8 = 1, 7, 2, 3, 1  # from eSpeak's speak_lib.h


@dataclass(frozen=True)
class Onset:
    """When a synthesiser began a phone, in seconds, and when it began the word, if this phone is its first."""

    phone: str
    time: float
    word_time: float | None


class _Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("kind", "message", "text_position", "length", "milliseconds", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


@cache
def _espeak() -> tuple[Any, int]:
    """The library inside piper-tts, whose Python side offers no synthesis, and its sample rate."""
    from piper import espeakbridge
    from piper.phonemize_espeak import ESPEAK_DATA_DIR

    library = ctypes.CDLL(espeakbridge.__file__)
    return library, library.espeak_Initialize(_SYNCHRONOUS, 0, bytes(ESPEAK_DATA_DIR), _IPA_EVENTS)


def espeak_speech(text: str, language: str = "en-us") -> tuple[Audio, list[Onset]]:
    """eSpeak's formant synthesis, with the events that it sends as it begins each word and phone."""
    library, rate = _espeak()
    pieces: list[int] = []
    events: list[tuple[int, float, bytes]] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event))
    def receive(samples: Any, size: int, listed: Any) -> int:
        pieces.extend(samples[:size] if samples else [])
        place = 0
        while (event := listed[place]).kind:
            events.append((event.kind, event.milliseconds / 1000, event.name if event.kind == _PHONEME else b""))
            place += 1
        return 0

    library.espeak_SetSynthCallback(receive)
    library.espeak_SetVoiceByName(language.encode())
    library.espeak_Synth(text.encode(), ctypes.c_size_t(len(text.encode()) + 1), 0, 0, 0, _UTF8, None, None)
    onsets, word_time = [], None
    for kind, time, name in events:
        if kind == _WORD:
            word_time = time
        elif (phone := name.decode(errors="ignore"))[:1].isalpha():
            onsets.append(Onset(phone, time, word_time))
            word_time = None
    return Audio(np.array(pieces, np.float32) / 2**15, rate), onsets


def piper_speech(voice: Any, text: str) -> tuple[Audio, list[Onset]]:
    """The speech of a `PiperVoice` that was loaded with `include_alignments`, with the durations that it chose."""
    chunks, rate = list(voice.synthesize(text, include_alignments=True)), voice.config.sample_rate
    onsets, now, stressed_at, opens_word = [], 0.0, None, True
    for each in (each for chunk in chunks for each in chunk.phoneme_alignments):
        if each.phoneme in STRESSES:  # it has frames of its own, which sound as the vowel after it
            stressed_at = now
        elif not is_modifier(each.phoneme):
            if each.phoneme.isalpha():
                time = now if stressed_at is None else stressed_at
                onsets.append(Onset(each.phoneme, time, time if opens_word else None))
            stressed_at, opens_word = None, not each.phoneme.isalpha()
        now += each.num_samples / rate
    return Audio(np.concatenate([chunk.audio_float_array for chunk in chunks]), rate), onsets


def evenly_spread(clip: TimedClip) -> TimedClip:
    """The baseline: the same first and last moment, and the same length for every phone between them."""
    edges = np.linspace(clip.phones[0].start, clip.phones[-1].end, len(clip.phones) + 1).tolist()
    phones = tuple(Interval(edges[i], edges[i + 1], phone.label) for i, phone in enumerate(clip.phones))
    firsts = [clip.phone_words.index(place) for place in range(len(clip.words))] + [len(phones)]
    words = tuple(Interval(edges[firsts[i]], edges[firsts[i + 1]], word.label) for i, word in enumerate(clip.words))
    return TimedClip(clip.record, words, phones, clip.phone_words)


def onset_errors(clip: TimedClip, truth: Sequence[Onset]) -> tuple[list[float], list[float]]:
    """In seconds, how late each word and each phone begins. Phones are paired by their letters, never by time."""
    letters = [
        (letter, onset if place == 0 else None)  # the second half of a diphthong has no event
        for onset in truth
        for place, letter in enumerate(unicodedata.normalize("NFD", onset.phone.lstrip(STRESSES)))
        if not is_modifier(letter)
    ]
    ours = [phone.label.lstrip(STRESSES)[0] for phone in clip.phones]
    words, phones = [], []
    for block in LCSseq.opcodes([letter for letter, _ in letters], ours):
        for step in range(block.src_end - block.src_start if block.tag == "equal" else 0):
            onset, place = letters[block.src_start + step][1], block.dest_start + step
            if onset is not None:
                phones.append(clip.phones[place].start - onset.time)
                if onset.word_time is not None:
                    words.append(clip.words[clip.phone_words[place]].start - onset.word_time)
    return words, phones
