"""Speech models, voices and the measures that judge them."""

from melbook.speech.aligner import Aligner
from melbook.speech.batches import SpeechBatches
from melbook.speech.duration import DurationModel, DurationOptions
from melbook.speech.listener import Listener, load_listener
from melbook.speech.measures import AttentionScores, judge_learning, score_attention
from melbook.speech.model import SpeechModel, Synthesis, VoiceSpec
from melbook.speech.mozilla_config import read_mozilla_config
from melbook.speech.mozilla_weights import import_mozilla
from melbook.speech.presets import build_model
from melbook.speech.tacotron2 import Tacotron2
from melbook.speech.tacotron_options import Tacotron2Options
from melbook.speech.transformer import TransformerOptions, TransformerTTS
from melbook.speech.voice import Speech, Voice, load_voice
from melbook.speech.watching import TrainingView

__all__ = [
    "Aligner",
    "AttentionScores",
    "DurationModel",
    "DurationOptions",
    "Listener",
    "Speech",
    "SpeechBatches",
    "SpeechModel",
    "Synthesis",
    "Tacotron2",
    "Tacotron2Options",
    "TrainingView",
    "TransformerOptions",
    "TransformerTTS",
    "Voice",
    "VoiceSpec",
    "build_model",
    "import_mozilla",
    "judge_learning",
    "load_listener",
    "load_voice",
    "read_mozilla_config",
    "score_attention",
]
