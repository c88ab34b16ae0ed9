"""Judge a voice: have it read sentences that it never heard, and measure them beside real recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from melbook.corpus.clips import Clip
from melbook.corpus.sets import Sets
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError
from melbook.features.pitch import Pitch
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.runs.tables import MEASURES
from melbook.speech.evaluate.learning import judge_learning
from melbook.speech.evaluate.rater import load_rater
from melbook.speech.evaluate.recogniser import RECOGNISER, Recogniser, load_recogniser
from melbook.speech.evaluate.scores import DISTANCES, RECORDINGS, Line, Scores, score_sounds
from melbook.speech.evaluate.similarity import load_verifier
from melbook.speech.evaluate.unseen import SPLICED, spliced_sentences, written_sentences
from melbook.speech.evaluate.verdict import plain_verdict
from melbook.speech.spoken import Speech
from melbook.speech.train.batches import matched_to
from melbook.speech.train.trained_voice import TrainedVoice
from melbook.speech.voice import Voice

_RECORDINGS_FOR_SCALE = 6
_WITHOUT_SPACES = ("cmn", "yue", "hak", "ja", "th", "my", "shn")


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
    pitch_spreads: dict[str, float | None]
    """How widely the pitch moves within a sentence, in semitones, for the voice and the recordings."""

    def __repr__(self) -> str:
        return self.verdict

    def metrics(self) -> dict[str, object]:
        """Return every figure that was measured, by a name such as `wer_voice`, for `Run.record`."""
        found: dict[str, object] = {"verdict": self.verdict, "learned": self.learned, "length_ratio": self.length_ratio}
        for kind, each in self.scores.items():
            names = (name for name in MEASURES if kind != RECORDINGS or name not in DISTANCES)
            found |= {f"{name}_{kind}": each.mean(name) for name in names}
            found[f"pitch_spread_{kind}"] = self.pitch_spreads.get(kind)
        return {name: value for name, value in found.items() if value is not None}

    def measures(self) -> list[dict[str, object]]:
        """Return the figures as rows for `show_table`, with a column for each kind of sound."""
        metrics = self.metrics()
        rows: list[dict[str, object]] = []
        for name, title in {
            "wer": "Words misheard (WER, %)",
            "cer": "Letters misheard (CER, %)",
            "mos": "Estimated opinion (MOS, 1 to 5)",
            "similarity": "Likeness to the speaker (up to 1)",
            "pitch_spread": "Spread of pitch (semitones)",
        }.items():
            values = {kind: metrics.get(f"{name}_{kind}") for kind in self.scores}
            if row := {kind: round(value, 2) for kind, value in values.items() if isinstance(value, float)}:
                rows.append({"": title, **row})
        return rows


def _spread(pitches: Sequence[Pitch | None]) -> float | None:
    spreads = [pitch.spread for pitch in pitches if pitch and np.isfinite(pitch.spread)]
    return float(np.median(spreads)) if spreads else None


def _verdict(
    voice: Voice, sets: Sets | None, scores: dict[str, Scores], learned: bool | None, recogniser: Recogniser | None
) -> str:
    by_letters = recogniser is not None and recogniser.language.partition("-")[0] in _WITHOUT_SPACES
    rates = {kind: each.mean("cer" if by_letters else "wer") for kind, each in scores.items()}
    own, real = scores["voice"], scores.get(RECORDINGS)
    return plain_verdict(
        rates.get("voice"),
        own.mean("mos"),
        sets.train.seconds / 60 if sets else np.inf,
        sentences=len(own.sounds),
        by_whisper=recogniser is not None and recogniser.is_whisper,
        learned=learned,
        recordings_error_rate=rates.get(RECORDINGS),
        recordings_opinion_score=real.mean("mos") if real else None,
        likeness=own.mean("similarity"),
        recordings_likeness=real.mean("similarity") if real else None,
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
    verifier: PathLike = "bundled",
    resynthesis: bool = False,
    thorough: bool = False,
) -> Judgement:
    """Have `voice` read sentences that it never heard, and measure how clear, natural and like its speaker it is.

    - `test` is a corpus that the voice did not train on, or the `Sets` that it trained with. A voice from `train_voice`
      knows its own.
    - Written sentences, which need no recording, make up `count`. They are the lines of the file `sentences`, or else
      bundled ones.
    - `recogniser` names the model that counts misheard words, as for `load_recogniser`. None skips that.
    - `verifier` names the model that measures likeness, as for `judge_systems`.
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
    clips = unseen.clips if unseen else ()
    written = written_sentences(spec.tokenizer, sentences)[: max(0, count - len(clips))]
    spliced = spliced_sentences(sets.train.texts)[:count] if sets and not (unseen or written) else []
    lines = [Line(clip.text, _speaker(voice, clip)) for clip in clips]
    lines += [Line(text, _speaker(voice)) for text in written or spliced]
    if not lines:
        raise MelbookError("There is nothing to judge the voice on. Give a test corpus, or a file as sentences.")
    texts, spoken = [line.text for line in lines], [voice.speak(line.text, speaker=line.speaker) for line in lines]
    sounds = {"voice": {number: each.audio for number, each in enumerate(spoken)}}
    spreads = {"voice": _spread([each.sentences[0].pitch for each in spoken])}
    exhibits = {"The voice, on a sentence that it never heard": spoken[0].audio}

    real, first = unseen, 0  # the recordings, and the number of the line at which they begin
    if not unseen and sets:  # the judges err on real speech too, and a few training clips show by how much
        real = sets.train.subset(range(0, len(sets.train), max(1, len(sets.train) // _RECORDINGS_FOR_SCALE)))
        said, first = voice.speak(real.texts[0], speaker=_speaker(voice, real.clips[0])), len(lines)
        exhibits["The voice, on a sentence that it learned from"] = said.audio
    if real:
        recorded = [Line(clip.text, _speaker(voice, clip), real.audio(i)) for i, clip in enumerate(real.clips)]
        lines[first : first + len(real)] = recorded
        pitches = [real.pitch(index) if real.has_pitch else None for index in range(len(real))]
        spreads[RECORDINGS], exhibits["The recording"] = _spread(pitches), real.audio(0)
        if resynthesis:
            rendered = (voice.vocoder.render(real.mel(index), pitch) for index, pitch in enumerate(pitches))
            sounds["resynthesis"] = {n: Audio(each, spec.mel.sample_rate) for n, each in enumerate(rendered, first)}

    listener = load_recogniser(recogniser, language=spec.tokenizer.language or "en") if recogniser else None
    scores = score_sounds(lines, sounds, listener, load_rater(), load_verifier(verifier), thorough=thorough)
    scores = {kind: scores[kind] for kind in ("voice", RECORDINGS, "resynthesis") if kind in scores}
    learned = judge_learning(voice.model, unseen).learned if unseen else None
    ratio = sum(each.audio.seconds for each in spoken[: len(unseen)]) / unseen.seconds if unseen else None
    verdict = _verdict(voice, sets, scores, learned, listener) + f" {SPLICED}" * bool(spliced)
    return Judgement(verdict, texts, spoken, scores, exhibits, learned, ratio, spreads)
