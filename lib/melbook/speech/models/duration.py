"""The default model: it says how long each sound lasts, then paints all frames at once."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.errors import MelbookError, check_choice
from melbook.features.harmonics import PITCHES, harmonic_path, harmonic_ripples, nearest_candidate
from melbook.features.pitch import to_hertz, to_units
from melbook.layers.basic import ConvStack, Linear
from melbook.layers.distributed import sum_over_batch
from melbook.layers.padding import masked_mean, zero_padding
from melbook.speech.models.aligner import STATES, AlignAhead, Aligner, state_durations
from melbook.speech.models.base import Frames, SpeakerVectors, SpeechModel, VoiceSpec
from melbook.speech.models.critic import Critic, objectives_with_critic
from melbook.speech.models.duration_options import DurationOptions
from melbook.speech.models.formants import FormantEmphasis
from melbook.speech.models.intonation import PLACE_FEATURES, TuneRange, glide, places
from melbook.speech.models.parts import (
    PARTS,
    Decoded,
    Encoded,
    Parts,
    Prosody,
    frame_states,
    has_own_losses,
    own_losses,
    own_output,
)
from melbook.speech.models.phrasing import SEMITONE, pace, punctuate
from melbook.speech.models.room import in_room
from melbook.speech.models.speaker_traits import SpeakerStyles, SpeakerTraits
from melbook.text.front_end import END, START
from melbook.text.words import VOWELS
from melbook.training.trainable import Objective

if TYPE_CHECKING:
    from melbook.corpus.batching import Batch

_STRIDE = 2  # the decoder works on pairs of frames
_MIDDLE_CANDIDATE, _CANDIDATES_PER_UNIT = len(PITCHES) / 2, 20.0
_SHORTEST_PAUSE = 4.0  # frames; a shorter prediction is the average of a rare pause and none
_LONGEST_STATE, _LONGEST_EDGE = 60.0, 10
_VOICED_STRENGTH = 0.6  # of the harmonics, in a frame that must be voiced
_VOWEL_VOICING, _DEEPEST = 5.0, 5.0  # a logit, and semitones under the speaker's mean pitch
_SHARED_BANDS = 80  # of the 16 and 24 kHz mels, so that a base's aligner serves both


class DurationModel(SpeechModel[DurationOptions]):
    """The default speech model. It predicts how long each token lasts, and then makes all the frames at once.

    Convolutions encode the tokens, each token is repeated for its duration, and more convolutions turn the result into
    a mel. A frame is made as a smooth outline plus the known ripple of the pitch's harmonics, so the network learns
    only how strong the harmonics are, and not where they lie. In training, the durations come from the `Aligner` and
    the pitch from the recording. At synthesis, the model predicts both.

    With `spec.pitch`, the decoder also gives each frame's exact pitch and voicing, and a critic (a network that learns
    to tell its mels from real ones) keeps the mels sharp. Without it, a coarse pitch is read from the real mel, and
    serves only to place the ripple.

    Its four parts are the encoder, the duration predictor, the pitch predictor and the decoder. `swap` replaces any of
    them with a module of your own.
    """

    name = "duration"
    ripples: Tensor
    is_pause: Tensor
    is_edge: Tensor
    is_vowel: Tensor
    encoder: nn.Module
    prosody: nn.Module
    prosody_head: nn.Module
    mel_head: nn.Module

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
        is_edge = torch.tensor([symbol in (START, END) for symbol in spec.tokenizer.symbols])
        self.register_buffer("is_edge", is_edge, persistent=False)
        is_vowel = torch.tensor([float(symbol.lstrip("ˈˌ")[:1] in set(VOWELS)) for symbol in spec.tokenizer.symbols])
        self.register_buffer("is_vowel", is_vowel, persistent=False)
        if spec.pitch:
            self.places, self.tune_range = nn.Linear(PLACE_FEATURES, width), TuneRange()
            self.pitch_head = nn.Linear(width, _STRIDE * 2)
            self.critic = Critic(options.critic_weight, options.critic_lifetime)
            self.mel_head.weight.data *= 0.3
            self.bfloat16_on_cpu = True
        if options.speaker_traits and not spec.pitch:
            raise MelbookError("The option speaker_traits needs a corpus that was prepared with pitch=True.")
        self.pitch_predictor = ConvStack(width, options.pitch_depth, 5, 0.3) if options.pitch_depth else None
        self.endings = nn.Embedding(len(spec.tokenizer.symbols), width) if options.pitch_depth else None
        self.traits: SpeakerTraits | None = None
        if options.speaker_styles:
            layers = len(self.prosody.blocks) + options.pitch_depth + options.decoder_depth
            self.traits = SpeakerStyles(len(spec.speakers), spec.mel, width, layers, options.languages)
        elif options.speaker_traits:
            self.traits = SpeakerTraits(len(spec.speakers), bins, width)
        self.emphasis = FormantEmphasis(bins, options.formant_emphasis) if options.formant_emphasis else None
        self.swapped: Parts = {}

    def swap(self, **parts: nn.Module) -> None:
        """Put modules of your own in place of the `encoder`, `duration_predictor`, `pitch_predictor` or `decoder`.

        Call it in the `__init__` of a subclass. Each part is called with `values`, `(batch, time, options.width)`, and
        their `mask`. Time counts tokens, or frames for the decoder. The layers that it replaces are taken out.

        - The `encoder` gets the tokens' embeddings, and returns vectors of the same shape.
        - The `duration_predictor` returns the log of the frames that each of a token's two states lasts, as
          `(batch, tokens, 2)`. Its target is those frames, without the log.
        - The `pitch_predictor` returns each state's pitch in that shape, on the scale of its target.
        - The `decoder` also gets `ripple`, the pattern of each frame's harmonics. It returns the mel less the average
          frame. Both are `(batch, frames, n_mels)`.

        The last three are trained by the model's usual losses. One that has a method `losses` is trained by the named
        losses that this returns instead. It is called with the same arguments, and then the target.
        """
        for name, part in parts.items():
            check_choice("The part to swap", name, PARTS)
            if not isinstance(part, nn.Module):
                raise MelbookError(f"The new {name} must be an instance of torch.nn.Module, not {part!r}.")
        if not self.spec.pitch:
            raise MelbookError("Swapping parts needs a model that predicts pitch. Prepare the corpus with pitch=True.")
        own = self.swapped = nn.ModuleDict(dict(self.swapped.items()) | parts)
        if "encoder" in own:
            self.encoder = nn.Identity()
        if "pitch_predictor" in own:
            self.pitch_predictor = self.endings = None
        if "duration_predictor" in own and ("pitch_predictor" in own or self.pitch_predictor):
            self.prosody = nn.Identity()
        if "duration_predictor" in own and "pitch_predictor" in own:
            self.prosody_head = nn.Identity()
        if "decoder" in parts:
            del self.decoder.blocks[1:]  # one stays, for each frame's exact pitch and voicing
            self.mel_head, self.frame_timing = nn.Identity(), nn.Linear(3, self.options.width)
            if has_own_losses(own, "decoder"):  # it makes no mel in training, so there is nothing to criticise
                self.critic.weight = 0

    def without_colour(self, batch: Batch) -> Batch:
        """Return `batch` as the aligner and the decoder see it, less the average frame of each speaker."""
        if self.traits is None:
            return batch
        return replace(batch, mels=batch.mels - self.traits.colours[batch.speakers, None])

    def encode(self, tokens: Tensor, mask: Tensor, speakers: Tensor, *, as_recorded: bool = False) -> Encoded:
        """Read `(batch, tokens)` ids, for `predict_prosody` and `render`. `as_recorded` keeps the speaker's room."""
        embedded, styles = self.speakers(self.embedding(tokens), speakers), None
        if isinstance(self.traits, SpeakerStyles):
            embedded = embedded + self.traits.accent(speakers)
            styles = self.traits.styles(speakers, noise=as_recorded, echo=as_recorded)
            if as_recorded:  # an echo draws sounds out, but if noise could explain a pace, the speaker's would be lost
                depth = self.options.decoder_depth
                styles = torch.cat([styles[:, :depth], self.traits.styles(speakers, echo=True)[:, depth:]], dim=1)
        if "encoder" in self.swapped:
            encoded = own_output(self.swapped, "encoder", self.options.width, embedded, mask)
        else:
            encoded = self.encoder(embedded, mask)
        context = encoded.detach() + self.places(places(mask)) if self.spec.pitch else encoded.detach()
        if self.traits is not None:
            for_decoder, for_prosody = self.traits(speakers)
            encoded, context = encoded + for_decoder, context + for_prosody
        states = self.to_states(encoded).reshape(tokens.shape[0], -1, encoded.shape[-1])
        return Encoded(tokens, mask, speakers, states, context, styles)

    def _predict(self, text: Encoded) -> tuple[Tensor, Tensor]:
        """The log of each state's duration, and its place in the tune: `(batch, tokens * STATES)` each."""

        def through(stack: nn.Module, context: Tensor, first_layer: int) -> tuple[Tensor, ...]:
            hidden = stack(context, text.mask, *text.styles_from(first_layer))
            return self.prosody_head(hidden).float().view(text.tokens.shape[0], -1, 2).unbind(-1)

        if not isinstance(self.prosody, nn.Identity):
            log_durations, tune = through(self.prosody, text.context, self.options.decoder_depth)
        if self.pitch_predictor is not None and self.endings is not None:
            last_mark = text.tokens.gather(1, (text.mask.sum(dim=1, keepdim=True) - 2).clamp(min=0))
            context = text.context + self.endings(last_mark)
            _, tune = through(self.pitch_predictor, context, -self.options.pitch_depth)
        if "duration_predictor" in self.swapped:
            log_durations = own_output(self.swapped, "duration_predictor", STATES, text.context, text.mask).flatten(1)
        if "pitch_predictor" in self.swapped:
            tune = own_output(self.swapped, "pitch_predictor", STATES, text.context, text.mask).flatten(1)
        return log_durations, tune if self.traits is None else tune + self.traits.levels[text.speakers, None]

    @torch.no_grad()
    def _predict_without_dropout(self, text: Encoded) -> tuple[Tensor, Tensor]:
        own = (part for name, part in self.swapped.items() if name.endswith("predictor"))
        predictors = nn.ModuleList(filter(None, (self.prosody, self.pitch_predictor, *own))).eval()
        predicted = self._predict(text)
        predictors.train()
        return predicted

    def _decode(self, text: Encoded, durations: Tensor, paths: Tensor, tune: Tensor, mask: Tensor) -> Decoded:
        """Lay the states out in time, from each frame's state (`paths`) and tune, both `(batch, frames)`."""
        size, frames = paths.shape
        length = durations.gather(1, paths).clamp(min=1)
        start = (durations.cumsum(dim=1) - durations).gather(1, paths)
        progress = (torch.arange(frames, device=paths.device) - start + 0.5) / length
        timing = torch.stack([2 * progress - 1, length.float().log() - 1, tune], dim=-1)

        def in_pairs(values: Tensor) -> Tensor:  # (batch, frames, n) to (batch, frames / 2, 2, n)
            padded = functional.pad(zero_padding(values, mask), (0, 0, 0, -frames % _STRIDE))
            return padded.view(size, -1, _STRIDE, values.shape[-1])

        rows = paths + torch.arange(size, device=paths.device)[:, None] * text.states.shape[1]
        stretched = functional.embedding(rows, text.states.flatten(0, 1))
        hidden = in_pairs(stretched).sum(dim=2) + self.timing(in_pairs(timing).flatten(2))
        pairs = self.decoder(hidden.float(), mask[:, ::_STRIDE], *text.styles_from(0))
        if "decoder" in self.swapped:
            stretched = zero_padding(stretched + self.frame_timing(timing), mask).float()
        return Decoded(pairs, stretched, mask)

    def _mels(self, decoded: Decoded, candidates: Tensor, voiced: Tensor | None = None) -> Tensor:
        """`(batch, frames, n_mels)`, with the harmonics of the `(batch, frames)` indices into `PITCHES`."""
        if "decoder" in self.swapped:
            given = decoded.frames, decoded.mask, self.ripples[candidates]
            return self.mel_mean + own_output(self.swapped, "decoder", self.spec.mel.n_mels, *given)
        size, frames = candidates.shape
        output = self.mel_head(decoded.pairs).float().reshape(size, -1, 2, self.spec.mel.n_mels)
        envelope, strength = output[:, :frames].unbind(2)
        if voiced is not None:
            strength = strength + voiced[..., None] * (_VOICED_STRENGTH - strength).clamp(min=0)
        return self.mel_mean + envelope + strength * self.ripples[candidates]

    def _pitch(self, decoded: Decoded, tune: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's pitch, with the small bends that consonants give the tune, and the logit of its voicing."""
        size, frames = tune.shape
        bend, voicing = self.pitch_head(decoded.pairs).float().reshape(size, -1, 2)[:, :frames].unbind(2)
        return tune + 0.3 * bend, voicing

    def _mel_losses(self, decoded: Decoded, candidates: Tensor, batch: Batch) -> dict[str, Tensor]:
        mask = batch.mel_mask
        if has_own_losses(self.swapped, "decoder"):
            target = zero_padding(batch.mels - self.mel_mean, mask)
            return own_losses(self.swapped, "decoder", decoded.frames, mask, self.ripples[candidates], target)
        predicted = clean = self._mels(decoded, candidates)
        floor = None
        if isinstance(self.traits, SpeakerStyles):
            room, colours = self.traits.rooms(batch.speakers), self.traits.colours[batch.speakers, None]
            predicted, floor = in_room(predicted + colours, room) - colours, room.noise[:, None] - colours
            predicted = torch.where(self.traits.recorded_bands(batch.speakers), predicted, batch.mels)
        error = zero_padding(predicted - batch.mels, mask)
        losses = {
            "mel": masked_mean(error.abs(), mask),
            "detail": self.options.detail_weight * masked_mean(error.diff(dim=1).abs(), mask[:, 1:]),
        }
        if not self.spec.pitch:
            return losses
        if self.critic.is_held:
            predicted, floor = clean, None
        return losses | self.critic.model_losses(predicted, batch, self.mel_mean, floor)

    def _duration_losses(self, text: Encoded, log_durations: Tensor, durations: Tensor) -> dict[str, Tensor]:
        if isinstance(self.traits, SpeakerStyles):
            # The silence around a clip is the recorder's doing, and noise keeps it from being trimmed.
            is_edge = self.is_edge[text.tokens].repeat_interleave(STATES, dim=1)
            durations = durations.where(~is_edge, durations.clamp(max=_LONGEST_EDGE))
        if has_own_losses(self.swapped, "duration_predictor"):
            target = durations.float().unflatten(1, (-1, STATES))
            return own_losses(self.swapped, "duration_predictor", text.context, text.mask, target)
        # The Poisson deviance is least at the mean duration, so sentences come out at their true length.
        deviance = log_durations.exp() - durations * (1 + log_durations) + torch.xlogy(durations, durations)
        return {"duration": 0.1 * masked_mean(deviance, text.mask.repeat_interleave(STATES, dim=1))}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        batch = self.without_colour(batch)
        paths, mask = self.aligner(batch), batch.mel_mask
        durations = state_durations(paths, batch)
        if self.spec.pitch:
            hertz, voicing = self._real_pitch(batch).unbind(-1)
            pitch, voicing, candidates = to_units(hertz) * mask, voicing * mask, nearest_candidate(hertz)
            # The decoder is told no more than it will be at synthesis: one value for each state.
            per_state = torch.zeros_like(durations, dtype=pitch.dtype).scatter_add_(1, paths, pitch)
            per_state = per_state / durations.clamp(min=1)
            tune = glide(per_state.gather(1, paths), mask)
        else:
            with torch.autocast(paths.device.type, enabled=False):
                candidates = harmonic_path(batch.mels, batch.mel_lengths, self.spec.mel)
            tune = (candidates - _MIDDLE_CANDIDATE) / _CANDIDATES_PER_UNIT
        text = self.encode(batch.tokens, batch.token_mask, batch.speakers, as_recorded=True)
        log_durations, state_tune = self._predict(text)
        state_mask, spoken_tune = batch.token_mask.repeat_interleave(STATES, dim=1), state_tune
        if self.training:
            # Dropout lowers the predictions, by about 6%. Left in the loss, that would make real speech as much longer.
            spoken, spoken_tune = self._predict_without_dropout(text)
            totals = torch.stack([each.detach().exp().where(state_mask, 0).sum() for each in (spoken, log_durations)])
            log_durations = log_durations - sum_over_batch(totals).log().diff()
        decoded = self._decode(text, durations, paths, tune, mask)
        losses = self._mel_losses(decoded, candidates, batch) | self._duration_losses(text, log_durations, durations)
        own_tune = state_tune.gather(1, paths)
        if not self.spec.pitch:
            return losses | {"pitch": 0.1 * masked_mean((own_tune - tune).abs(), mask)}
        self.tune_range.observe(tune, glide(spoken_tune.gather(1, paths), mask), voicing)
        own_pitch, logits = self._pitch(decoded, tune)
        pitch_errors = 0.3 * (own_pitch - pitch).abs() * voicing
        if has_own_losses(self.swapped, "pitch_predictor"):
            level = 0 if self.traits is None else self.traits.levels[batch.speakers, None]
            target = torch.where(durations > 0, per_state - level, 0).unflatten(1, (-1, STATES))
            losses |= own_losses(self.swapped, "pitch_predictor", text.context, text.mask, target)
        else:
            pitch_errors = 0.1 * (own_tune - pitch).abs() * (voicing + 0.2) + pitch_errors
        voicing_errors = functional.binary_cross_entropy_with_logits(logits, voicing, reduction="none")
        return losses | {"pitch": masked_mean(pitch_errors, mask), "voicing": 0.1 * masked_mean(voicing_errors, mask)}

    def objectives(self) -> list[Objective]:
        return objectives_with_critic(self, self.critic) if self.spec.pitch else super().objectives()

    def preparer(self) -> AlignAhead:
        return AlignAhead(self.aligner, None if self.traits is None else self.traits.colours)

    def align(self, batch: Batch) -> Tensor:
        return self.aligner.token_weights(self.without_colour(batch))

    def _whole_frames(self, log_durations: Tensor, tokens: Tensor, mask: Tensor, speed: Tensor) -> Tensor:
        wanted = log_durations.exp().clamp(max=_LONGEST_STATE).view(*tokens.shape, STATES)
        skipped = self.is_pause[tokens] & (wanted.sum(dim=-1) < _SHORTEST_PAUSE)
        wanted = zero_padding((wanted.clamp(min=1) / speed), mask & ~skipped).flatten(1)
        # Rounding the ends, not the lengths, keeps the errors from adding up.
        ends = wanted.cumsum(dim=1).round().long().clamp(min=1)
        return ends - functional.pad(ends[:, :-1], (1, 0))

    def predict_prosody(self, text: Encoded, speed: Tensor) -> Prosody:
        """Choose the durations and the tune. `speed` is a scalar, and 2 is twice as fast."""
        log_durations, state_tune = self._predict(text)
        if self.spec.pitch:
            speed = speed * pace(text.tokens, self.spec.tokenizer)
        durations = self._whole_frames(log_durations, text.tokens, text.mask, speed)
        paths, mask = frame_states(durations)
        tune = glide(state_tune.gather(1, paths), mask)
        if not self.spec.pitch:
            return Prosody(durations, tune)
        tune, tokenizer, rate = self.tune_range(tune, mask), self.spec.tokenizer, self.spec.mel.frame_rate
        if isinstance(self.traits, SpeakerStyles):  # widening a final fall would take it below the speaker's range
            tune = tune.maximum(self.traits.levels[text.speakers, None] - _DEEPEST * SEMITONE)
        return Prosody(durations, *punctuate(tune, mask, paths // STATES, text.tokens, tokenizer, rate))

    def render(self, text: Encoded, prosody: Prosody) -> Frames:
        """Paint the frames of `text`, said with `prosody`."""
        (paths, mask), (durations, tune, voiced) = frame_states(prosody.durations), prosody
        attention = (paths[..., None] // STATES == torch.arange(text.tokens.shape[1], device=paths.device)).float()
        decoded, lengths = self._decode(text, durations, paths, tune, mask), durations.sum(dim=1)
        if not self.spec.pitch:
            candidates = (tune * _CANDIDATES_PER_UNIT + _MIDDLE_CANDIDATE).round().long().clamp(0, len(PITCHES) - 1)
            mels = self._mels(decoded, candidates)
            return Frames(mels, lengths, attention, mels[..., :0])
        pitch, logits = self._pitch(decoded, tune)
        hertz = to_hertz(pitch)
        mels = self._mels(decoded, nearest_candidate(hertz), voiced)
        if self.emphasis is not None:
            mels = self.emphasis(mels, mask)
        if isinstance(self.traits, SpeakerStyles):
            mels = torch.where(self.traits.recorded_bands(text.speakers), mels, self.mel_mean)
            # A creak has no pitch to track, so it is learned as a whisper. Only a vowel that is surely one stays so.
            logits = logits + _VOWEL_VOICING * self.is_vowel[text.tokens].gather(1, paths // STATES)
        if self.traits is not None:
            mels = mels + self.traits.colours[text.speakers, None]
        voicing = logits.sigmoid() if voiced is None else torch.maximum(logits.sigmoid(), voiced)
        return Frames(mels, lengths, attention, torch.stack([hertz, voicing], dim=-1))

    def infer(self, tokens: Tensor, mask: Tensor, speakers: Tensor, speed: Tensor) -> Frames:
        text = self.encode(tokens, mask, speakers)
        return self.render(text, self.predict_prosody(text, speed))
