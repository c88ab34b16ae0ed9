from .documents import speak_document as speak_document
from .evaluate.attention_scores import (
    AttentionScores as AttentionScores,
    Slip as Slip,
    find_slips as find_slips,
    score_attention as score_attention,
)
from .evaluate.evaluation import Evaluation as Evaluation, judge_systems as judge_systems
from .evaluate.learning import judge_learning as judge_learning
from .evaluate.rater import Rater as Rater, load_rater as load_rater
from .evaluate.recogniser import Recogniser as Recogniser, load_recogniser as load_recogniser
from .evaluate.systems import Readings as Readings, read_systems as read_systems
from .evaluate.unseen import unseen_clips as unseen_clips, written_sentences as written_sentences
from .evaluate.verdict import plain_verdict as plain_verdict
from .export.piper import export_piper as export_piper
from .listening.answers import read_answers as read_answers
from .listening.key import ListeningTest as ListeningTest
from .listening.page import write_listening_test as write_listening_test
from .listening.ratings import Ratings as Ratings
from .models.aligner import Aligner as Aligner
from .models.base import Frames as Frames, SpeechModel as SpeechModel, Synthesis as Synthesis, VoiceSpec as VoiceSpec
from .models.duration import DurationModel as DurationModel
from .models.duration_options import DurationOptions as DurationOptions
from .models.room import Room as Room, in_room as in_room, measure_room as measure_room
from .models.tacotron2 import Tacotron2 as Tacotron2
from .models.tacotron_options import Tacotron2Options as Tacotron2Options
from .models.transformer import TransformerOptions as TransformerOptions, TransformerTTS as TransformerTTS
from .mozilla import import_mozilla as import_mozilla, read_mozilla_config as read_mozilla_config
from .spoken import Speech as Speech
from .train.bases import load_base as load_base
from .train.batches import SpeechBatches as SpeechBatches
from .train.building import build_model as build_model, find_model as find_model, suited_to_base as suited_to_base
from .train.progress_view import TrainingView as TrainingView
from .train.vocoder_batches import VocoderBatches as VocoderBatches, load_recordings as load_recordings
from .train.vocoder_losses import VocoderTraining as VocoderTraining
from .vocoder_file import load_vocoder as load_vocoder, save_vocoder as save_vocoder
from .vocoders import SourceFilter as SourceFilter, Vocoder as Vocoder
from .voice import Voice as Voice, load_voice as load_voice
from .widgets import choose_recording as choose_recording, use_voice as use_voice
from .word_editor import direct_words as direct_words
