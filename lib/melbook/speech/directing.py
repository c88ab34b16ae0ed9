"""Say a sentence as its words are directed, by changing the prosody between its prediction and its rendering."""

from dataclasses import replace

import numpy as np
import torch

from melbook.features.mel import Mel
from melbook.features.pitch import Pitch
from melbook.speech.models.aligner import STATES
from melbook.speech.models.base import Synthesis
from melbook.speech.models.duration import DurationModel, Prosody
from melbook.speech.models.intonation import glide
from melbook.speech.models.phrasing import SEMITONE, is_stressed
from melbook.text.directions import WORD, Direction, Sentence
from melbook.text.espeak import is_english
from melbook.text.front_end import PAUSES
from melbook.text.tokenizer import Tokenizer, Tokens
from melbook.text.words import VOWELS, WordReader

# What a stress of 1 does. The word's peak stands over every other, and their peaks lose most of their height.
_STRESS_LEAST, _STRESS_MARGIN, _STRESS_MOST = 2.5, 2.0, 10.0  # semitones
_LOUDER_LEAST, _LOUDER_MARGIN, _LOUDER_MOST = 2.5, 2.0, 9.0  # the same for its level, in decibels
_STRESS_LENGTH, _SHORTEST_ACCENT, _GIVING_WAY = 1.4, 10, 0.8  # the vowel of a small word grows to so many frames
_GAP_FRAMES, _BEFORE_PAUSE = 5, 1.25  # a state of a pause lets the word die away, and its last sounds are longer
_QUIET, _WINDOW = 10 ** (-35 / 20), 0.005  # silence is this far under the loudest of these windows, in seconds
_FULL_VOWELS = str.maketrans("əɐ", "ʌæ")  # English never stresses its weak ones


def _accented(sounds: list[str], tokenizer: Tokenizer) -> list[str]:
    """A small word has no stress even when it is read alone, so its first vowel is given one."""
    for at, sound in enumerate([] if any(map(is_stressed, sounds)) else sounds):
        full = sound.lstrip("ˌ")
        full = full.translate(_FULL_VOWELS) if is_english(tokenizer.language) else full
        for form in ("ˈ" + full, sound[:2] + "1"):  # in the IPA, and in CMUdict's names
            if full[0] in VOWELS and form in tokenizer.symbols:
                return [*sounds[:at], form, *sounds[at + 1 :]]
    return sounds


def _directed_tokens(tokenizer: Tokenizer, sentence: Sentence, tokens: Tokens) -> tuple[Tokens, list[int | None]]:
    """A stressed word gets its full form ("a" alone is "ay"), and a pause gets a token if it has none."""
    reader, words = WordReader(tokenizer), WORD.findall(sentence.text)
    pairs = list(zip(tokens.symbols, reader.owners(words, tokens.symbols), strict=True))
    for number, direction in enumerate(sentence.directions):
        if not (places := [at for at, (_, owner) in enumerate(pairs) if owner == number]):
            continue
        start, end = places[0], places[-1] + 1
        if direction.pause and pairs[end][0] not in PAUSES:
            pairs.insert(end, (" ", None))
        if direction.stress > 0 and not any(is_stressed(symbol) for symbol, _ in pairs[start:end]):
            pairs[start:end] = [(sound, number) for sound in _accented(reader.alone(words[number]), tokenizer)]
    symbols = tuple(symbol for symbol, _ in pairs)
    return replace(tokens, symbols=symbols, ids=tuple(tokenizer.ids_of(symbols))), [owner for _, owner in pairs]


def _stress(tune: np.ndarray, stress: np.ndarray, words: np.ndarray, accents: np.ndarray) -> np.ndarray:
    """The semitones to add to each frame. `words` is -1 in pauses, and `accents` is true in stressed vowels."""
    change, others = np.minimum(stress, 0), (stress <= 0) & (words >= 0)
    if not (stress > 0).any():
        return change
    excess = np.maximum(tune - np.median(tune[words >= 0]), 0)
    change -= _GIVING_WAY * excess * (stress <= 0)
    highest = np.percentile((tune + change)[others], 95) if others.any() else -np.inf
    for word in np.unique(words[stress > 0]):
        inside = words == word
        peak = np.flatnonzero(inside & accents if (inside & accents).any() else inside)
        lift = np.clip(highest + _STRESS_MARGIN - tune[peak].mean(), _STRESS_LEAST, _STRESS_MOST)
        frames = np.flatnonzero(inside)
        shape = np.interp(frames, [frames[0] - 1, peak[0], peak[-1], frames[-1] + 1], [0.6, 1, 1, 0.3])
        change[frames] += shape * (lift + _STRESS_LEAST * (stress[frames] - 1))
    return change


@torch.no_grad()
def synthesise(
    model: DurationModel, sentence: Sentence, tokens: Tokens, speaker: int, speed: float
) -> tuple[Tokens, list[int | None], Synthesis]:
    """The tokens as they were said, the word of each, and their mel. Loudness and pauses are left to `finish`."""
    tokens, owners = _directed_tokens(model.spec.tokenizer, sentence, tokens)
    text = model.encode(*model._pad_sentences([tokens.ids], [speaker]))
    predicted = model.predict_prosody(text, torch.tensor(float(speed)))
    asked = [Direction() if owner is None else sentence.directions[owner] for owner in owners]
    before = predicted.durations[0].cpu().numpy()
    wanted = before.reshape(-1, STATES) * np.array([[each.length * _STRESS_LENGTH**each.stress] for each in asked])
    for at, each in enumerate(asked):
        if each.stress > 0 and is_stressed(tokens.symbols[at]):
            wanted[at] *= max(1, _SHORTEST_ACCENT * each.length / speed / max(1, wanted[at].sum()))
    for at, each in enumerate(asked[:-2]):
        if each.pause and owners[at + 1] is None:
            wanted[at] *= _BEFORE_PAUSE
            wanted[at + 1] = np.maximum(wanted[at + 1], _GAP_FRAMES)
    ends = wanted.cumsum().round().clip(min=1)
    durations = np.diff(ends, prepend=0).astype(int)
    # The tune is stretched with the sounds, so that a change of length changes nothing else.
    sources = np.interp(np.arange(ends[-1]) + 0.5, [0, *ends], [0, *before.cumsum()]) - 0.5
    tune, voiced = (
        np.interp(sources, np.arange(each.shape[1]), each[0].cpu().numpy())
        for each in (predicted.tune, predicted.tune * 0 if predicted.voiced is None else predicted.voiced)
    )

    def by_frame(values: list[float]) -> np.ndarray:
        return np.repeat(np.repeat(values, STATES), durations)

    stress, accents = by_frame([float(each.stress) for each in asked]), by_frame([*map(is_stressed, tokens.symbols)])
    words = by_frame([-1 if owner is None else owner for owner in owners])
    change = by_frame([each.pitch for each in asked]) + _stress(tune / SEMITONE, stress, words, accents)
    tune, change, voiced = (
        torch.tensor(each[None]).to(predicted.tune)
        for each in (tune, change, np.maximum(voiced, accents & (stress > 0)))
    )
    tune = tune + SEMITONE * glide(change, torch.ones_like(change, dtype=torch.bool))
    frames = model.render(text, Prosody(torch.tensor(durations[None], device=tune.device), tune, voiced))
    mel, pitch = Mel(frames.mels[0].cpu(), model.spec.mel), Pitch(frames.pitch[0].cpu())
    return tokens, owners, Synthesis(mel, frames.attention[0].cpu(), "durations", pitch=pitch)


def _silence_at(samples: np.ndarray, place: int, rate: int) -> tuple[int, int]:
    """Where the silence around `place` begins and ends. Both are `place` if there is none."""
    size = round(_WINDOW * rate)
    levels = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size).std(axis=1)
    loud = np.flatnonzero(levels > _QUIET * levels.max()) * size
    return min(place, max(loud[loud < place] + size, default=0)), min(loud[loud >= place], default=len(samples))


def _louder(samples: np.ndarray, words: np.ndarray, stress: np.ndarray) -> np.ndarray:
    """The decibels to add to each word. A stressed one gains what it needs to be the loudest."""
    if not (stress > 0).any():
        return _LOUDER_LEAST * stress
    levels = 20 * np.log10([frame.std() + 1e-6 for frame in np.array_split(samples, len(words))])
    peaks = np.array([levels[words == word].max(initial=levels.min()) for word in range(len(stress))])
    lift = np.clip(peaks[stress <= 0].max(initial=-np.inf) + _LOUDER_MARGIN - peaks, _LOUDER_LEAST, _LOUDER_MOST)
    # Part of a stress is that the rest gives way.
    return np.asarray(np.where(stress > 0, lift - _LOUDER_LEAST, 0) + _LOUDER_LEAST * (stress - 0.5))


def finish(
    samples: np.ndarray, rate: int, sentence: Sentence, words: np.ndarray, speed: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each word its loudness and its pause. `words` has each frame's word, or -1.

    The second result is the place of each frame's start in the new samples, and of the last one's end.
    """
    edges = np.linspace(0, len(samples), len(words) + 1)
    pauses = {} if sentence.lead is None else {0: sentence.lead}
    for number, direction in enumerate(sentence.directions):
        if direction.pause is not None:
            said, later = np.flatnonzero((words >= 0) & (words <= number)), np.flatnonzero(words > number)
            place = len(samples) if said.size else 0
            if said.size and later.size:
                place = int(edges[said[-1] + 1] + edges[later[0]]) // 2
            pauses[place] = pauses.get(place, 0.0) + direction.pause
    silences = {_silence_at(samples, place, rate): seconds for place, seconds in pauses.items()}

    decibels = np.array([each.loudness for each in sentence.directions])
    decibels = decibels + _louder(samples, words, np.array([each.stress for each in sentence.directions]))
    centres = (edges[1:] + edges[:-1]) / 2
    gains = np.interp(centres, centres[words >= 0], 10 ** (decibels[words[words >= 0]] / 20))
    gains = np.convolve(np.pad(gains, 1, mode="edge"), np.ones(3) / 3, "valid")
    samples = samples * np.interp(np.arange(len(samples)), centres, gains).astype(np.float32)

    fade = np.linspace(0, 1, round(_WINDOW * rate))
    for (start, end), seconds in sorted(silences.items(), reverse=True):
        head, tail, silence = samples[:start], samples[end:], np.zeros(round(seconds / speed * rate), np.float32)
        head[-len(fade) :] *= fade[: len(head)][::-1]
        tail[: len(fade)] *= fade[: len(tail)]
        samples = np.concatenate([head, silence, tail])
        is_later = edges > (start + end) / 2 if start else edges >= 0
        edges = np.where(is_later, np.maximum(edges, end) - end + start + len(silence), np.minimum(edges, start))
    return samples, edges
