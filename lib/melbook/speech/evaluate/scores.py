"""Every measure of every sentence. A run's judgement and a comparison of systems both come from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jiwer
import numpy as np
from anyascii import anyascii
from tqdm.auto import tqdm

from melbook.media.audio import Audio
from melbook.runs.tables import MEASURES
from melbook.speech.evaluate.distances import analyse, distances, has_sound
from melbook.speech.evaluate.rater import Rater
from melbook.speech.evaluate.recogniser import ErrorRates, Recogniser, score_transcripts
from melbook.speech.evaluate.similarity import Verifier, similarities

RECORDINGS = "recordings"
DISTANCES = ("mcd", "f0_rmse_cents", "f0_correlation", "voicing_error", "length_ratio")
"""The measures that need a recording of the same sentence."""
_RATED, _HEARD_BY_WHISPER = 12, 24  # sentences, unless thorough; both are slow
_TWO_SCRIPTS = ("sr", "bs", "uz", "kk", "az", "tt")  # a recogniser may answer in either


@dataclass(frozen=True)
class Line:
    """A sentence, with who is to say it, and their recording of it if there is one."""

    text: str
    speaker: str | None = None
    recording: Audio | None = None


@dataclass(frozen=True, eq=False)
class Scores:
    """The measures of one kind of sound."""

    sounds: list[Audio]
    errors: ErrorRates | None
    """What the recogniser heard, if there was one."""
    sentences: dict[int, dict[str, Any]]
    """For the number of each line, the measures that could be taken of its sound."""

    def weighted(self, name: str) -> dict[int, tuple[float, float]]:
        """Return the value of the measure `name` for each line that has one, with its weight in the mean."""
        weight = MEASURES[name].weight
        return {n: (row[name], row[weight] if weight else 1) for n, row in self.sentences.items() if name in row}

    def mean(self, name: str) -> float | None:
        """Return a measure, such as `mos`, over all the sentences. It is None if none of them has it."""
        pairs = np.array([*self.weighted(name).values()])
        return float(np.average(pairs[:, 0], weights=pairs[:, 1])) if len(pairs) else None


def _errors(recogniser: Recogniser, texts: list[str], sounds: list[Audio], thorough: bool) -> ErrorRates:
    most = _HEARD_BY_WHISPER if recogniser.is_whisper and not thorough else None
    errors = recogniser.score(texts[:most], sounds[:most])
    if recogniser.language.partition("-")[0] in _TWO_SCRIPTS:
        return score_transcripts([*map(anyascii, errors.said)], [*map(anyascii, errors.heard)], recogniser.language)
    return errors


def _sentence_errors(said: str, heard: str) -> dict[str, Any]:
    rates: dict[str, Any] = {"wer": jiwer.wer(said, heard), "cer": jiwer.cer(said, heard)} if said else {}
    sizes = {"words": len(said.split()), "characters": len(said)}
    return {name: 100.0 * rate for name, rate in rates.items()} | sizes | {"heard": heard}


def score_sounds(
    lines: Sequence[Line],
    sounds: Mapping[str, Mapping[int, Audio]],
    recogniser: Recogniser | None,
    rater: Rater | None,
    verifier: Verifier,
    *,
    like: Sequence[Audio] = (),
    thorough: bool = True,
) -> dict[str, Scores]:
    """Measure each kind of `sounds`, which are keyed by the numbers of their `lines`, and then the lines' recordings.

    A silent sound gets only its error rates. `like` is as for `similarities`.
    """
    recorded = {number: line.recording for number, line in enumerate(lines) if line.recording}
    kinds = {**sounds, RECORDINGS: recorded} if recorded else sounds
    audible = {kind: {n: audio for n, audio in each.items() if has_sound(audio)} for kind, each in kinds.items()}
    made, speakers = {kind: audible[kind] for kind in sounds}, [line.speaker for line in lines]
    alike = similarities(verifier, made, audible[RECORDINGS], speakers, like) if recorded else {}
    references, scores = {number: analyse(audio) for number, audio in recorded.items()}, {}
    for kind, own in tqdm(kinds.items(), "Measuring", unit="system", delay=30):
        rows: dict[int, dict[str, Any]] = {number: {} for number in own}
        errors = _errors(recogniser, [lines[n].text for n in own], [*own.values()], thorough) if recogniser else None
        for row, said, heard in zip(rows.values(), errors.said, errors.heard, strict=False) if errors else ():
            row |= _sentence_errors(said, heard)
        for place, (number, audio) in enumerate(audible[kind].items()):
            if rater and (thorough or place < _RATED):
                rows[number]["mos"] = rater.score([audio])
            if number in alike.get(kind, ()):
                rows[number]["similarity"] = alike[kind][number]
            reference = references.get(number)
            if reference and (analysis := reference if kind == RECORDINGS else analyse(audio)):
                rows[number] |= distances(analysis, reference) | {"recorded_seconds": reference.seconds}
        scores[kind] = Scores([*own.values()], errors, rows)
    return scores
