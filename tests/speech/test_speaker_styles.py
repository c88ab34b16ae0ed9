"""A model that is told each speaker's profile and conditions, and prosody apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import random_batch, tiny_model, without_dropout
from melbook import MelbookError
from melbook.corpus import Record, prepare_corpus, read_manifest
from melbook.features.pitch import to_units
from melbook.media import Audio, write_audio
from melbook.speech import SpeechBatches, Voice, VoiceSpec, build_model, load_voice
from melbook.speech.models.speaker_traits import CLEAN
from melbook.speech.train.transfer import transfer
from melbook.training import fit

STYLED = {"speaker_traits": True, "speaker_styles": True, "pitch_depth": 3, "languages": ["en", "nl"]}
TOKENS = [[1, 9, 10, 3, 11, 5, 2]]


def styled_model(corpus=None, **options):
    """With weights where a new model has zeros, so that every condition has an effect."""
    model = tiny_model("duration", corpus, **STYLED | options).eval()
    for table in (model.traits.style_head.weight, model.traits.accents):
        torch.nn.init.normal_(table)
    return model


def mel_of(model, speaker=0):
    return model.eval().synthesise(TOKENS, speakers=[speaker])[0].mel.values


def test_conditions_are_measured_in_each_speakers_clips(small_folder):
    record = read_manifest(small_folder)[0]
    sound = record.sound().mono(24_000)  # it was recorded at 16 kHz
    noise = np.random.default_rng(0).normal(size=len(sound)).astype(np.float32) * sound.std() / 4
    write_audio("noisy.wav", Audio(0.5 * (sound + noise), 24_000))
    clean = replace(record, speaker="clean", extras={"synthetic": True})
    noisy = Record(("noisy.wav",), record.texts, "noisy", extras={"language": "nl", "synthetic": "false"})
    traits = styled_model(prepare_corpus([clean, noisy], sample_rate=24_000)).traits
    assert traits.clarities[0] > traits.clarities[1] + 1 and traits.clarities[1] < CLEAN
    assert 7000 < traits.bandwidths[0] < 8500 and traits.bandwidths[1] > 11_000
    assert traits.synthetic.tolist() == [1, 0] and traits.tongues.tolist() == [[1, 0], [0, 1]]
    assert traits.profiles.abs().max() < 5


def test_noise_is_told_in_training_and_never_asked_for_at_synthesis():
    model = styled_model()
    loss, mel = model(random_batch())["mel"], mel_of(model)
    model.traits.clarities -= 2
    assert model(random_batch())["mel"] != loss and torch.equal(mel_of(model), mel)


@pytest.mark.parametrize("trait", ["profiles", "synthetic", "tongues"])
def test_each_other_trait_is_heard(trait):
    model = styled_model(VoiceSpec(speakers=("a", "b")))
    assert torch.equal(mel_of(model, 0), mel_of(model, 1))
    getattr(model.traits, trait)[1] += 1
    assert not torch.equal(mel_of(model, 0)[:5], mel_of(model, 1)[:5])


def test_bands_that_a_recording_lacks_are_neither_learned_nor_spoken():
    model = without_dropout(styled_model()).train()
    model.traits.bandwidths.fill_(4000)
    model.critic.updates += 1
    sum(model(random_batch()).values()).backward()
    is_taught = model.mel_head.bias.grad.view(-1, 80).abs().sum(dim=0) > 0
    assert is_taught.tolist() == (model.spec.mel.band_centres() <= 4000).tolist()
    assert (mel_of(model).std(dim=0) > 0).tolist() == is_taught.tolist()


def test_a_grown_model_begins_by_speaking_as_the_old_one_did():
    old = tiny_model("duration", VoiceSpec(speakers=("a", "b")), speaker_traits=True)
    old.traits.vectors.weight.data.zero_()
    new = tiny_model("duration", old.spec, **STYLED, decoder_depth=3, encoder_depth=2, seed=1)
    transfer(old, new, [None, None])
    torch.testing.assert_close(mel_of(new, 1), mel_of(old, 1))
    sum(new.train()(random_batch()).values()).backward()
    for name in ("decoder.blocks.2.mix", "pitch_predictor.blocks.2.mix", "traits.style_head", "endings"):
        assert new.get_submodule(name).weight.grad.any()


def test_a_mixture_of_speakers_lies_between_them():
    old = styled_model(VoiceSpec(speakers=("a", "b", "c")))
    old.traits.levels += torch.tensor([1.0, 2.0, 5.0])
    new = styled_model(VoiceSpec(speakers=("mixed", "b")))
    transfer(old, new, [[0, 2], 1])
    assert new.traits.levels.tolist() == [3, 2]


def test_each_speaker_can_read_a_language_of_their_own():
    spec = VoiceSpec(speakers=("a", "b"), languages=("en-us", "de"))
    voice = load_voice(Voice(tiny_model("duration", spec)).save("two.safetensors"))
    english, german = (voice.speak("21", speaker=name, quiet=True).tokens for name in "ab")
    assert english == tuple(voice.read("21")[0]) != german
    assert [each.ids for each in german] == [each.ids for each in voice.for_speaker("b").read("21")[0]]
    assert voice.for_speaker("b").model.spec.tokenizer.language == "de" != voice.model.spec.tokenizer.language


def test_the_pitch_predictor_hears_a_question_from_the_first_word():
    def first_tunes(model):
        tokens = torch.tensor([[1, *[9] * 40, mark, 2] for mark in model.spec.tokenizer.ids_of(".?")])
        return model.eval()._predict(model.encode(tokens, tokens > 0, torch.zeros(2).long()))[1][:, 0]

    assert first_tunes(tiny_model()).diff().abs() < 1e-6 < first_tunes(tiny_model(pitch_depth=1)).diff().abs()


def test_it_is_saved_whole_and_serves_as_a_base_at_another_rate(small_folder):
    records = read_manifest(small_folder)[:2]
    model = styled_model(prepare_corpus(records, sample_rate=24_000))
    model.traits.vectors.weight.data += 1
    path = Voice(model).save("base.safetensors")
    assert torch.equal(mel_of(load_voice(path).model), mel_of(model))
    corpus = prepare_corpus(records, sample_rate=16_000)
    tuned = build_model("duration", corpus, base=path)
    torch.testing.assert_close(tuned.traits.profiles, model.traits.profiles, atol=0.3, rtol=0)
    fit(tuned, SpeechBatches(corpus, tuned), steps=1)
    assert mel_of(tuned).shape[1] == 80


def test_dropout_does_not_change_the_length_that_the_model_is_taught():
    model, batch = tiny_model(width=48, encoder_dropout=0.0), random_batch()
    model.aligner.freeze()
    model.prosody.blocks[0].mix.weight.data *= 10  # so that its dropout matters
    pulls = [
        torch.autograd.grad(model.train(on)(batch)["duration"], model.prosody_head.bias)[0] for on in (True, False)
    ]
    torch.testing.assert_close(pulls[0].sum(), pulls[1].sum())
    assert not torch.allclose(*pulls)


def test_styles_need_traits():
    with pytest.raises(MelbookError, match="speaker_styles needs speaker_traits"):
        tiny_model(speaker_styles=True)


@torch.no_grad()
def test_prosody_can_be_changed_before_it_is_rendered():
    model, tokens = tiny_model().eval(), torch.tensor(TOKENS)
    model.pitch_head.weight.zero_(), model.pitch_head.bias.zero_()  # no bends, so that the pitch is the tune
    text = model.encode(tokens, tokens > 0, torch.tensor([0]))
    prosody = model.predict_prosody(text, torch.tensor(1.0))
    assert torch.equal(model.render(text, prosody).mels[0], mel_of(model))
    durations = torch.full_like(prosody.durations, 3)
    frames = model.render(text, type(prosody)(durations, to_units(torch.full((1, 42), 220.0))))
    assert frames.attention.sum(dim=1).tolist() == [[6] * 7]
    torch.testing.assert_close(frames.pitch[0, :, 0], torch.full((42,), 220.0))


@pytest.mark.parametrize(("logit", "is_voiced"), [(-2.0, True), (-9.0, False)])
def test_a_doubtful_vowel_is_voiced_and_a_sure_whisper_stays_one(logit, is_voiced):
    model = styled_model()
    model.pitch_head.weight.data.zero_()
    model.pitch_head.bias.data[1::2] = logit
    tokens = model.spec.tokenizer.encode("[[ sˈɪs ]]")
    (made,) = model.synthesise([tokens.ids])
    voiced = {tokens.symbols[at] for at in made.attention.argmax(dim=1)[made.pitch.values[:, 1] > 0.5]}
    assert voiced == ({"ˈɪ"} if is_voiced else set())


def test_a_tune_does_not_fall_far_under_its_speakers_level():
    model = styled_model()
    model.traits.levels[:] = to_units(torch.tensor(120.0))
    model.prosody_head.bias.data[1::2] = -50
    text = model.encode(*model._pad_sentences(TOKENS, None))
    tune = model.predict_prosody(text, torch.tensor(1.0)).tune
    assert tune.min().item() == pytest.approx(to_units(torch.tensor(120 * 2 ** (-5 / 12))).item(), abs=1e-4)
