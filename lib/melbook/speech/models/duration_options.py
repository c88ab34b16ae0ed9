"""The options of the default model."""

from dataclasses import dataclass

from melbook.errors import MelbookError


@dataclass(frozen=True, kw_only=True)
class DurationOptions:
    """The sizes and training settings of a `DurationModel`. Pass any of them to `build_model` by name.

    A depth is a number of convolution blocks, and a kernel is how many steps each convolution sees.
    """

    width: int = 160
    """The number of channels in each layer."""
    encoder_depth: int = 3
    encoder_kernel: int = 3
    decoder_depth: int = 4
    decoder_kernel: int = 3
    pitch_depth: int = 0
    """Of a pitch predictor that also sees how the sentence ends. With 0, it shares the duration predictor's blocks."""
    encoder_dropout: float = 0.2
    decoder_dropout: float = 0.1
    detail_weight: float = 1.0
    """The weight of the loss on the change from frame to frame, which keeps the starts of sounds crisp."""
    critic_weight: float = 0.1
    """The weight of the critic's loss, in a model that predicts pitch. With 0 there is none, and mels are smoother."""
    critic_lifetime: int = 0
    """The steps after which the critic begins again, so that it cannot win for good in a long training. 0 is never."""
    formant_emphasis: float = 0.0
    """How much deeper the formants are made at synthesis, in a model that predicts pitch. The bundled base has 0.2."""
    speaker_traits: bool = False
    """Tell only the layers after the encoder who speaks. It suits many speakers, and a base for new ones."""
    speaker_styles: bool = False
    """With `speaker_traits`, tell each of those layers the speaker's measured profile and recording conditions."""
    languages: tuple[str, ...] = ()
    """With `speaker_styles`, the languages that it is told apart, such as `en` and `nl`."""
    learning_rate: float = 3e-3
    batch_frames: int = 2400
    """The most frames in one training batch, padding included."""

    def __post_init__(self) -> None:
        if self.speaker_styles and not self.speaker_traits:
            raise MelbookError("The option speaker_styles needs speaker_traits too.")
        object.__setattr__(self, "languages", tuple(self.languages))
