"""Transformer TTS (Li et al., 2019), with pre-norm layers."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.corpus.batching import Batch
from melbook.errors import MelbookError, check_positive
from melbook.layers.basic import Linear
from melbook.layers.positions import ScaledPositionalEncoding
from melbook.layers.prenets import DecoderPrenet, EncoderPrenet, Postnet
from melbook.layers.transformer import DecoderLayer, EncoderLayer, LayerCache
from melbook.speech.models.autoregressive import (
    AttentionModel,
    AttentionOptions,
    PeakFollower,
    Step,
    previous_frames,
    taught_tokens,
)
from melbook.speech.models.base import SpeakerVectors, VoiceSpec

BEHIND, AHEAD = 1, 4  # the window, in tokens about the last peak; a gap between words is a token too


@dataclass(frozen=True, kw_only=True)
class TransformerOptions(AttentionOptions):
    """The sizes and training settings of a `TransformerTTS`. Pass any of them to `build_model` by name.

    The defaults are the paper's sizes. docs/models.md explains the options.
    """

    width: int = 512
    heads: int = 8
    hidden: int = 2048
    encoder_depth: int = 6
    decoder_depth: int = 6
    dropout: float = 0.1
    recency_bias: bool = False
    """The decoder's self-attention starts out favouring its last few steps, instead of having to learn to."""
    steering_layers: int = 2
    steering_heads: int = 2
    """The first `steering_heads` heads of the last `steering_layers` layers are guided or taught, and windowed."""
    windowing: bool = False
    """At synthesis, the steering heads see only from 1 token behind the model's last peak to 4 ahead."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(
            decoder_depth=self.decoder_depth,
            steering_layers=self.steering_layers,
            steering_heads=self.steering_heads,
        )
        if self.hard_attention and not self.windowing:
            raise MelbookError("A Transformer's hard_attention needs windowing, which tells it where it was.")


class TransformerTTS(AttentionModel[TransformerOptions]):
    """Transformer TTS: a model that writes a mel step by step, attending to the text and to its earlier steps.

    Make one with `build_model("transformer", corpus)`.
    """

    name = "transformer"
    steers: Tensor

    def __init__(self, spec: VoiceSpec, options: TransformerOptions | None = None) -> None:
        options = options or TransformerOptions()
        super().__init__(spec, options)
        width, bins = options.width, self.frame_width
        sizes = (width, options.heads, options.hidden, options.dropout)
        self.embedding = nn.Embedding(len(spec.tokenizer.symbols), width)
        self.encoder_prenet = EncoderPrenet(width, width)
        self.encoder_positions = ScaledPositionalEncoding(width)
        self.encoder = nn.ModuleList(EncoderLayer(*sizes) for _ in range(options.encoder_depth))
        self.encoder_norm = nn.LayerNorm(width)
        self.speakers = SpeakerVectors(len(spec.speakers), width)
        self.decoder_prenet = DecoderPrenet(
            bins,
            options.prenet_widths,
            width,
            kind=options.prenet_type,
            dropout=0.5 * options.prenet_dropout,
            dropout_at_synthesis=options.prenet_dropout_at_synthesis,
            bias=True,
        )
        self.decoder_positions = ScaledPositionalEncoding(width)
        self.decoder = nn.ModuleList(DecoderLayer(*sizes, options.recency_bias) for _ in range(options.decoder_depth))
        self.decoder_norm = nn.LayerNorm(width)
        self.mel_head, self.stop_head = Linear(width, bins * options.r), nn.Linear(width, 1)
        self.postnet = Postnet(
            bins,
            options.postnet_width,
            depth=options.postnet_depth,
            activation="relu",
            dropout=options.postnet_dropout,
        )
        self.first_steering = max(0, options.decoder_depth - options.steering_layers)
        self.leading = options.decoder_depth - 1
        self.register_buffer(
            "steers", (torch.arange(options.heads) < options.steering_heads)[:, None, None], persistent=False
        )
        if options.hard_attention:
            # The choice is made half-way up, which leaves layers above it to turn the token into sound.
            self.leading = max(self.first_steering, options.decoder_depth // 2)
            self.peak_input = Linear(width, width)
            places = options.heads * (BEHIND + 1 + AHEAD)  # content alone cannot tell "stay" from "next" on a repeat
            self.place_scores = nn.ModuleList(Linear(width, places) for _ in self.decoder[self.first_steering :])

    def encode(self, tokens: Tensor, mask: Tensor, speakers: Tensor) -> Tensor:
        """`(batch, tokens)` to the memory that the decoder reads, `(batch, tokens, width)`."""
        states = self.encoder_positions(self.encoder_prenet(self.embedding(tokens), mask))
        for layer in self.encoder:
            states = layer(states, mask)
        return self.speakers(self.encoder_norm(states), speakers)

    def _bias(self, layer: int, states: Tensor, token_mask: Tensor, peaks: Tensor | None) -> Tensor:
        """What a layer adds to its scores over the text: the mask and, for steering heads, the window."""
        bias = torch.where(token_mask, 0.0, -torch.inf)[:, None, None]
        if peaks is None or layer < self.first_steering:
            return bias
        offsets = (torch.arange(token_mask.shape[1], device=peaks.device) - peaks[..., None])[:, None]
        bias = torch.where(self.steers & ((offsets < -BEHIND) | (offsets > AHEAD)), -torch.inf, bias)
        if not self.options.hard_attention:
            return bias
        by_place = self.place_scores[layer - self.first_steering](states).unflatten(-1, (len(self.steers), -1))
        places = (offsets + BEHIND).clamp(0, BEHIND + AHEAD).expand(-1, len(self.steers), -1, -1)
        return bias + by_place.transpose(1, 2).gather(3, places) * self.steers

    def decode(
        self,
        inputs: Tensor,
        memory: Tensor,
        token_mask: Tensor,
        *,
        peaks: Tensor | None = None,
        choose: Callable[[Tensor], Tensor] | None = None,
        caches: list[LayerCache] | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Frames, stop logits and heads, from the prenet's `(batch, steps, width)`.

        `peaks` `(batch, steps)` are the tokens on which the steps before peaked; they place the window.
        Under hard attention, `choose` maps the leading `(batch, steps, tokens)` weights to each step's token.
        With `caches`, one per layer, the steps come one at a time and earlier ones are not computed again.
        """
        caches = caches or [LayerCache() for _ in self.decoder]
        states = self.decoder_positions(inputs, 0 if caches[0].past is None else caches[0].past[0].shape[2])
        if peaks is not None and self.options.hard_attention:
            states = states + self.peak_input(memory.gather(1, peaks[..., None].expand(-1, -1, memory.shape[2])))
        chosen: list[Tensor] = []

        def read_chosen(weights: Tensor) -> Tensor:
            if choose is not None and not chosen:
                tokens = choose(weights[:, : self.options.steering_heads].mean(dim=1))
                chosen.append(functional.one_hot(tokens, weights.shape[-1])[:, None].to(weights.dtype))
            return torch.where(self.steers, chosen[0], weights) if chosen else weights

        heads = []
        for index, (layer, cache) in enumerate(zip(self.decoder, caches, strict=True)):
            bias = self._bias(index, states, token_mask, peaks)
            states, weights = layer(states, memory, bias, cache, read_chosen if index >= self.leading else None)
            heads.append(weights)
        states = self.decoder_norm(states)
        frames = self.mel_head(states).unflatten(-1, (self.options.r, -1))[:, :, : self.r]
        return frames.flatten(1, 2), self.stop_head(states)[..., 0], torch.stack(heads, dim=1)

    def _steering_heads(self, heads: Tensor) -> Tensor:
        return heads[:, self.first_steering :, : self.options.steering_heads].flatten(1, 2)

    def _leading_attention(self, heads: Tensor) -> Tensor:
        return heads[:, self.leading, : self.options.steering_heads].mean(dim=1)

    def _decode(
        self, batch: Batch, mels: Tensor, step_mask: Tensor, taught: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        text = self.encode(batch.tokens, batch.token_mask, batch.speakers), batch.token_mask
        inputs = self.decoder_prenet(previous_frames(mels, self.r), step_mask)
        if taught is None or not self.options.hard_attention:
            return *self.decode(inputs, *text), {}
        tokens, peaks = taught_tokens(taught)
        return *self.decode(inputs, *text, peaks=peaks, choose=lambda _: tokens), {}

    def _start_decoding(self, tokens: Tensor, mask: Tensor, speakers: Tensor, generator: torch.Generator) -> Step:
        memory, caches = self.encode(tokens, mask, speakers), [LayerCache() for _ in self.decoder]
        follower, is_hard = PeakFollower(mask), self.options.hard_attention

        def step(frame: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            inputs = self.decoder_prenet(frame[:, None], generator=generator)
            peaks = follower.peaks if self.options.windowing else None
            choose = (lambda weights: follower.follow(weights[:, 0])) if is_hard else None
            frames, stops, heads = self.decode(inputs, memory, mask, peaks=peaks, choose=choose, caches=caches)
            if not is_hard:
                follower.peaks = self._leading_attention(heads).argmax(dim=-1)
            return frames, stops[:, 0], heads[:, :, :, 0]

        return step
