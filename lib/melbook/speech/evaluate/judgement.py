"""Judge a voice: have it read sentences that it never heard, and measure them beside real recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anyascii import anyascii

from melbook.corpus.clips import Clip
from melbook.corpus.sets import Sets
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError
from melbook.features.pitch import Pitch
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.speech.evaluate.learning import judge_learning
from melbook.speech.evaluate.rater import load_rater
from melbook.speech.evaluate.recogniser import RECOGNISER, ErrorRates, Recogniser, load_recogniser, score_transcripts
from melbook.speech.evaluate.speaker_encoder import likenesses
from melbook.speech.evaluate.unseen import written_sentences
from melbook.speech.evaluate.verdict import plain_verdict
from melbook.speech.train.batches import matched_to
from melbook.speech.train.trained_voice import TrainedVoice
from melbook.speech.voice import Speech, Voice

_RATED, _HEARD_BY_WHISPER = 12, 24  # sentences; both are slow
_RECORDINGS_FOR_SCALE = 6
_WITHOUT_SPACES = ("cmn", "yue", "hak", "ja", "th", "my", "shn")
_TWO_SCRIPTS = ("sr", "bs", "uz", "kk", "az", "tt")  # a recogniser may answer in either


@dataclass(frozen=True, eq=False)
class Scores:
    """The measures of one kind of sound. A measure is None if its judge was not at hand."""

    sounds: list[Audio]
    errors: ErrorRates | None
    opinion: float | None
    """The estimated mean opinion score (MOS), from 1 to 5."""
    likeness: float | None
    """How like the speaker it sounds to the bundled speaker encoder. Read it beside the recordings' own."""
    pitch_spread: float | None
    """How widely the pitch moves within a sentence, in semitones."""


@dataclass(frozen=True, eq=False, repr=False)
class Judgement:
    """How good a voice is, as `judge` returns it. It prints as its verdict."""

    verdict: str
    texts: list[str]
    """The sentences that the voice read. Those of the test clips come first."""
    spoken: list[Speech]
    """The voice's reading of each."""
    scores: dict[str, Scores]
    """For the `voice`, the `recordings` if there are any, and their `resynthesis` if it was asked for."""
    exhibits: dict[str, Audio]
    """A few sounds to hear first, by their captions."""
    learned: bool | None
    """The finding of `judge_learning`."""
    length_ratio: float | None
    """How long the voice takes over the test clips' sentences, as a share of the time that the speaker took."""

    def __repr__(self) -> str:
        return self.verdict

    def metrics(self) -> dict[str, object]:
        """Return every figure that was measured, by a name such as `wer_voice`, for `Run.record`."""
        found: dict[str, object] = {"verdict": self.verdict, "learned": self.learned, "length_ratio": self.length_ratio}
        for kind, each in self.scores.items():
            found |= {f"mos_{kind}": each.opinion, f"pitch_spread_{kind}": each.pitch_spread}
            found[f"likeness_{kind}"] = each.likeness
            if each.errors:
                found |= {f"wer_{kind}": each.errors.word_error_rate, f"cer_{kind}": each.errors.character_error_rate}
        return {name: value for name, value in found.items() if value is not None}

    def measures(self) -> list[dict[str, object]]:
        """Return the figures as rows for `show_table`, with a column for each kind of sound."""
        metrics = self.metrics()
        rows: list[dict[str, object]] = []
        for name, title in {
            "wer": "Words misheard (WER, %)",
            "cer": "Letters misheard (CER, %)",
            "mos": "Estimated opinion (MOS, 1 to 5)",
            "likeness": "Likeness to the speaker (up to 1)",
            "pitch_spread": "Spread of pitch (semitones)",
        }.items():
            values = {kind: metrics.get(f"{name}_{kind}") for kind in self.scores}
            if row := {kind: round(value, 2) for kind, value in values.items() if isinstance(value, float)}:
                rows.append({"": title, **row})
        return rows


def _spread(pitches: Sequence[Pitch | None]) -> float | None:
    spreads = [pitch.spread for pitch in pitches if pitch and np.isfinite(pitch.spread)]
    return float(np.median(spreads)) if spreads else None


def _errors(recogniser: Recogniser, texts: list[str], sounds: list[Audio], thorough: bool) -> ErrorRates:
    most = _HEARD_BY_WHISPER if recogniser.is_whisper and not thorough else None
    errors = recogniser.score(texts[:most], sounds[:most])
    if recogniser.language.partition("-")[0] in _TWO_SCRIPTS:
        return score_transcripts([*map(anyascii, errors.said)], [*map(anyascii, errors.heard)], recogniser.language)
    return errors


def _verdict(
    voice: Voice, sets: Sets | None, scores: dict[str, Scores], learned: bool | None, recogniser: Recogniser | None
) -> str:
    by_letters = recogniser is not None and recogniser.language.partition("-")[0] in _WITHOUT_SPACES
    rates = {
        kind: each.errors.character_error_rate if by_letters else each.errors.word_error_rate
        for kind, each in scores.items()
        if each.errors
    }
    real = scores.get("recordings")
    return plain_verdict(
        rates.get("voice"),
        scores["voice"].opinion,
        sets.train.seconds / 60 if sets else np.inf,
        sentences=len(scores["voice"].sounds),
        by_whisper=recogniser is not None and recogniser.is_whisper,
        learned=learned,
        recordings_error_rate=rates.get("recordings"),
        recordings_opinion_score=real.opinion if real else None,
        likeness=scores["voice"].likeness,
        recordings_likeness=real.likeness if real else None,
        cut_short=isinstance(voice, TrainedVoice) and voice.was_cut_short,
        unit="characters" if by_letters else "words",
    )


def _speaker(voice: Voice, clip: Clip | None = None) -> str | None:
    """Who is to say a clip's text. The first speaker says written sentences, and a lone one needs no name."""
    speakers = voice.model.spec.speakers
    return None if len(speakers) == 1 else clip.record.speaker or "" if clip else speakers[0]


def judge(
    voice: Voice,
    test: Sets | SpeechCorpus | None = None,
    *,
    sentences: PathLike | None = None,
    count: int = 24,
    recogniser: str | None = RECOGNISER,
    resynthesis: bool = False,
    thorough: bool = False,
) -> Judgement:
    """Have `voice` read sentences that it never heard, and measure how clear, natural and like its speaker it is.

    - `test` is a corpus that the voice did not train on, or the `Sets` that it trained with. A voice from `train_voice`
      knows its own.
    - Written sentences, which need no recording, make up `count`. They are the lines of the file `sentences`, or else
      bundled ones.
    - `recogniser` names the model that counts misheard words, as for `load_recogniser`. None skips that.
    - `resynthesis` also measures the recordings put through the vocoder, whose faults are not the model's.
    - `thorough` has the slow judges hear every sentence. Otherwise the rater hears 12, and Whisper 24.

    >>> from melbook.speech import Voice, build_model
    >>> voice = Voice(build_model("duration", corpus := prepare_corpus(limit=1)))
    >>> judge(voice, corpus, count=1, recogniser=None)
    1 test sentence is too few for a verdict, so go by the samples, or set sentences to a file.
    """
    spec, test = voice.model.spec, voice.sets if test is None and isinstance(voice, TrainedVoice) else test
    sets, unseen = (test, test.test) if isinstance(test, Sets) else (None, test)
    unseen = matched_to(spec, unseen, "test") if unseen else None
    lines = [(clip.text, _speaker(voice, clip)) for clip in (unseen.clips if unseen else ())]
    written = written_sentences(spec.tokenizer, sentences)[: max(0, count - len(lines))]
    lines += [(text, _speaker(voice)) for text in written]
    if not lines:
        raise MelbookError("There is nothing to judge the voice on. Give a test corpus, or a file as sentences.")
    texts, spoken = [text for text, _ in lines], [voice.speak(text, speaker=speaker) for text, speaker in lines]
    sounds = {"voice": (texts, [each.audio for each in spoken])}
    pitches = {"voice": [each.sentences[0].pitch for each in spoken]}
    exhibits = {"The voice, on a sentence that it never heard": spoken[0].audio}

    real = unseen
    if not unseen and sets:  # the judges err on real speech too, and a few training clips show by how much
        real = sets.train.subset(range(0, len(sets.train), max(1, len(sets.train) // _RECORDINGS_FOR_SCALE)))
        said = voice.speak(real.texts[0], speaker=_speaker(voice, real.clips[0]))
        exhibits["The voice, on a sentence that it learned from"] = said.audio
    if real:
        clips = range(len(real))
        sounds["recordings"] = real.texts, [real.audio(index) for index in clips]
        pitches["recordings"] = [real.pitch(index) if real.has_pitch else None for index in clips]
        exhibits["The recording"] = sounds["recordings"][1][0]
        if resynthesis:
            rendered = (voice.vocoder.render(real.mel(index), pitches["recordings"][index]) for index in clips)
            sounds["resynthesis"] = real.texts, [Audio(samples, spec.mel.sample_rate) for samples in rendered]

    listener = load_recogniser(recogniser, language=spec.tokenizer.language or "en") if recogniser else None
    rater, scores, alike = load_rater(), {}, {}
    if real and len(real) > 1 and len({clip.record.speaker for clip in real.clips}) == len(spec.speakers) == 1:
        made = {kind: audios for kind, (_, audios) in sounds.items()}
        alike = likenesses(made.pop("recordings"), made)
    for kind, (said_texts, audios) in sounds.items():
        errors = _errors(listener, said_texts, audios, thorough) if listener else None
        opinion = rater.score(audios if thorough else audios[:_RATED]) if rater else None
        scores[kind] = Scores(audios, errors, opinion, alike.get(kind), _spread(pitches.get(kind, ())))
    learned = judge_learning(voice.model, unseen).learned if unseen else None
    ratio = sum(each.audio.seconds for each in spoken[: len(unseen)]) / unseen.seconds if unseen else None
    return Judgement(_verdict(voice, sets, scores, learned, listener), texts, spoken, scores, exhibits, learned, ratio)
