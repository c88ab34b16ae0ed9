"""Watch a speech model learn."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from melbook.corpus.batching import collate
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import warn
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.plot.display import Live
from melbook.plot.figures import plot_history
from melbook.plot.sound import plot_attention
from melbook.plot.style import subplots
from melbook.speech.models.base import SpeechModel
from melbook.speech.train.batches import matched_to
from melbook.speech.voice import Voice

_PICTURE_SIZE = (240, 480)


def _picture(weights: Tensor) -> np.ndarray:
    """`(steps, tokens)` weights as grey pixels, with time going right and the text going up."""
    pixels = functional.interpolate(weights.float().T.flip(0)[None, None], _PICTURE_SIZE, mode="area")[0, 0]
    return (pixels / pixels.max().clamp(min=1e-9)).numpy()


class TrainingView:
    """Shows a training's progress in a notebook. Pass it to `fit` as `on_progress`.

    It draws the losses, beside the model's alignment of one short sentence of `corpus`, and also writes the figure to
    `save_to`. Its `alignments` keep what each step showed, as `(steps, tokens)` weights for its `symbols`.
    """

    def __init__(self, model: SpeechModel, corpus: SpeechCorpus, save_to: PathLike | None = None) -> None:
        corpus = matched_to(model.spec, corpus, "corpus")
        index = min(range(len(corpus)), key=lambda index: abs(len(corpus.clips[index].tokens.ids) - 30))
        self.model, self.save_to, self._live = model, save_to, Live()
        self._batch, self._clip = collate([corpus[index]]), corpus.clips[index]
        self.symbols = self._clip.tokens.symbols
        self.alignments: dict[int, Tensor] = {}
        self._voice: Voice | None = None
        self._can_speak = True

    def __call__(self, history: Sequence[Mapping[str, Any]]) -> None:
        step = history[-1]["step"] if history else 0
        alignment = self.alignments[step] = self.model.align(self._batch.to(self.model.mel_mean.device))[0].cpu()
        figure, (left, right) = subplots(1, 2, height=3.8)
        plot_history(history, ax=left, title=f"Losses at step {step}")
        seconds = self._clip.frames / self.model.spec.mel.frame_rate / len(alignment)
        plot_attention(
            alignment,
            self.symbols,
            seconds_per_step=seconds,
            ax=right,
            title=textwrap.shorten(self._clip.text, 50, placeholder="…"),
        )
        self._live.show(figure, self.save_to)

    def samples(self) -> dict[str, Audio | np.ndarray]:
        """For TensorBoard: the last alignment, and the sentence as the model now says it, with its own alignment."""
        found: dict[str, Audio | np.ndarray] = {"alignment": _picture(self.alignments[max(self.alignments)])}
        if self._can_speak:
            try:
                self._voice = self._voice or Voice(self.model)
                said = self.model.synthesise([self._clip.tokens.ids], speakers=self._batch.speakers.tolist())[0]
                found["speech"] = self._voice.vocode(said.mel, pitch=said.pitch)
                found["alignment_when_speaking"] = _picture(said.attention)
            except Exception as error:  # a model of one's own may not speak yet, and that must not cost its training
                self._can_speak = False
                warn(f"TensorBoard gets no audio, because the model could not speak: {error!r}.")
        return found
