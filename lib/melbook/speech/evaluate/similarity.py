"""How like a person's recordings a sound is, to the bundled speaker encoder or to a verifier that is named."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.checkpoint.reader import read_checkpoint
from melbook.errors import MelbookError
from melbook.files.commands import pip_install
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.speech.evaluate.recogniser import from_hub
from melbook.speech.evaluate.speaker_encoder import SETTINGS, WINDOW, window_vectors

Verifier = Callable[[Sequence[Audio]], list[Tensor]]
"""Gives each sound one unit vector or several, `(vectors, width)`."""
_RESEMBLYZER_STRIDE, _RESEMBLYZER_LEVEL, _RESEMBLYZER_EDGE_DB = 60, 10 ** (-27 / 20), 35


@torch.inference_mode()
def _resemblyzer_vectors(lstm: nn.LSTM, linear: nn.Linear, sounds: Sequence[Audio]) -> list[Tensor]:
    import librosa

    rate, vectors = SETTINGS.sample_rate, []
    for audio in sounds:
        speech, _ = librosa.effects.trim(audio.mono(rate), top_db=_RESEMBLYZER_EDGE_DB)
        speech = speech * (_RESEMBLYZER_LEVEL / speech.std())
        sizes: dict[str, Any] = {name: getattr(SETTINGS, name) for name in ("n_fft", "hop_length", "n_mels")}
        frames = torch.from_numpy(librosa.feature.melspectrogram(y=speech, sr=rate, **sizes)).T
        starts = range(0, max(1, len(frames) - WINDOW + 1), _RESEMBLYZER_STRIDE)
        states, _ = lstm(torch.stack([frames[start : start + WINDOW] for start in starts]))
        windows = functional.normalize(linear(states[:, -1]).relu())
        vectors.append(functional.normalize(windows.sum(dim=0, keepdim=True)))
    return vectors


def _resemblyzer(path: Path) -> Verifier:
    """Only its weights are read, since the package itself needs a compiler."""
    layers: dict[str, Any] = {"lstm": nn.LSTM(SETTINGS.n_mels, 256, 3, batch_first=True), "linear": nn.Linear(256, 256)}
    network = nn.ModuleDict(layers)
    try:
        weights = read_checkpoint(path, key="model_state").weights
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except (MelbookError, KeyError, RuntimeError) as error:
        raise MelbookError(f"verifier is the file {path}, but that is not Resemblyzer's pretrained.pt.") from error
    return partial(_resemblyzer_vectors, layers["lstm"], layers["linear"])


@torch.inference_mode()
def _x_vectors(extractor: Any, model: Any, sounds: Sequence[Audio]) -> list[Tensor]:
    rate = extractor.sampling_rate
    # Under a second, a sound is repeated: the model's convolutions would leave it no frames.
    samples = (np.resize(each, max(rate, len(each))) for each in (audio.mono(rate) for audio in sounds))
    inputs = (extractor(each, sampling_rate=rate, return_tensors="pt")[model.main_input_name] for each in samples)
    return [functional.normalize(model(each.to(model.dtype)).embeddings.float()) for each in inputs]


def _load_x_vectors(name: str, **options: Any) -> Verifier:
    import transformers

    extractor = transformers.AutoFeatureExtractor.from_pretrained(name, **options)
    model, report = transformers.AutoModelForAudioXVector.from_pretrained(name, output_loading_info=True, **options)
    if any(key.startswith("tdnn") for key in report["missing_keys"]):  # which would be left random
        raise MelbookError("it was not trained to verify speakers. Name one such as microsoft/wavlm-base-plus-sv.")
    return partial(_x_vectors, extractor, model.eval())


@torch.random.fork_rng(devices=[])
def load_verifier(name: PathLike = "bundled") -> Verifier:
    """`bundled`; `resemblyzer` or its `pretrained.pt`; or an x-vector model on the Hugging Face hub or in a folder."""
    if name == "bundled":
        return window_vectors
    if name == "resemblyzer":
        if not ((package := importlib.util.find_spec("resemblyzer")) and package.origin):
            raise MelbookError(f"verifier is resemblyzer, which needs `{pip_install('resemblyzer', '--no-deps')}`.")
        return _resemblyzer(Path(package.origin).with_name("pretrained.pt"))
    if (path := Path(name).expanduser()).is_file():
        return _resemblyzer(path)
    return from_hub("verifier", str(path if path.exists() else name), _load_x_vectors)


def similarities(
    verifier: Verifier,
    sounds: Mapping[str, Mapping[int, Audio]],
    recordings: Mapping[int, Audio],
    speakers: Sequence[str | None],
    like: Sequence[Audio] = (),
) -> dict[str, dict[int, float]]:
    """For each kind of sound and each sentence's number, the mean cosine between its vectors and its speaker's centre.

    The centre is that of the sounds `like`, or else of the speaker's `recordings` of every other sentence, so that
    neither a recording nor a copy of it is compared with itself. The result has `recordings` as a kind too.
    """
    vectors = {
        kind: dict(zip(each, verifier([*each.values()]), strict=True))
        for kind, each in {**sounds, "recordings": recordings}.items()
    }
    own = {number: each.sum(dim=0) for number, each in vectors["recordings"].items()}
    totals: dict[str | None, list[Tensor]] = {}
    for number, total in own.items():
        totals.setdefault(speakers[number], []).append(total)
    sums = {speaker: torch.stack(each).sum(dim=0) for speaker, each in totals.items() if len(each) > 1}
    centres = {number: sums[who] - own.get(number, 0) for number, who in enumerate(speakers) if who in sums}
    if like:
        centres = dict.fromkeys(range(len(speakers)), torch.cat(verifier(like)).sum(dim=0))
    return {
        kind: {n: float(functional.cosine_similarity(each[n], centres[n][None]).mean()) for n in each if n in centres}
        for kind, each in vectors.items()
    }
