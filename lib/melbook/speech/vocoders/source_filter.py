"""The trained vocoder: a network shapes a train of pulses and a hiss, as the mouth shapes the voice and the breath."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from melbook.errors import MelbookError, check_range
from melbook.features.harmonics import pitch_from_mel
from melbook.features.mel import NARROW, WIDE, Mel, MelSettings
from melbook.features.pitch import Pitch, to_units
from melbook.layers.basic import ConvStack, Linear
from melbook.speech.vocoders.base import Vocoder
from melbook.speech.vocoders.synthesiser import FILTERS_PER_FRAME, Synthesiser, stretch

_SOURCES = 2  # pulses and noise
_MOST_MATCHING_ROUNDS = 16
_KEPT_BYTES = 24_000_000


class SourceFilter(Vocoder):
    """The trainable vocoder. It makes sound by filtering two sources: pulses at the voice's pitch, and noise.

    It serves any speaker at 16 or 24 kHz, given mels of the preset `melbook` or `melbook24k` and their pitch. A new one
    is untrained, and `load_vocoder` opens the bundled one. Its network has `depth` blocks of `width` channels.

    The harmonics come from the pitch, so the network has no phase to learn. It only corrects the mel's own outline, and
    says how much of each band is pulses and how much is noise. It reads the 80 bands that both rates share.

    The sound is then corrected `matching_rounds` times, so that its own mel comes nearer to the given one. That suits
    a recording's mel. A predicted one is smoother than any real sound, and matching copies that fault too.
    """

    name = "source-filter"

    def __init__(self, width: int = 192, depth: int = 5, matching_rounds: int = 2) -> None:
        check_range("matching_rounds", matching_rounds, 0, _MOST_MATCHING_ROUNDS)
        super().__init__(width=width, depth=depth, matching_rounds=matching_rounds)
        self.enter = Linear(NARROW.n_mels + 2, width)
        self.body = ConvStack(width, depth, 3)
        self.head = Linear(width, FILTERS_PER_FRAME * _SOURCES * WIDE.n_mels)
        nn.init.normal_(self.head.weight, std=0.003)  # so that training starts from the envelope itself
        nn.init.zeros_(self.head.bias)
        self.detail_share = nn.Parameter(torch.ones(_SOURCES, WIDE.n_mels))
        self.synthesisers = nn.ModuleDict({str(each.sample_rate): Synthesiser(each) for each in (NARROW, WIDE)})
        # Once glibc has been given back a large block, it keeps freed memory, and speaking need not ask for it anew.
        torch.empty(_KEPT_BYTES, dtype=torch.uint8)

    def refusal(self, settings: MelSettings) -> str | None:
        if settings in (NARROW, WIDE):
            return None
        return "The trained vocoder takes only mels of the presets melbook and melbook24k. Use griffin-lim for others."

    def synthesiser(self, sample_rate: int) -> Synthesiser:
        return self.synthesisers[str(sample_rate)]  # type: ignore[return-value]

    def forward(self, mels: Tensor, pitch: Tensor, noise: Tensor, sample_rate: int) -> Tensor:
        """`(batch, frames, n_mels)` and `(batch, frames, 2)` to sound, from the first frame's centre to the last's.

        White `noise` has the shape of the result, `(draws, batch, (frames - 1) * hop_length)`.
        """
        synthesiser = self.synthesiser(sample_rate)
        hertz, voicing = pitch.unbind(-1)
        shared = mels[..., : NARROW.n_mels] - math.log(sample_rate / NARROW.sample_rate)  # a longer window sums more
        inputs = torch.cat([(shared + 5) / 2, to_units(hertz)[..., None], 2 * voicing[..., None] - 1], dim=-1)
        corrections = self.head(self.body(self.enter(inputs).float())).float()
        with torch.autocast(mels.device.type, enabled=False):
            bands = mels.shape[2]
            corrections = corrections.reshape(mels.shape[0], -1, _SOURCES, WIDE.n_mels)[:, :-1, :, :bands]
            envelope, detail = (stretch(part, FILTERS_PER_FRAME)[:, :, None] for part in synthesiser.envelope(mels))
            gains = envelope + self.detail_share[:, :bands] * detail + corrections  # (batch, filters, sources, bands)
            pulse_gains, noise_gains = gains.unbind(2)
            return synthesiser(hertz, pulse_gains, noise_gains - 1, noise)

    @torch.no_grad()
    def render(self, mel: Mel, pitch: Pitch | None = None, *, seed: int = 0) -> np.ndarray:
        settings, frames, device = mel.settings, len(mel.values), self.detail_share.device
        if problem := self.refusal(settings):
            raise MelbookError(problem)
        if not frames or not mel.values.isfinite().all():
            raise MelbookError("The mel is empty or holds values that are not finite, so it has no sound.")
        pitch = pitch or pitch_from_mel(mel)
        if pitch.values.shape != (frames, 2) or not (pitch.values[:, 0] > 0).all():
            raise MelbookError(
                f"pitch needs a frequency above zero and a voicing for each of the mel's {frames} frames."
            )
        noise = torch.randn(frames * settings.hop_length, generator=torch.Generator().manual_seed(seed))
        tensors = (each.float().to(device) for each in (mel.values, pitch.values, noise))
        with torch.inference_mode():
            return sound_of(self, settings.sample_rate, *tensors).cpu().numpy()


def sound_of(vocoder: SourceFilter, sample_rate: int, mel: Tensor, pitch: Tensor, noise: Tensor) -> Tensor:
    """`(frames, n_mels)` and `(frames, 2)` to as many samples as `noise` has. Only tensors, so it can be traced."""
    # The last frame is repeated, so that every frame has its whole hop of sound.
    mels, pitches = (torch.cat([each, each[-1:]])[None] for each in (mel, pitch))
    sound = vocoder(mels, pitches, noise[None, None], sample_rate)[0]
    for _ in range(vocoder.options["matching_rounds"]):
        sound = vocoder.synthesiser(sample_rate).match(sound, mels)
    return sound.flatten()
