"""What sets one speaker apart from another, kept out of the layers that learn the language."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.features.pitch import to_units
from melbook.speech.models.room import COMMON_BANDS, Room, less_noise, loudness, measure_room

if TYPE_CHECKING:
    from melbook.corpus.speech_corpus import SpeechCorpus
    from melbook.features.mel import MelSettings

_VECTOR_WIDTH = 16  # narrow, so that a speaker with one clip cannot use it to store that clip
_STYLED_VECTOR_WIDTH = 48
_CLIPS_MEASURED = 100
_OUTLINE_POINTS = 12
_PROFILE_WIDTH, _STYLE_WIDTH = _OUTLINE_POINTS + 2, 64
_FORGETTING = 0.3
_NOISY = 3.0
CLEAN = 4.0
"""How far a good recording's speech stands above its noise, in nepers. More is mostly the work of a noise gate."""


class SpeakerTraits(nn.Module):
    """Two traits are measured in the recordings, and so are right for a new speaker from the first step.

    The `colours` are each speaker's average voiced frame less the model's, which covers the microphone and the room.
    The `levels` are their average pitch. All else is in a learned vector.
    """

    colours: Tensor
    levels: Tensor

    def __init__(self, speakers: int, n_mels: int, width: int, vector_width: int = _VECTOR_WIDTH) -> None:
        super().__init__()
        self.register_buffer("colours", torch.zeros(speakers, n_mels))
        self.register_buffer("levels", torch.zeros(speakers))
        self.vectors = nn.Embedding(speakers, vector_width)
        nn.init.normal_(self.vectors.weight, std=0.1)
        self.projection = nn.Linear(vector_width + 1, 2 * width)

    def _described(self, speakers: Tensor) -> Tensor:
        return torch.cat([self.vectors(speakers), self.levels[speakers, None]], dim=1)

    def forward(self, speakers: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the encoded tokens for the decoder, and for the prosody: `(batch, 1, width)` each."""
        for_decoder, for_prosody = self.projection(self._described(speakers))[:, None].chunk(2, dim=2)
        return for_decoder, for_prosody

    def measure(self, corpus: SpeechCorpus, speakers: Sequence[str], mel_mean: Tensor) -> None:
        """Set the row of each of `speakers` from their clips, if `corpus` has any."""
        clips = defaultdict(list)
        for index, clip in enumerate(corpus.clips):
            clips[clip.record.speaker or ""].append(index)
        for row, speaker in enumerate(speakers):
            if own := clips[speaker]:
                sample = corpus.subset(own[:: max(1, len(own) // _CLIPS_MEASURED)])
                frames = torch.cat([sample.mel(index).values for index in range(len(sample))])
                pitch = torch.cat([sample.pitch(index).values for index in range(len(sample))])
                self._measure_one(row, sample, frames, pitch, mel_mean)

    def _measure_one(self, row: int, own: SpeechCorpus, frames: Tensor, pitch: Tensor, mel_mean: Tensor) -> None:
        voiced = _as_weights(pitch[:, 1])
        self.colours[row] = voiced @ frames - mel_mean
        self.levels[row] = voiced @ to_units(pitch[:, 0])


def _as_weights(amounts: Tensor) -> Tensor:
    return (amounts + 1e-6) / (amounts + 1e-6).sum()  # a whisper has no voiced frame


class SpeakerStyles(SpeakerTraits):
    """Traits that reach every layer after the encoder, as the scale and shift of its norm (AdaSpeech, Chen et al.).

    The styles come from a `profile` that is measured in the clips, so a speaker is estimated before any training. They
    also come from the recordings' conditions, so that a poor room, a narrow band and a synthesiser's habits are put
    down to those, and not learned as speech. At synthesis, the model is asked for a clean recording.
    """

    profiles: Tensor
    """The outline of the colour, then the range of the pitch, and the pace."""
    noises: Tensor
    echoes: Tensor
    """With `noises`, each speaker's `Room`."""
    clarities: Tensor
    """How far the speech stands above the noise, in nepers."""
    bandwidths: Tensor
    """The highest frequency that the recordings hold, in Hz."""
    synthetic: Tensor
    """1 where the clips have a true value in a column `synthetic`."""
    tongues: Tensor
    """One-hot over `languages`, by the clips' column `language` or else the corpus's. Zeros for any other language."""
    centres: Tensor
    withholds = True
    """Whether training hides some speakers' vectors and languages, so that zeros come to stand for new ones."""

    def __init__(self, speakers: int, mel: MelSettings, width: int, layers: int, languages: tuple[str, ...]) -> None:
        super().__init__(speakers, mel.n_mels, width, _STYLED_VECTOR_WIDTH)
        self.languages = languages
        self.register_buffer("profiles", torch.zeros(speakers, _PROFILE_WIDTH))
        self.register_buffer("noises", torch.full((speakers, mel.n_mels), math.log(mel.floor)))
        self.register_buffer("echoes", torch.zeros(speakers, 2))
        self.register_buffer("clarities", torch.full((speakers,), CLEAN))
        self.register_buffer("bandwidths", torch.full((speakers,), mel.sample_rate / 2))
        self.register_buffer("synthetic", torch.zeros(speakers))
        self.register_buffer("tongues", torch.zeros(speakers, len(languages)))
        self.register_buffer("centres", torch.tensor(mel.band_centres()).float(), persistent=False)
        self.summary = nn.Linear(_STYLED_VECTOR_WIDTH + 1 + _PROFILE_WIDTH + 4 + len(languages), _STYLE_WIDTH)
        self.style_head = nn.Linear(_STYLE_WIDTH, layers * 2 * width, bias=False)
        self.accents = nn.Parameter(torch.zeros(len(languages), width))
        for table in (self.vectors.weight, self.style_head.weight):
            nn.init.zeros_(table)

    def _sometimes(self, rows: Tensor) -> Tensor:
        return rows * (torch.rand_like(rows[:, :1]) > _FORGETTING) if self.training and self.withholds else rows

    def _described(self, speakers: Tensor) -> Tensor:
        return torch.cat([self._sometimes(self.vectors(speakers)), self.levels[speakers, None]], dim=1)

    def accent(self, speakers: Tensor) -> Tensor:
        """What to add to each token before the encoder, for its language: `(batch, 1, width)`."""
        return (self._sometimes(self.tongues[speakers]) @ self.accents)[:, None]

    def styles(self, speakers: Tensor, *, noise: bool = False, echo: bool = False) -> Tensor:
        """`(batch, layers, 2, width)`, for a recording with or without the `noise` and the `echo` of their own."""
        lack = (self.clarities[speakers] - CLEAN).clamp(max=0)
        faults = torch.stack([lack * float(noise), 4 * self.echoes[speakers, 0] * float(echo)], dim=1)
        source = torch.stack([self.bandwidths[speakers] / 4000 - 2, self.synthetic[speakers]], dim=1)
        known = [
            self._described(speakers),
            self.profiles[speakers],
            faults,
            source,
            self._sometimes(self.tongues[speakers]),
        ]
        styles = self.style_head(self.summary(torch.cat(known, dim=1)).tanh())
        return 0.3 * styles.float().view(speakers.shape[0], -1, 2, self.accents.shape[1])

    def rooms(self, speakers: Tensor) -> Room:
        return Room(self.noises[speakers], self.echoes[speakers])

    @property
    def in_poor_rooms(self) -> Tensor:
        """Whether each speaker's recordings have an echo, or much noise."""
        return (self.echoes[:, 0] > 0) | (self.clarities < _NOISY)

    def recorded_bands(self, speakers: Tensor) -> Tensor:
        """`(batch, 1, n_mels)`: False where a recording has nothing, and so says nothing of the voice."""
        return (self.centres <= self.bandwidths[speakers, None])[:, None]

    def _measure_one(self, row: int, own: SpeechCorpus, frames: Tensor, pitch: Tensor, mel_mean: Tensor) -> None:
        self.noises[row], self.echoes[row] = measure_room(frames.split(own.lengths))
        super()._measure_one(row, own, less_noise(frames, self.noises[row]), pitch, mel_mean)
        voiced, levels = _as_weights(pitch[:, 1]), loudness(frames)
        colour = functional.adaptive_avg_pool1d(self.colours[row, None, :COMMON_BANDS], _OUTLINE_POINTS)[0]
        pitch_range = voiced @ (to_units(pitch[:, 0]) - self.levels[row]).abs()
        pace = math.log(len(frames) / sum(len(clip.tokens.ids) for clip in own.clips) / 6)
        manner = torch.tensor([3 * (pitch_range - 0.5), 3 * pace])
        self.profiles[row] = torch.cat([colour - colour.mean(), manner])
        self.clarities[row] = levels.quantile(0.9) - levels.quantile(0.03)
        has_sound = frames.quantile(0.97, dim=0) > math.log(10 * own.settings.floor)
        self.bandwidths[row] = (self.centres * has_sound).max()
        extras = own.clips[0].record.extras
        self.synthetic[row] = str(extras.get("synthetic")).lower() in ("true", "1", "yes")
        language = str(extras.get("language", own.tokenizer.language)).partition("-")[0]
        self.tongues[row] = torch.tensor([each == language for each in self.languages])
