"""A voice that remembers how it was trained, so that it can be judged with no further word."""

from melbook.corpus.sets import Sets
from melbook.speech.voice import Voice
from melbook.training.fitting import Training

_FEWEST_STEPS = 150  # for a corpus that sets no limit of its own


class TrainedVoice(Voice):
    """What `train_voice` returns: a `Voice`, with the `sets` into which its corpus was split, and its `training`."""

    def __init__(self, voice: Voice, sets: Sets, training: Training) -> None:
        super().__init__(voice.model, contrast=voice.contrast, vocoder=voice.vocoder)
        self.sets, self.training = sets, training

    @property
    def was_cut_short(self) -> bool:
        return self.training.steps < min(_FEWEST_STEPS, (self.model.most_steps or 4 * _FEWEST_STEPS) / 4)
