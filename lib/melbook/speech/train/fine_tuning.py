"""How to train a model that starts from a base. docs/base.md has the measurements behind each choice."""

from collections.abc import Iterator
from dataclasses import replace

from melbook.corpus.batching import Batch, BucketSampler, collate
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.speech.models.aligner import Aligner
from melbook.speech.models.base import SpeechModel
from melbook.speech.models.critic import Critic
from melbook.speech.models.duration import DurationModel
from melbook.speech.models.speaker_traits import SpeakerStyles

_PASSES, _FEWEST_STEPS = 52, 180
_RATE_AT_THREE_MINUTES, _HIGHEST_RATE = 1e-3, 2e-3
_FEW_SECONDS, _HELD_BLOCKS = 300, 4
_PASSES_IN_A_ROOM, _CRITIC_IN_A_ROOM = 30, 0.4
_ALIGNER_BATCHES, _ALIGNER_FRAMES = 400, 4000  # over five hours, which is plenty for one Gaussian a state


def fit_aligner(model: DurationModel, corpus: SpeechCorpus, *, in_a_room: bool = False) -> None:
    """Adapt an inherited aligner to `corpus`, and freeze it, so that training has to align each clip only once."""
    corpus = replace(corpus, speakers=model.spec.speakers)

    def batches() -> Iterator[Batch]:
        for indices in BucketSampler(corpus.lengths, _ALIGNER_FRAMES).batches(0)[:_ALIGNER_BATCHES]:
            yield model.without_colour(collate([corpus[index] for index in indices]))

    # In a poor room, what it knew of clean speech misleads it: the weak sounds are then taken for pauses.
    passes, prior_frames = (8, 1.0) if in_a_room else (3, 20.0)
    model.aligner.adapt(batches, passes=passes, prior_frames=prior_frames)
    model.aligner.freeze()


def fine_tuning_options(base: SpeechModel, corpus: SpeechCorpus) -> dict[str, float]:
    """The options that differ from the base's own: more dropout, for a short corpus."""
    is_needed = isinstance(base, DurationModel) and corpus.is_short
    return {"encoder_dropout": 0.3, "decoder_dropout": 0.08} if is_needed else {}


def _styles(model: SpeechModel) -> SpeakerStyles | None:
    return model.traits if isinstance(model, DurationModel) and isinstance(model.traits, SpeakerStyles) else None


def _freeze(model: DurationModel, corpus: SpeechCorpus, in_a_room: bool) -> None:
    """The base knows the language's rhythm better than a few minutes can tell. The head still learns the pace."""
    model.prosody.requires_grad_(False)
    if _styles(model):  # these hold the speaker apart from the words, so more can stay as it is
        for part in filter(None, (model.embedding, model.encoder, model.pitch_predictor)):
            part.requires_grad_(False)
        if corpus.seconds < _FEW_SECONDS or in_a_room:
            model.decoder.blocks[: min(_HELD_BLOCKS, len(model.decoder.blocks) - 1)].requires_grad_(False)


def set_up_fine_tuning(model: SpeechModel, corpus: SpeechCorpus, *, keep_rate: bool, knows_language: bool) -> None:
    """Choose the rate, the limit on steps and what is frozen. Each step gains likeness, and costs some clarity."""
    if not keep_rate:
        rate = _RATE_AT_THREE_MINUTES * (corpus.seconds / 180) ** 0.25
        model.learning_rate = min(rate, _HIGHEST_RATE, model.learning_rate)
    styles = _styles(model)
    in_a_room = styles is not None and bool(styles.in_poor_rooms[: len(corpus.speakers)].all())  # kept ones come last
    for part in model.modules():
        if isinstance(part, Aligner):
            part.thaw()
        elif isinstance(part, Critic):
            part.starts_at_once = bool(part.updates)
            if in_a_room:  # the base's knows more of speech than it could learn here
                part.weight, part.is_held = part.weight * _CRITIC_IN_A_ROOM, True
                part.requires_grad_(False)
            elif not corpus.is_short:
                part.forget()
    if isinstance(model, DurationModel) and styles:
        styles.withholds, model.critic.lifetime = False, 0
        fit_aligner(model, corpus, in_a_room=in_a_room)
    if corpus.is_short:
        passes = _PASSES_IN_A_ROOM if in_a_room else _PASSES
        model.most_steps = max(_FEWEST_STEPS, round(passes * sum(corpus.lengths) / model.batch_frames))
        if isinstance(model, DurationModel) and knows_language:
            _freeze(model, corpus, in_a_room)
