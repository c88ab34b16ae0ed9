"""A whole voice as one ONNX graph, with the inputs and the output that Piper expects."""

import copy
import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from melbook.features.mel import Mel
from melbook.speech.export.fourier import RealTransform
from melbook.speech.export.regrouping import Regrouping
from melbook.speech.models.base import SpeechModel
from melbook.speech.vocoders.source_filter import SourceFilter, sound_of
from melbook.speech.voice import FASTEST, PAUSE_SECONDS, PEAK, SLOWEST, with_contrast

_OPSET = 17  # the newest that Piper and sherpa-onnx are known to run, with onnxruntime 1.14.1 too


class PiperGraph(nn.Module):
    """The ids of one sentence to its sound, through the model's own `infer` and the vocoder's own steps."""

    def __init__(self, model: SpeechModel, vocoder: SourceFilter, contrast: float) -> None:
        super().__init__()
        self.settings, self.contrast = model.spec.mel, contrast
        self.regrouping = Regrouping(model.spec.tokenizer)
        # Copies, since the caller's voice must keep its device and its FFT.
        self.model, self.vocoder = copy.deepcopy(model).cpu(), copy.deepcopy(vocoder).cpu()
        synthesiser = self.vocoder.synthesiser(self.settings.sample_rate)
        synthesiser.transform = RealTransform(synthesiser.transform)
        synthesiser.mel_transform = RealTransform(synthesiser.mel_transform)
        self.eval()

    def forward(self, ids: Tensor, lengths: Tensor, scales: Tensor, speaker: Tensor | None = None) -> Tensor:
        """`scales` is Piper's noise, length and noise of lengths. The two noises belong to VITS, and do nothing."""
        tokens = self.regrouping(ids[0, : lengths[0]])[None]
        speaker = torch.zeros(1, dtype=torch.long) if speaker is None else speaker
        speed = (1 / scales[1]).clamp(SLOWEST, FASTEST)
        frames = self.model.infer(tokens, torch.ones_like(tokens, dtype=torch.bool), speaker, speed)
        mel = with_contrast(Mel(frames.mels[0], self.settings), self.contrast).values
        noise = torch.randn(mel.shape[0] * self.settings.hop_length)
        sound = sound_of(self.vocoder, self.settings.sample_rate, mel, frames.pitch[0], noise)
        # sherpa-onnx does not raise the level as Piper does, and takes quiet speech for a pause.
        gain = PEAK / sound.abs().max().clamp(min=1e-9)
        # Bare punctuation has no sound, and Piper would raise any faint hiss to full volume.
        has_sounds = (tokens != self.regrouping.ends[:, None]).long().amin(dim=0).max()
        # None of the programs puts a pause between sentences by default.
        silent_samples = (PAUSE_SECONDS * self.settings.sample_rate / speed).round().long()
        pause = torch.zeros(silent_samples)  # type: ignore[call-overload]
        return torch.cat([sound * (gain * has_sounds), pause]).view(1, 1, -1)

    def inputs(self, ipa: str, *, speed: float = 1.0, speaker: int = 0) -> dict[str, Tensor]:
        """What Piper would feed the graph, by name and in order."""
        ids = [self.regrouping.symbols.index(symbol) for symbol in "_".join(f"^{ipa}$")]
        given = {"input": [ids], "input_lengths": [len(ids)], "scales": [0.667, 1 / speed, 0.8]}
        if len(self.model.spec.speakers) > 1:
            given["sid"] = [speaker]
        return {name: torch.tensor(values) for name, values in given.items()}

    def trace(self, ipa: str) -> onnx.ModelProto:
        """Record what it does with one sentence. torch's newer exporter cannot follow sizes that depend on data."""
        inputs, file = self.inputs(ipa), io.BytesIO()
        with warnings.catch_warnings(), torch.no_grad(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")  # it warns of each branch on a size; running the result tells if one hurt
            torch.onnx.export(
                self,
                tuple(inputs.values()),
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=["output"],
                dynamic_axes={"input": {1: "ids"}, "output": {2: "samples"}},
                opset_version=_OPSET,
                dynamo=False,
            )
        return onnx.load_from_string(file.getvalue())
