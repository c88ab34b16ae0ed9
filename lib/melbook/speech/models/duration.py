"""The default model: it says how long each sound lasts, then paints all frames at once."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.corpus.batching import Batch
from melbook.errors import MelbookError
from melbook.features.harmonics import PITCHES, harmonic_path, harmonic_ripples, nearest_candidate
from melbook.features.pitch import to_hertz, to_units
from melbook.layers.basic import ConvStack, Linear
from melbook.layers.padding import masked_mean, zero_padding
from melbook.speech.models.aligner import STATES, AlignAhead, Aligner, state_durations
from melbook.speech.models.base import Frames, SpeakerVectors, SpeechModel, VoiceSpec
from melbook.speech.models.critic import Critic, objectives_with_critic
from melbook.speech.models.intonation import PLACE_FEATURES, TuneRange, glide, places
from melbook.speech.models.speaker_traits import SpeakerTraits
from melbook.training.trainable import Objective

_STRIDE = 2  # the decoder works on pairs of frames
_MIDDLE_CANDIDATE, _CANDIDATES_PER_UNIT = len(PITCHES) / 2, 20.0
_SHORTEST_PAUSE = 4.0  # frames; a shorter prediction is the average of a rare pause and none
_LONGEST_STATE = 60.0
_SHARED_BANDS = 80  # of the 16 and 24 kHz mels, so that a base's aligner serves both


@dataclass(frozen=True, kw_only=True)
class DurationOptions:
    """The sizes and training settings of a `DurationModel`. Pass any of them to `build_model` by name.

    A depth is a number of convolution blocks, and a kernel is how many steps each convolution sees.
    """

    width: int = 160
    """The number of channels in each layer."""
    encoder_depth: int = 3
    encoder_kernel: int = 3
    decoder_depth: int = 4
    decoder_kernel: int = 3
    encoder_dropout: float = 0.2
    decoder_dropout: float = 0.1
    detail_weight: float = 1.0
    """The weight of the loss on the change from frame to frame, which keeps the starts of sounds crisp."""
    critic_weight: float = 0.1
    """The weight of the critic's loss, in a model that predicts pitch. With 0 there is none, and mels are smoother."""
    speaker_traits: bool = False
    """Tell only the layers after the encoder who speaks. It suits many speakers, and a base for new ones."""
    learning_rate: float = 3e-3
    batch_frames: int = 2400
    """The most frames in one training batch, padding included."""


class DurationModel(SpeechModel[DurationOptions]):
    """The default speech model. It predicts how long each token lasts, and then makes all the frames at once.

    Convolutions encode the tokens, each token is repeated for its duration, and more convolutions turn the result into
    a mel. A frame is made as a smooth outline plus the known ripple of the pitch's harmonics, so the network learns
    only how strong the harmonics are, and not where they lie. In training, the durations come from the `Aligner` and
    the pitch from the recording. At synthesis, the model predicts both.

    With `spec.pitch`, the decoder also gives each frame's exact pitch and voicing, and a critic (a network that learns
    to tell its mels from real ones) keeps the mels sharp. Without it, a coarse pitch is read from the real mel, and
    serves only to place the ripple.
    """

    name = "duration"
    ripples: Tensor
    is_pause: Tensor

    def __init__(self, spec: VoiceSpec, options: DurationOptions | None = None) -> None:
        options = options or DurationOptions()
        super().__init__(spec, options)
        self.learning_rate, self.batch_frames = options.learning_rate, options.batch_frames
        width, bins = options.width, spec.mel.n_mels
        self.aligner = Aligner(spec.tokenizer, min(bins, _SHARED_BANDS) if options.speaker_traits else bins)
        self.embedding = nn.Embedding(len(spec.tokenizer.symbols), width)
        self.speakers = SpeakerVectors(1 if options.speaker_traits else len(spec.speakers), width)
        self.encoder = ConvStack(width, options.encoder_depth, options.encoder_kernel, options.encoder_dropout)
        self.prosody = ConvStack(width, 2 if spec.pitch else 1, 5, 0.3)
        self.prosody_head = nn.Linear(width, 2 * STATES)
        self.to_states = Linear(width, width * STATES)
        self.timing = Linear(3 * _STRIDE, width)
        self.decoder = ConvStack(width, options.decoder_depth, options.decoder_kernel, options.decoder_dropout)
        self.mel_head = Linear(width, _STRIDE * 2 * bins)
        self.register_buffer("ripples", harmonic_ripples(spec.mel), persistent=False)
        self.register_buffer("is_pause", self.aligner.is_pause.clone(), persistent=False)
        if spec.pitch:
            self.places, self.tune_range = nn.Linear(PLACE_FEATURES, width), TuneRange()
            self.pitch_head, self.critic = nn.Linear(width, _STRIDE * 2), Critic(options.critic_weight)
            self.mel_head.weight.data *= 0.3
            self.bfloat16_on_cpu = True
        if options.speaker_traits and not spec.pitch:
            raise MelbookError("The option speaker_traits needs a corpus that was prepared with pitch=True.")
        self.traits = SpeakerTraits(len(spec.speakers), bins, width) if options.speaker_traits else None

    def _without_colour(self, batch: Batch) -> Batch:
        if self.traits is None:
            return batch
        return replace(batch, mels=batch.mels - self.traits.colours[batch.speakers, None])

    def _encode(self, tokens: Tensor, mask: Tensor, speakers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Per state: a vector, the log of its duration, and its place in the tune."""
        encoded = self.encoder(self.speakers(self.embedding(tokens), speakers), mask)
        context = encoded.detach() + self.places(places(mask)) if self.spec.pitch else encoded.detach()
        if self.traits is not None:
            for_decoder, for_prosody = self.traits(speakers)
            encoded, context = encoded + for_decoder, context + for_prosody
        prosody = self.prosody_head(self.prosody(context, mask)).float()
        log_durations, tune = prosody.view(tokens.shape[0], -1, 2).unbind(-1)  # (batch, tokens * STATES) each
        if self.traits is not None:
            tune = tune + self.traits.levels[speakers, None]
        states = self.to_states(encoded).reshape(tokens.shape[0], -1, encoded.shape[-1])
        return states, log_durations, tune

    def _decode(self, states: Tensor, durations: Tensor, paths: Tensor, tune: Tensor, mask: Tensor) -> Tensor:
        """A vector for each pair of frames, from each frame's state (`paths`) and tune, both `(batch, frames)`."""
        size, frames = paths.shape
        length = durations.gather(1, paths).clamp(min=1)
        start = (durations.cumsum(dim=1) - durations).gather(1, paths)
        progress = (torch.arange(frames, device=paths.device) - start + 0.5) / length
        timing = torch.stack([2 * progress - 1, length.float().log() - 1, tune], dim=-1)

        def in_pairs(values: Tensor) -> Tensor:  # (batch, frames, n) to (batch, frames / 2, 2, n)
            padded = functional.pad(zero_padding(values, mask), (0, 0, 0, -frames % _STRIDE))
            return padded.view(size, -1, _STRIDE, values.shape[-1])

        rows = paths + torch.arange(size, device=paths.device)[:, None] * states.shape[1]
        stretched = functional.embedding(rows, states.flatten(0, 1))
        hidden = in_pairs(stretched).sum(dim=2) + self.timing(in_pairs(timing).flatten(2))
        return self.decoder(hidden.float(), mask[:, ::_STRIDE])

    def _mels(self, decoded: Tensor, candidates: Tensor) -> Tensor:
        """`(batch, frames, n_mels)`, with the harmonics of the `(batch, frames)` indices into `PITCHES`."""
        size, frames = candidates.shape
        output = self.mel_head(decoded).float().reshape(size, -1, 2, self.spec.mel.n_mels)
        envelope, strength = output[:, :frames].unbind(2)
        return self.mel_mean + envelope + strength * self.ripples[candidates]

    def _pitch(self, decoded: Tensor, tune: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's pitch, with the small bends that consonants give the tune, and the logit of its voicing."""
        size, frames = tune.shape
        bend, voicing = self.pitch_head(decoded).float().reshape(size, -1, 2)[:, :frames].unbind(2)
        return tune + 0.3 * bend, voicing

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        batch = self._without_colour(batch)
        paths, mask = self.aligner(batch), batch.mel_mask
        durations = state_durations(paths, batch)
        if self.spec.pitch:
            hertz, voicing = self._real_pitch(batch).unbind(-1)
            pitch, voicing, candidates = to_units(hertz) * mask, voicing * mask, nearest_candidate(hertz)
            # The decoder is told no more than it will be at synthesis: one value for each state.
            per_state = torch.zeros_like(durations, dtype=pitch.dtype).scatter_add_(1, paths, pitch)
            tune = glide((per_state / durations.clamp(min=1)).gather(1, paths), mask)
        else:
            with torch.autocast(paths.device.type, enabled=False):
                candidates = harmonic_path(batch.mels, batch.mel_lengths, self.spec.mel)
            tune = (candidates - _MIDDLE_CANDIDATE) / _CANDIDATES_PER_UNIT
        states, log_durations, state_tune = self._encode(batch.tokens, batch.token_mask, batch.speakers)
        decoded = self._decode(states, durations, paths, tune, mask)
        predicted = self._mels(decoded, candidates)
        error = zero_padding(predicted - batch.mels, mask)
        # The Poisson deviance is least at the mean duration, so sentences come out at their true length.
        deviance = log_durations.exp() - durations * (1 + log_durations) + torch.xlogy(durations, durations)
        losses = {
            "mel": masked_mean(error.abs(), mask),
            "detail": self.options.detail_weight * masked_mean(error.diff(dim=1).abs(), mask[:, 1:]),
            "duration": 0.1 * masked_mean(deviance, batch.token_mask.repeat_interleave(STATES, dim=1)),
        }
        own_tune = state_tune.gather(1, paths)
        if not self.spec.pitch:
            return losses | {"pitch": 0.1 * masked_mean((own_tune - tune).abs(), mask)}
        self.tune_range.observe(tune, glide(own_tune, mask), voicing)
        own_pitch, logits = self._pitch(decoded, tune)
        pitch_errors = 0.1 * (own_tune - pitch).abs() * (voicing + 0.2) + 0.3 * (own_pitch - pitch).abs() * voicing
        voicing_errors = functional.binary_cross_entropy_with_logits(logits, voicing, reduction="none")
        losses |= {"pitch": masked_mean(pitch_errors, mask), "voicing": 0.1 * masked_mean(voicing_errors, mask)}
        return losses | self.critic.model_losses(predicted, batch, self.mel_mean)

    def objectives(self) -> list[Objective]:
        return objectives_with_critic(self, self.critic) if self.spec.pitch else super().objectives()

    def preparer(self) -> AlignAhead:
        return AlignAhead(self.aligner, None if self.traits is None else self.traits.colours)

    def align(self, batch: Batch) -> Tensor:
        return self.aligner.token_weights(self._without_colour(batch))

    def _whole_frames(self, log_durations: Tensor, tokens: Tensor, mask: Tensor, speed: Tensor) -> Tensor:
        wanted = log_durations.exp().clamp(max=_LONGEST_STATE).view(*tokens.shape, STATES)
        skipped = self.is_pause[tokens] & (wanted.sum(dim=-1) < _SHORTEST_PAUSE)
        wanted = zero_padding((wanted.clamp(min=1) / speed), mask & ~skipped).flatten(1)
        # Rounding the ends, not the lengths, keeps the errors from adding up.
        ends = wanted.cumsum(dim=1).round().long().clamp(min=1)
        return ends - functional.pad(ends[:, :-1], (1, 0))

    def infer(self, tokens: Tensor, mask: Tensor, speakers: Tensor, speed: Tensor) -> Frames:
        states, log_durations, state_tune = self._encode(tokens, mask, speakers)
        durations = self._whole_frames(log_durations, tokens, mask, speed)
        lengths = durations.sum(dim=1)
        frames = torch.arange(lengths.max(), device=tokens.device)  # type: ignore[call-overload]
        frame_mask = frames < lengths[:, None]
        # A frame's state is the number of states that have ended by then.
        ending = functional.pad(torch.zeros_like(frame_mask, dtype=torch.long), (0, 1))
        ending = ending.scatter_add(1, durations.cumsum(dim=1), torch.ones_like(durations))
        paths = ending.cumsum(dim=1)[:, :-1] * frame_mask
        attention = (paths[..., None] // STATES == torch.arange(tokens.shape[1], device=tokens.device)).float()
        tune = glide(state_tune.gather(1, paths), frame_mask)
        if not self.spec.pitch:
            candidates = (tune * _CANDIDATES_PER_UNIT + _MIDDLE_CANDIDATE).round().long().clamp(0, len(PITCHES) - 1)
            mels = self._mels(self._decode(states, durations, paths, tune, frame_mask), candidates)
            return Frames(mels, lengths, attention, mels[..., :0])
        tune = self.tune_range(tune, frame_mask)
        decoded = self._decode(states, durations, paths, tune, frame_mask)
        pitch, logits = self._pitch(decoded, tune)
        hertz = to_hertz(pitch)
        mels = self._mels(decoded, nearest_candidate(hertz))
        if self.traits is not None:
            mels = mels + self.traits.colours[speakers, None]
        return Frames(mels, lengths, attention, torch.stack([hertz, logits.sigmoid()], dim=-1))
