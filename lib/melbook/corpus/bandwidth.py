"""Choose a sample rate from what the recordings hold, whatever rate their files claim."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from melbook.corpus.clips import training_audio
from melbook.corpus.feature_cache import cached, clip_identity, read_cached
from melbook.corpus.records import Record
from melbook.errors import MelbookError, check_choice
from melbook.features.mel import MelSettings, mel_spectrogram
from melbook.features.presets import mel_preset

SETTINGS = {16_000: mel_preset("melbook"), 24_000: mel_preset("melbook24k")}
_CLIPS_HEARD = 24
_WIDE_SHARE = 0.75
_LARGEST_DROP = np.log(10)  # 20 dB, in nepers


def is_wideband(record: Record, max_seconds: float) -> bool:
    """Whether the hiss of a clip's consonants goes on past 8 kHz, where a 16 kHz recording's ends."""
    settings = SETTINGS[24_000]

    def analysed() -> np.ndarray:
        samples = training_audio(record, settings.sample_rate, max_seconds).mono()
        return mel_spectrogram(samples, settings).values.numpy().astype(np.float16)

    mel = torch.from_numpy(read_cached(cached(clip_identity(record, settings), "mel", analysed)[0])).float()
    centres, peaks = torch.tensor(settings.band_centres()), mel.quantile(0.97, dim=0)
    below, above = (peaks[(centres > low) & (centres < high)].mean() for low, high in ((5500, 7200), (8400, 10_000)))
    return bool(below - above < _LARGEST_DROP and above > np.log(10 * settings.floor))


def settings_for(records: Sequence[Record], sample_rate: int | str, max_seconds: float) -> MelSettings:
    """The mel settings for 16000 or 24000 Hz. `auto` takes 24000 if three quarters of a sample of the clips need it."""
    check_choice("sample_rate", sample_rate, ("auto", *SETTINGS))
    if isinstance(sample_rate, int):
        return SETTINGS[sample_rate]
    verdicts = []
    for record in records[:: max(1, len(records) // _CLIPS_HEARD)]:
        with suppress(MelbookError):  # a clip that cannot be read is reported when it is prepared
            verdicts += [is_wideband(record, max_seconds)] if len(record.paths) == 1 else []
    return SETTINGS[24_000 if verdicts and np.mean(verdicts) >= _WIDE_SHARE else 16_000]
