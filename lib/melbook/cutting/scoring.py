"""Judge a cutting against the truth. The words are timed by melbook's own aligner, which the cutting never uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice

import jiwer
import numpy as np
import torch

from melbook.corpus.batching import BucketSampler, Example, collate
from melbook.corpus.records import Record
from melbook.cutting.sounds import spoken_words
from melbook.cutting.takes import Said
from melbook.features.mel import MelSettings, mel_spectrogram
from melbook.files.writing import PathLike
from melbook.media.audio_reader import read_audio
from melbook.speech.models.aligner import STATES, Aligner
from melbook.text.front_end import END, PAUSES, START
from melbook.text.tokenizer import Tokenizer

_TOLERANCE = 0.05  # seconds by which the aligner may be wrong about a word's edge
_STEPS, _FRAMES = 160, 4000


@dataclass(frozen=True)
class Score:
    """`figures` are percentages. `wrong` has each clip that is not exact, with what is really said in it."""

    figures: dict[str, float]
    wrong: list[tuple[Record, str]]


def time_words(recording: PathLike, truth: Sequence[Said], language: str) -> list[Said]:
    """The truth word by word, in place of line by line. The aligner needs a few minutes of speech to learn from."""
    lines = [said for said in truth if said.text]
    texts = [spoken_words(line.text, language) for line in lines]
    tokenizer = Tokenizer.for_texts([", ".join(words) for words in texts], "phonemes", language=language)
    settings, examples, owners = MelSettings(), [], []
    for number, (line, words) in enumerate(zip(lines, texts, strict=True)):
        symbols, owner = [START], [-1]
        for place, word in enumerate(words):  # one by one, since eSpeak would fuse "of the"
            sounds = [each for each in tokenizer.encode(word).symbols if each not in (START, END, *PAUSES)]
            symbols, owner = [*symbols, *sounds, " "], [*owner, *[place] * len(sounds), -1]
        samples = read_audio(recording, start=line.start, end=line.end).mono(settings.sample_rate)
        mel = mel_spectrogram(samples, settings).values
        examples.append(Example(str(number), torch.tensor(tokenizer.ids_of([*symbols[:-1], END])), mel - mel.mean(0)))
        owners.append(np.array(owner))
    aligner = Aligner(tokenizer, settings.n_mels)
    sampler = BucketSampler([len(each.mel) for each in examples], _FRAMES)
    for indices in islice((indices for epoch in count() for indices in sampler.batches(epoch)), _STEPS):
        aligner(collate([examples[index] for index in indices]))
    timed = [said for said in truth if not said.text]
    for line, words, example, owner_of in zip(lines, texts, examples, owners, strict=True):
        path = owner_of[aligner.eval()(collate([example]))[0].numpy() // STATES]
        for place, word in enumerate(words):
            if len(times := line.start + np.flatnonzero(path == place) / settings.frame_rate):
                timed.append(Said(word, float(times[0]), float(times[-1]), line.fault))
    return sorted(timed, key=lambda said: said.start)


def score_clips(clips: Sequence[Record], words: Sequence[Said], language: str) -> Score:
    """A clip is exact if its text is the words said in it, no word is cut, and it holds no cough or false start.

    `speech_kept` is of the lines that were read as the script has them, and `all_speech_kept` is of every word.
    """
    wrong, said_texts, texts, whole = [], [], [], 0
    kept: set[Said] = set()
    for clip in clips:
        start, end = clip.start or 0.0, clip.end or np.inf
        touched = [word for word in words if min(end, word.end) - max(start, word.start) > _TOLERANCE]
        inside = [word for word in words if word.text and start <= (word.start + word.end) / 2 < end]
        is_whole = all(
            word.text and start - _TOLERANCE <= word.start < word.end <= end + _TOLERANCE for word in touched
        )
        said_texts.append(" ".join(word.text for word in inside))
        texts.append(" ".join(spoken_words(clip.texts[0], language)))
        kept, whole = kept | set(inside), whole + is_whole
        if not is_whole or said_texts[-1] != texts[-1]:
            wrong.append((clip, said_texts[-1] + " (with a cut word or a noise)" * (not is_whole)))

    def share_kept(wanted: list[Said]) -> float:
        return 100 * float(np.average([each in kept for each in wanted], weights=[x.end - x.start for x in wanted]))

    figures = {
        "exact": 100 * (1 - len(wrong) / len(clips)),
        "no_word_cut": 100 * whole / len(clips),
        "speech_kept": share_kept([word for word in words if word.fault is None]),
        "all_speech_kept": share_kept([word for word in words if word.text]),
        "word_errors": 100 * jiwer.wer(" ".join(said_texts), " ".join(texts)),
    }
    return Score(figures, wrong)
