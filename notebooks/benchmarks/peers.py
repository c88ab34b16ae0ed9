"""Other programs that speak, for the benchmarks to measure beside melbook."""

from collections.abc import Callable

import numpy as np
import torch

from melbook import MelbookError
from melbook.media import Audio


def piper(voice: str = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx") -> Callable[[str], Audio]:
    """One of rhasspy/piper-voices. Its noise has no seed, so each reading differs a little."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    loaded = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", voice + end) for end in ("", ".json")))
    return lambda text: Audio(
        np.concatenate([each.audio_float_array for each in loaded.synthesize(text)]), loaded.config.sample_rate
    )


def hibari() -> Callable[[str], Audio]:
    """The voice that comes with hibari-tts, on as many threads as melbook has."""
    try:
        from hibari import Hibari
    except ImportError:
        raise MelbookError("To measure hibari, first run `pip install hibari-tts`.") from None
    loaded = Hibari(threads=torch.get_num_threads())
    return lambda text: Audio(loaded(text, seed=0), loaded.sample_rate)


PEERS = {"piper": piper, "hibari": hibari}
