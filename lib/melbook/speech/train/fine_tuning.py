"""How to train a model that starts from a base. docs/base.md has the measurements behind each choice."""

from collections.abc import Iterator
from dataclasses import replace

from melbook.corpus.batching import Batch, BucketSampler, collate
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.speech.models.aligner import Aligner
from melbook.speech.models.base import SpeechModel
from melbook.speech.models.critic import Critic
from melbook.speech.models.duration import DurationModel

_PASSES, _FEWEST_STEPS = 52, 180
_RATE_AT_THREE_MINUTES, _HIGHEST_RATE = 1e-3, 2e-3
_ALIGNER_BATCHES, _ALIGNER_FRAMES = 400, 4000  # over five hours, which is plenty for one Gaussian a state


def fit_aligner(model: DurationModel, corpus: SpeechCorpus) -> None:
    """Adapt an inherited aligner to `corpus`, and freeze it, so that training has to align each clip only once."""
    corpus = replace(corpus, speakers=model.spec.speakers)

    def batches() -> Iterator[Batch]:
        for indices in BucketSampler(corpus.lengths, _ALIGNER_FRAMES).batches(0)[:_ALIGNER_BATCHES]:
            yield model.without_colour(collate([corpus[index] for index in indices]))

    model.aligner.adapt(batches, passes=3, prior_frames=20.0)
    model.aligner.freeze()


def fine_tuning_options(base: SpeechModel, corpus: SpeechCorpus) -> dict[str, float]:
    """The options that differ from the base's own: more dropout, for a short corpus."""
    is_needed = isinstance(base, DurationModel) and corpus.is_short
    return {"encoder_dropout": 0.3, "decoder_dropout": 0.08} if is_needed else {}


def set_up_fine_tuning(model: SpeechModel, corpus: SpeechCorpus, *, keep_rate: bool, same_language: bool) -> None:
    """Choose the rate, the limit on steps and what is frozen. Each step gains likeness, and costs some clarity."""
    if not keep_rate:
        rate = _RATE_AT_THREE_MINUTES * (corpus.seconds / 180) ** 0.25
        model.learning_rate = min(rate, _HIGHEST_RATE, model.learning_rate)
    for part in model.modules():
        if isinstance(part, Aligner):
            part.thaw()
        elif isinstance(part, Critic):
            part.starts_at_once = bool(part.updates)
            if not corpus.is_short:  # on a short one, the base's critic knows more than a new one has time to learn
                part.forget()
    if corpus.is_short:
        model.most_steps = max(_FEWEST_STEPS, round(_PASSES * sum(corpus.lengths) / model.batch_frames))
        if isinstance(model, DurationModel) and same_language:
            # The base knows the language's rhythm better than a few minutes can tell. The head still learns the pace.
            model.prosody.requires_grad_(False)
