from .audit import audit_corpus as audit_corpus
from .corpus import prepare_corpus as prepare_corpus
from .cutting import find_clips as find_clips
from .errors import MelbookError as MelbookError, MelbookWarning as MelbookWarning
from .recipes import keep_results as keep_results, make_voice as make_voice, train_voice as train_voice
from .speech.evaluate.judgement import Judgement as Judgement, judge as judge
from .speech.voice import load_voice as load_voice

__version__: str
