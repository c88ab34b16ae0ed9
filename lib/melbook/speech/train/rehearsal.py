"""Keep a base's speakers alive while it learns a new one, by having it practise its own speech."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
import xxhash

from melbook.corpus.clips import Clip
from melbook.corpus.feature_cache import cached
from melbook.corpus.records import Record
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.speech.models.base import SpeechModel
from melbook.speech.models.duration import DurationModel
from melbook.speech.models.room import in_room
from melbook.speech.models.speaker_traits import SpeakerStyles

_MOST_CLIPS = 400


def _rehearsed(model: SpeechModel, speaker: str, clip: Clip, origin: str) -> Clip | None:
    """What the model predicts for this speaker and this clip's text, as if it had been recorded."""
    row = model.spec.speakers.index(speaker)
    (spoken,) = model.synthesise([clip.tokens.ids], speakers=[row])
    if spoken.ended == "limit" or len(spoken.mel.values) < 2 * len(clip.tokens.ids):
        return None  # the aligner could not place its sounds
    mel = spoken.mel.values
    if isinstance(traits := getattr(model, "traits", None), SpeakerStyles):  # training adds the room to its prediction
        mel = in_room(mel, traits.rooms(torch.tensor(row)))
    identity = xxhash.xxh3_128_hexdigest(repr((origin, speaker, clip.tokens.ids, model.spec.mel)).encode()) + ".npy"
    features, frames = cached(identity, "mel", lambda: mel.numpy().astype(np.float16))
    pitch = spoken.pitch
    pitch_file = cached(identity, "pitch", lambda: pitch.values.numpy())[0] if pitch else None
    record = Record((), clip.record.texts, speaker, id=f"{speaker} rehearsing {clip.record.id}")
    return Clip(record, clip.tokens, frames, features, identity, pitch_file)


def with_rehearsal(corpus: SpeechCorpus, model: SpeechModel, origin: str) -> SpeechCorpus:
    """`corpus`, and about as many clips again from the speakers that only `model` has. `origin` names its weights."""
    recorded = {clip.record.speaker or "" for clip in corpus.clips}
    absent = [speaker for speaker in model.spec.speakers if speaker not in recorded]
    if not absent:
        return corpus
    count = max(min(len(corpus), _MOST_CLIPS), 8 * len(absent))
    if isinstance(model, DurationModel) and model.emphasis:  # speaking adds it, so a voice that learned it has it twice
        model = deepcopy(model)
        model.emphasis = None
    model.eval()
    turns = ((absent[turn % len(absent)], corpus.clips[turn % len(corpus)]) for turn in range(count))
    clips = (_rehearsed(model, speaker, clip, origin) for speaker, clip in turns)
    return replace(corpus, clips=(*corpus.clips, *filter(None, clips)), speakers=model.spec.speakers)
