"""What the judges' figures mean for someone who wants to use a voice, and what would improve it."""

from melbook.errors import counted

# Errors in per cent, up to which a voice is clear, and mostly clear. Whisper errs more on any recording.
_ENGLISH_LIMITS, _WHISPER_LIMITS = (12.0, 30.0), (20.0, 40.0)
_NOT_READING = 75.0
_NATURAL, _ROUGH = 3.7, 3.0
_ALIKE, _UNLIKE = 0.1, 0.2  # how far the likeness falls short of the recordings' own
_FEWEST_SENTENCES = 8
_ENOUGH_MINUTES, _AMPLE_MINUTES = 2.5, 20  # of speech: for a voice that is clear already, and for one that is not
_CHECK = "Check that the texts say what is spoken, that one person speaks, and that language is right."


def plain_verdict(
    word_error_rate: float | None,
    opinion_score: float | None,
    minutes: float,
    *,
    sentences: int,
    by_whisper: bool = False,
    learned: bool | None = None,
    recordings_error_rate: float | None = None,
    recordings_opinion_score: float | None = None,
    likeness: float | None = None,
    recordings_likeness: float | None = None,
    cut_short: bool = False,
    unit: str = "words",
) -> str:
    """Say in a few plain sentences how good a voice is, and what holds it back. Pass None for a missing figure.

    - `word_error_rate` is the percentage of the voice's words (or other `unit`) that a recogniser got wrong, on so many
      test `sentences`. `by_whisper` says that the recogniser was Whisper.
    - `opinion_score` is the `Rater`'s, from 1 to 5.
    - `likeness` is the speaker encoder's.
    - Each figure that begins with `recordings_` is the same measure of the real recordings.
    - `minutes` is how much speech the voice learned from.
    - `learned` is the finding of `judge_learning`, which decides where no recogniser has listened.
    - `cut_short` says that the training took far fewer steps than the corpus needs.

    >>> plain_verdict(5.0, None, 30, sentences=20)
    'The voice is clear: a recogniser got 5% of its words wrong.'
    """
    clear, mostly = _WHISPER_LIMITS if by_whisper else _ENGLISH_LIMITS
    errors, their_errors = word_error_rate, recordings_error_rate or 0
    # Whisper hardly knows some languages, and its figure then says nothing of the voice.
    is_lost = by_whisper and their_errors > mostly
    errors = None if is_lost else errors
    is_garbled = errors is not None and errors > _NOT_READING and sentences >= _FEWEST_SENTENCES
    heard = f"a recogniser got {errors or 0:.0f}% of its {unit} wrong"
    if is_garbled and learned and their_errors > _NOT_READING:
        return "The voice has learned to read, but the recogniser cannot follow even the recordings. Go by the samples."
    if is_garbled or (learned is False and errors is None):
        unlike = "its sentences sound no more like their own recordings than like others"
        remarks = [f"The voice has NOT learned to read: {heard if is_garbled else unlike}."]
    elif sentences < _FEWEST_SENTENCES:
        few = counted(sentences, "test sentence is", "test sentences are")
        remarks = [f"{few} too few for a verdict, so go by the samples, or set sentences to a file."]
        errors = opinion_score = None
    else:
        if errors is None:
            remarks = ["The voice has learned to read."] if learned else []
            could = "could judge" if is_lost else "has judged"
            remarks.append(f"No recogniser {could} how clear the voice is, so go by the samples.")
        else:
            how = "clear" if errors <= clear else "mostly clear" if errors <= mostly else "NOT clear"
            remarks = [f"The voice is {how}: {heard}."]
        if opinion_score is not None:
            how = "natural" if opinion_score >= _NATURAL else "a little rough" if opinion_score >= _ROUGH else "rough"
            remarks.append(f"It should sound {how}: a model of listeners gives it {opinion_score:.1f} out of 5.")
        if likeness is not None and recordings_likeness is not None:
            gap = recordings_likeness - likeness
            how = "like" if gap <= _ALIKE else "somewhat like" if gap <= _UNLIKE else "NOT like"
            figures = f"its likeness is {likeness:.2f}, and that of their recordings is {recordings_likeness:.2f}"
            remarks.append(f"It is {how} the speaker: {figures}.")

    # A cause is named only where the figures point to it, and the first of them would hide the others.
    is_unclear = (errors or 0) > clear or (learned is False and errors is None)
    is_rough = opinion_score is not None and opinion_score < _NATURAL
    if is_lost:
        remarks.append(
            f"Whisper gets {their_errors:.0f}% wrong even in the recordings, so either it knows the language poorly, "
            "or they do not say their texts."
        )
    elif their_errors > mostly:
        remarks.append(f"The recordings do not seem to say their texts: they have {their_errors:.0f}% wrong. {_CHECK}")
    elif cut_short:
        remarks.append("It has trained too little to be the speaker's own, so give it more minutes or steps.")
    elif is_rough and (recordings_opinion_score or 5) < _NATURAL:
        remarks.append("The recordings are rough too, and ones with less noise and echo should make it better.")
    elif minutes < (_AMPLE_MINUTES if is_unclear else _ENOUGH_MINUTES):
        remarks.append(f"It learned from {minutes:.1f} minutes of speech, and more should make it better.")
    elif is_unclear or is_rough:
        remarks.append(f"{_CHECK} If so, train for longer." if recordings_error_rate is None else "Train for longer.")
    return " ".join(remarks)
