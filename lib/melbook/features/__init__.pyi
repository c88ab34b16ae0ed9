from .fbank import Fbank as Fbank, fbank_features as fbank_features, kaldi_fbank as kaldi_fbank
from .fbank_options import FbankOptions as FbankOptions
from .harmonics import pitch_of as pitch_of
from .mel import Mel as Mel, MelSettings as MelSettings, mel_spectrogram as mel_spectrogram
from .pitch import Pitch as Pitch, track_pitch as track_pitch
from .presets import mel_preset as mel_preset, mel_settings as mel_settings
from .short_time import griffin_lim as griffin_lim
