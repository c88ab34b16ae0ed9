"""Judge a cutting against the truth. The words are timed by melbook's own aligner, which the cutting never uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import jiwer
import numpy as np

from melbook.alignment import align_corpus
from melbook.corpus import Record
from melbook.cutting.scripts import spoken_words
from melbook.files.writing import PathLike
from spliced_takes import Said

_TOLERANCE = 0.05  # seconds by which the aligner may be wrong about a word's edge


@dataclass(frozen=True)
class Score:
    """`figures` are percentages. `wrong` has each clip that is not exact, with what is really said in it."""

    figures: dict[str, float]
    wrong: list[tuple[Record, str]]


def time_words(recording: PathLike, truth: Sequence[Said], language: str) -> list[Said]:
    """The truth word by word, in place of line by line. The aligner needs a few minutes of speech to learn from."""
    lines = [said for said in truth if said.text]
    records = [
        Record((str(recording),), (" ".join(spoken_words(line.text, language)),), None, line.start, line.end, id=str(n))
        for n, line in enumerate(lines)
    ]
    timed = [said for said in truth if not said.text]
    for clip in align_corpus(records, voice=None, language=language, check=False).clips:
        timed += [Said(word.label, word.start, word.end, lines[int(clip.record.id)].fault) for word in clip.words]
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
