"""A speaker encoder: it turns speech into a vector that depends on who speaks, and little on what is said or where."""

from collections.abc import Iterable
from functools import cache
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.checkpoint.native import load_native
from melbook.features.mel import MelSettings, mel_spectrogram
from melbook.files.places import bundled
from melbook.media.audio import Audio

SETTINGS = MelSettings(n_fft=400, win_length=400, hop_length=160, n_mels=40, fmax=8000, power=2, floor=1e-10)
WINDOW = 160  # frames, which is 1.6 s
_PAUSE_BELOW_PEAK, _PAUSE_FRAMES = 10 ** (-35 / 10), 15
_SOUNDS_AT_ONCE = 16
_MEAN_POWER = 0.018  # of a band, in speech at about -27 dB


def speech_frames(audio: Audio) -> Tensor:
    """The power in each mel band, `(frames, 40)`, without the pauses."""
    samples = torch.from_numpy(audio.mono(SETTINGS.sample_rate))
    power = mel_spectrogram(functional.pad(samples, (0, SETTINGS.n_fft)), SETTINGS).values.exp()
    nearby = functional.max_pool1d(power.sum(dim=1)[None], _PAUSE_FRAMES, 1, _PAUSE_FRAMES // 2)[0]
    return power[nearby >= nearby.max() * _PAUSE_BELOW_PEAK]


def windows_of(frames: Tensor) -> Tensor:
    """`(windows, WINDOW, 40)`, spread evenly so that they cover the frames. Too few frames are repeated."""
    frames = frames.repeat(-(-WINDOW // len(frames)), 1)[: max(WINDOW, len(frames))]
    starts = torch.linspace(0, len(frames) - WINDOW, -(-len(frames) // WINDOW)).long()
    return frames[starts[:, None] + torch.arange(WINDOW)]


class SpeakerEncoder(nn.Module):
    """Three LSTM layers, as in GE2E (Wan et al., 2018). `notebooks/tools/train_speaker_encoder` makes the weights."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(SETTINGS.n_mels, 256, 3, batch_first=True)
        self.linear, self.projection = nn.Linear(256, 256), nn.Linear(256, 48)

    def hidden(self, windows: Tensor) -> Tensor:
        level = windows.mean(dim=(1, 2), keepdim=True)
        last = self.lstm(windows * (_MEAN_POWER / level))[1][0][-1]
        return functional.normalize(self.linear(last).relu(), dim=1)

    def forward(self, windows: Tensor) -> Tensor:
        """A unit vector for each window: `(windows, 48)`."""
        return functional.normalize(self.projection(self.hidden(windows)), dim=1)


@cache
def _bundled_encoder() -> SpeakerEncoder:
    with torch.random.fork_rng(devices=[]):
        encoder = SpeakerEncoder().eval()
    encoder.load_state_dict(load_native(bundled("data/speaker_encoder.safetensors"), "speaker-encoder", [], {})[1])
    return encoder


@torch.no_grad()
def window_vectors(sounds: Iterable[Audio]) -> list[Tensor]:
    """For each sound, a unit vector for about each 1.6 s of its speech: `(windows, 48)`."""
    vectors: list[Tensor] = []
    remaining = iter(sounds)
    while windows := [windows_of(speech_frames(audio)) for audio in islice(remaining, _SOUNDS_AT_ONCE)]:
        vectors += _bundled_encoder()(torch.cat(windows)).split([len(each) for each in windows])
    return vectors
