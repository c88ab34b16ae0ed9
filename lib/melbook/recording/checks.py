"""What is wrong with one take, told while its reader can still redo it."""

import numpy as np

from melbook.corpus.clips import clipped_share, is_silent, loudness
from melbook.features.voice_activity import HOP, RATE, speech_chances
from melbook.media.audio import Audio

MIN_SECONDS = 0.3
# A take travels as one message of float32, and Jupyter's websocket closes on one over 10 MiB. These allow 9.6 MB.
MAX_SECONDS, MAX_RATE = 25, 96_000
NO_WORDS = "No words: no speech was heard. Read the prompt after the frame turns red."

_SHORTEST_WORD = 0.15  # seconds
_QUIET_DB = -40
_NOISE_MARGIN_DB = 25  # how far speech should stand above the room
_SPEECH_RANGE_DB = 20  # a frame this close to the loud parts counts as speech
_LONGEST_PAUSE = 2.0
_FRAMES_PER_SECOND = 100  # of `loudness`


def why_unusable(audio: Audio) -> str | None:
    """The reason why no voice could learn from this take, if there is one."""
    if audio.seconds < MIN_SECONDS:
        return f"Too short: it lasts under {MIN_SECONDS} s. Press once to start, read, and press again to stop."
    if is_silent(loudness(audio.mono(), audio.sample_rate)):
        return "Silence: nothing was heard. Check that the right microphone is chosen, and that it is not muted."
    return None


def has_words(audio: Audio) -> bool:
    """Whether a voice-activity detector hears speech in it, and not only a cough, a knock or the room."""
    return bool((speech_chances(audio.mono(RATE)) > 0.5).sum() * HOP / RATE >= _SHORTEST_WORD)


def _room_level(levels: np.ndarray) -> float:
    """The quietest tenth of a second. Digital silence is no room's sound, and would hide the noise beside it."""
    heard = levels[levels > 0]
    return float(np.sqrt(np.convolve(heard**2, np.full(10, 0.1), "valid").min()))


def _has_dropout(samples: np.ndarray, is_speech: np.ndarray, sample_rate: int) -> bool:
    """A browser that falls behind fills in zeros. A real sound dies away before it reaches them."""
    frames = samples[: len(is_speech) * (sample_rate // _FRAMES_PER_SECOND)].reshape(len(is_speech), -1)
    has_zeros = (frames == 0).mean(axis=1) > 0.4
    return bool((is_speech[:-1] & has_zeros[1:]).any())


def check_take(audio: Audio) -> list[str]:
    """A warning, with its remedy, for each fault of a take."""
    if reason := why_unusable(audio):
        return [reason]
    samples = audio.mono()
    levels = loudness(samples, audio.sample_rate).astype(float)
    loud = np.sort(levels[levels > 0])[-20:].min()  # held for a fifth of a second, which a key's click is not
    is_speech = levels >= loud * 10 ** (-_SPEECH_RANGE_DB / 20)
    margin = 20 * np.log10(loud / _room_level(levels))

    warnings = [] if has_words(audio) else [NO_WORDS]
    if clipped_share(audio):
        warnings.append("Clipping: the loudest parts are distorted. Turn the microphone down, or sit further back.")
    if 20 * np.log10(loud) < _QUIET_DB:
        warnings.append("Quiet: the take is very faint. Turn the microphone up, or sit closer.")
    if margin < _NOISE_MARGIN_DB:
        warnings.append(
            f"Noise: the voice is only {margin:.0f} dB above the room. Sit closer, or find a quieter place."
        )
    else:  # in noise, there is no telling where the speech is
        if is_speech[:5].all() or is_speech[-5:].all():
            warnings.append("Cut off: a word may be missing at an end. Leave a moment before and after you speak.")
        if np.diff(np.flatnonzero(is_speech)).max(initial=0) > _LONGEST_PAUSE * _FRAMES_PER_SECOND:
            warnings.append(f"Silence: there is a pause of over {_LONGEST_PAUSE:g} s. Read the prompt in one go.")
    if _has_dropout(samples, is_speech, audio.sample_rate):
        warnings.append("Gap: some sound was lost. Close the programs that keep this computer busy.")
    if audio.seconds >= MAX_SECONDS:
        warnings.append(f"Too long: recording stopped at the limit of {MAX_SECONDS} s.")
    return warnings
