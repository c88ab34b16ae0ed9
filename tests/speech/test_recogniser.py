import pytest
import torch
from torch import nn

from melbook import MelbookError
from melbook.corpus import demo_corpus, read_manifest
from melbook.cutting.scripts import spoken_words
from melbook.speech import Recogniser
from melbook.speech.evaluate import recogniser


def test_the_quicker_layers_give_the_same_sums():
    linear, conv, values = nn.Linear(24, 37), nn.Conv1d(3, 5, 3, stride=2), torch.randn(2, 3, 24)
    assert torch.allclose(recogniser._PanelLinear(linear)(values), linear(values), atol=1e-5)
    assert torch.allclose(recogniser._ChannelsLastConv.forward(conv, values), conv(values), atol=1e-5)


@pytest.mark.parametrize("language", ["vi", "am", "kn", "sv", "kok"])
def test_no_number_stops_the_reading_of_a_script(language):
    assert len(spoken_words(f"1984 1234 1234567 12345678987 {'9' * 5000}", language)) >= 5


def test_a_language_that_whisper_lacks_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr(recogniser, "_load", None)
    with pytest.raises(MelbookError, match="does not know the language eo"):
        Recogniser(language="eo")


@pytest.mark.slow
def test_whisper_hears_as_its_own_generate_does_and_is_loaded_once():
    import transformers

    name, sounds = "openai/whisper-tiny", [record.sound() for record in read_manifest(demo_corpus())[:2]]
    ours, theirs = Recogniser(name), transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
    for sound in sounds:
        features = ours.processor(sound.mono(16_000), sampling_rate=16_000, return_tensors="pt").input_features
        ids = theirs.generate(features, language="en", task="transcribe")
        assert ours.transcribe(sound) == ours.processor.batch_decode(ids, skip_special_tokens=True)[0].strip().lower()
    assert Recogniser(name, language="nl").model is ours.model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("hi", "आज सुबह बाज़ार में बहुत भीड़ थी और बच्चे स्कूल जा रहे थे"),
        ("bn", "আজ সকালে বাজারে অনেক ভিড় ছিল এবং শিশুরা স্কুলে যাচ্ছিল"),
        ("ta", "இன்று காலை சந்தையில் மிகவும் கூட்டமாக இருந்தது"),
        ("el", "Σήμερα το πρωί είχε πολύ κόσμο στην αγορά"),
    ],
)
def test_whisper_may_write_as_fast_as_a_language_is_spoken(language, text):
    from known_timing import espeak_speech

    whisper = Recogniser("openai/whisper-tiny", language=language)
    needed = len(whisper.processor.tokenizer.tokenize(text)) / espeak_speech(text, language)[0].seconds
    assert needed < whisper._pace and needed * whisper.longest_seconds < 448
