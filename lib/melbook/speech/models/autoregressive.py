"""What Transformer TTS and Tacotron 2 share: their losses, and the loop that speaks step by step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.corpus.batching import Batch
from melbook.errors import MelbookError, check_choice, check_positive, check_range
from melbook.features.mel import Mel
from melbook.features.pitch import Pitch
from melbook.layers.padding import masked_mean, sequence_mask, zero_padding
from melbook.speech.models.aligner import AlignAhead, Aligner
from melbook.speech.models.base import SpeechModel, Synthesis, VoiceSpec
from melbook.speech.models.critic import Critic, objectives_with_critic
from melbook.speech.models.pitch_channels import CHANNELS, PitchChannels
from melbook.training.trainable import Objective

Step = Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]
"""The last frame `(batch, bins)` to new frames `(batch, r, bins)`, stop logits and `(batch, layers, heads, tokens)`."""

_LEAVE_BELOW = 0.37  # 1/e: under a steady chance of leaving, the peak then stays for the mean time
_PITCH_WEIGHT = 0.1
_LIMIT_SECONDS, _LIMIT_SECONDS_PER_TOKEN = 1.0, 0.2  # about three times slower than real speech


@dataclass(frozen=True, kw_only=True)
class AttentionOptions:
    """The options that both attention models have."""

    r: int = 1
    """Frames per decoder step."""
    alignment: Literal["aligner", "guided", "none"] = "guided"
    """What helps attention in training: the aligner's path, a penalty on leaving the diagonal, or nothing."""
    hard_attention: bool = False
    """Each step reads one token, not a blend: the aligner's in training, and the model's own choice at synthesis.

    The decoder then learns sharp sounds from the first step, while attention is still learning where to go.
    """
    aligner_weight: float = 0.3
    """The weight of the loss that pulls attention towards the aligner's path."""
    guided_weight: float = 10.0
    """The weight of the penalty on leaving the diagonal."""
    guided_sigma: float = 0.4
    """How far attention may stray from the diagonal at little cost, as a fraction of the sentence."""
    stop_weight: float = 5.0
    """How much more the one last step counts than the many before it."""
    prenet_type: Literal["original", "bn"] = "original"
    prenet_widths: tuple[int, ...] = (256, 256)
    prenet_dropout: bool = True
    prenet_dropout_at_synthesis: bool = False
    postnet_width: int = 512
    postnet_depth: int = 5
    postnet_dropout: float = 0.5
    critic_weight: float = 0.1
    """The weight of the critic's loss, in a model that predicts pitch. With 0 there is none, and mels are smoother."""
    learning_rate: float = 5e-4
    batch_frames: int = 8000
    """The most frames in one training batch, padding included."""

    def __post_init__(self) -> None:
        check_positive(r=self.r, guided_sigma=self.guided_sigma, stop_weight=self.stop_weight)
        check_choice("alignment", self.alignment, ("aligner", "guided", "none"))
        check_choice("prenet_type", self.prenet_type, ("original", "bn"))
        if self.hard_attention and self.alignment != "aligner":
            raise MelbookError("hard_attention needs alignment 'aligner', for the tokens to read in training.")
        if min(self.prenet_widths, default=0) < 1:
            raise MelbookError(f"prenet_widths needs one or more widths above zero, not {self.prenet_widths}.")
        object.__setattr__(self, "prenet_widths", tuple(self.prenet_widths))


Options = TypeVar("Options", bound=AttentionOptions)


@dataclass(frozen=True, eq=False)
class TeacherForced:
    """A decoder's output when each step is handed the real previous frame."""

    coarse: Tensor
    """`(batch, frames, bins)`, before the postnet."""
    mels: Tensor
    stop_logits: Tensor
    """`(batch, steps)`."""
    heads: Tensor
    """`(batch, layers, heads, steps, tokens)`."""
    step_mask: Tensor
    extra_losses: dict[str, Tensor]
    pitch: Tensor | None = None


def in_steps(frames: Tensor, r: int) -> Tensor:
    """`(batch, frames, n)` as `(batch, steps, r, n)`, padded with zeros."""
    return functional.pad(frames, (0, 0, 0, -frames.shape[1] % r)).unflatten(1, (-1, r))


def previous_frames(mels: Tensor, r: int) -> Tensor:
    """Each step's input, `(batch, steps, bins)`: zeros, then the last frame of the step before."""
    return functional.pad(mels, (0, 0, 1, 0))[:, :-1:r]


def taught_tokens(taught: Tensor) -> tuple[Tensor, Tensor]:
    """From the aligner's `(batch, steps, tokens)`: the token of each step, and that of the step before."""
    tokens = taught.argmax(dim=-1)
    return tokens, functional.pad(tokens, (1, 0))[:, :-1]


class PeakFollower:
    """Turns each step's attention into one token to read, never going back.

    Weight that a step puts further on is remembered, as in forward attention, and the peak moves once most of
    it has left. Taking each step's own highest weight would stay for ever on a sound that usually goes on.
    """

    def __init__(self, mask: Tensor) -> None:
        self.peaks = torch.zeros(len(mask), 1, dtype=torch.int64, device=mask.device)
        self._remaining = torch.ones(len(mask), 1, device=mask.device)
        self._tokens = torch.arange(mask.shape[1], device=mask.device)

    def follow(self, weights: Tensor) -> Tensor:
        """`(batch, tokens)` weights to the new peaks, `(batch, 1)`."""
        ahead = weights * (self._tokens > self.peaks)
        remaining = self._remaining * (1 - ahead.sum(dim=1, keepdim=True))
        moves = remaining < _LEAVE_BELOW
        self.peaks = torch.where(moves, ahead.argmax(dim=1, keepdim=True), self.peaks)
        self._remaining = torch.where(moves, 1.0, remaining)
        return self.peaks


def guided_attention_loss(heads: Tensor, step_mask: Tensor, token_mask: Tensor, sigma: float) -> Tensor:
    """The mean of `(batch, heads, steps, tokens)` weights, each times its distance from the diagonal (Tachibana)."""
    along_steps = (step_mask.cumsum(dim=1) - 1) / step_mask.sum(dim=1, keepdim=True)
    along_tokens = (token_mask.cumsum(dim=1) - 1) / token_mask.sum(dim=1, keepdim=True)
    penalty = 1 - torch.exp(-((along_steps[:, :, None] - along_tokens[:, None]) ** 2) / (2 * sigma**2))
    return masked_mean(heads.mean(dim=1) * penalty, step_mask[:, :, None] & token_mask[:, None])


class AttentionModel(SpeechModel[Options]):
    """Writes `r` frames per step from the frames before them, and decides by itself where to look and when to stop."""

    postnet: nn.Module

    def __init__(self, spec: VoiceSpec, options: Options) -> None:
        super().__init__(spec, options)
        self.r = options.r
        self.learning_rate, self.batch_frames = options.learning_rate, options.batch_frames
        self.aligner = Aligner(spec.tokenizer, spec.mel.n_mels) if options.alignment == "aligner" else None
        self.pitch_channels = PitchChannels(spec.mel) if spec.pitch else None
        self.frame_width = spec.mel.n_mels + CHANNELS * spec.pitch
        self.critic = Critic(options.critic_weight) if spec.pitch else None

    def objectives(self) -> list[Objective]:
        return super().objectives() if self.critic is None else objectives_with_critic(self, self.critic)

    def preparer(self) -> Callable[[Batch], Batch]:
        return super().preparer() if self.aligner is None else AlignAhead(self.aligner)

    def set_r(self, r: int) -> None:
        """Write fewer frames per step than the model was built for, or go back up to that many."""
        check_range("r", r, 1, self.options.r)
        self.r = r

    def _decode(
        self, batch: Batch, mels: Tensor, step_mask: Tensor, taught: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """Frames `(batch, steps * r, bins)`, stop logits, every head and extra losses, for centred real `mels`."""
        raise NotImplementedError

    def _start_decoding(self, tokens: Tensor, mask: Tensor, speakers: Tensor, generator: torch.Generator) -> Step:
        raise NotImplementedError

    def _steering_heads(self, heads: Tensor) -> Tensor:
        """Of `(batch, layers, heads, ...)`, those that are trained to follow the text: `(batch, n, ...)`."""
        return heads.flatten(1, 2)

    def _leading_attention(self, heads: Tensor) -> Tensor:
        """The one alignment that stands for `(batch, layers, heads, ...)`."""
        return heads[:, -1].mean(dim=1)

    def _taught(self, batch: Batch) -> Tensor | None:
        """The share of each step's frames that the aligner gives to each token: `(batch, steps, tokens)`."""
        if self.aligner is None:
            return None
        counts = in_steps(self.aligner.token_weights(batch), self.r).sum(dim=2)
        return counts / counts.sum(dim=-1, keepdim=True).clamp(min=1)

    def _real_frames(self, batch: Batch) -> Tensor:
        """What the decoder should write, `(batch, frames, frame_width)`: mels less their mean, and any pitch."""
        frames = batch.mels - self.mel_mean
        if self.pitch_channels is not None:
            frames = self.pitch_channels.join(frames, self._real_pitch(batch))
        return zero_padding(frames, batch.mel_mask)

    def _as_mels(self, frames: Tensor) -> tuple[Tensor, Tensor | None]:
        """The mels and the pitch that a decoder's frames stand for."""
        centred, pitch = (frames, None) if self.pitch_channels is None else self.pitch_channels.split(frames)
        return centred + self.mel_mean, pitch

    def _teacher_force(self, batch: Batch, taught: Tensor | None) -> TeacherForced:
        mask, real = batch.mel_mask, self._real_frames(batch)
        step_mask = mask[:, :: self.r]
        frames, stops, heads, extra = self._decode(batch, real, step_mask, taught)
        coarse = frames[:, : mask.shape[1]]
        refined = self.postnet(coarse, mask)
        outputs, pitch = [coarse, refined], None
        if self.pitch_channels is not None:
            self.pitch_channels.observe(real, refined, self._real_pitch(batch)[..., 1] * mask)
            # As the frames before are the real ones, so are the places of the harmonics.
            errors = torch.cat([(each - real)[..., -CHANNELS:].abs() for each in outputs], dim=-1)
            extra["pitch"], pitch = _PITCH_WEIGHT * masked_mean(errors, mask), self._as_mels(refined)[1]
            outputs = [torch.cat([each[..., :-CHANNELS], real[..., -CHANNELS:]], dim=-1) for each in outputs]
        mels = [zero_padding(self._as_mels(each)[0], mask) for each in outputs]
        return TeacherForced(mels[0], mels[1], stops, heads, step_mask, extra, pitch)

    def teacher_force(self, batch: Batch) -> TeacherForced:
        return self._teacher_force(batch, self._taught(batch))

    def align(self, batch: Batch) -> Tensor:
        forced = self.teacher_force(batch)
        return zero_padding(self._leading_attention(forced.heads), forced.step_mask)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        options, taught = self.options, self._taught(batch)
        forced = self._teacher_force(batch, taught)
        stops = in_steps(zero_padding(batch.stops[..., None], batch.mel_mask), self.r).amax(dim=(2, 3))
        stop_errors = functional.binary_cross_entropy_with_logits(forced.stop_logits.float(), stops, reduction="none")
        real = zero_padding(batch.mels, batch.mel_mask)
        losses = {
            "mel": masked_mean((forced.coarse - real).abs(), batch.mel_mask),
            "postnet": masked_mean((forced.mels - real).abs(), batch.mel_mask),
            "stop": masked_mean(stop_errors * (1 + (options.stop_weight - 1) * stops), forced.step_mask),
        }
        steering = self._steering_heads(forced.heads).float()
        if taught is not None:
            surprise = torch.xlogy(taught, taught) - taught * (steering + 1e-6).log().mean(dim=1)
            losses["attention"] = options.aligner_weight * masked_mean(surprise.sum(dim=-1), forced.step_mask)
        elif options.alignment == "guided":
            off_diagonal = guided_attention_loss(steering, forced.step_mask, batch.token_mask, options.guided_sigma)
            losses["attention"] = options.guided_weight * off_diagonal
        if self.critic is not None:
            losses |= self.critic.model_losses(forced.mels, batch, self.mel_mean)
        return losses | forced.extra_losses

    @torch.no_grad()
    def synthesise(
        self,
        sentences: Sequence[Sequence[int]],
        *,
        speakers: Sequence[int] | None = None,
        speed: float = 1.0,
        seed: int = 0,
        max_steps: int | None = None,
        stop_threshold: float = 0.5,
        every_head: bool = False,
    ) -> list[Synthesis]:
        """Each sentence runs until its stop probability passes `stop_threshold`, or for `max_steps`.

        The default limit is 1 s plus 0.2 s per token. `speed` stretches the finished mel in time.
        """
        check_positive(speed=speed, max_steps=1 if max_steps is None else max_steps)
        tokens, mask, voices = self._pad_sentences(sentences, speakers)
        seconds = _LIMIT_SECONDS + _LIMIT_SECONDS_PER_TOKEN * mask.sum(dim=1)
        limits = (seconds * self.spec.mel.frame_rate / self.r).ceil().long()
        limits = limits if max_steps is None else torch.full_like(limits, max_steps)
        step = self._start_decoding(tokens, mask, voices, torch.Generator().manual_seed(seed))

        frame = self.mel_mean.new_zeros(len(tokens), self.frame_width)
        steps, stopped = torch.zeros_like(limits), torch.zeros_like(limits, dtype=torch.bool)
        outputs = []
        with torch.inference_mode():  # it trims a little from each of very many small operations
            while (running := ~stopped & (steps < limits)).any():
                frames, stop_logits, heads = step(frame)
                outputs.append((frames, stop_logits.sigmoid(), heads))
                frame = frames[:, -1]
                steps += running
                stopped |= running & (outputs[-1][1] > stop_threshold)

        frames, stops, heads = (torch.stack(each, dim=1) for each in zip(*outputs, strict=True))
        heads = heads.permute(0, 2, 3, 1, 4).cpu()  # (batch, layers, heads, steps, tokens)
        attention = self._leading_attention(heads)
        frame_mask = sequence_mask(steps * self.r)
        frames = self.postnet(frames.flatten(1, 2), frame_mask)
        if self.pitch_channels is not None:
            frames = self.pitch_channels.widened(frames, frame_mask)
        mels, pitch = self._as_mels(frames)
        return [
            Synthesis(
                mel=Mel(_stretch(mels[row, : count * self.r].cpu(), speed), self.spec.mel),
                attention=attention[row, :count, :read],
                ended="stop" if stopped[row] else "limit",
                frames_per_step=self.r,
                stop_probabilities=stops[row, :count].cpu(),
                heads=heads[row, :, :, :count, :read] if every_head else None,
                pitch=None if pitch is None else Pitch(_stretch(pitch[row, : count * self.r].cpu(), speed)),
            )
            for row, (count, read) in enumerate(zip(steps.tolist(), mask.sum(dim=1).tolist(), strict=True))
        ]


def _stretch(mel: Tensor, speed: float) -> Tensor:
    if speed == 1:
        return mel
    return functional.interpolate(mel.T[None], size=math.ceil(len(mel) / speed), mode="linear")[0].T
