"""The postfilter, against SciPy's cosine transform."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.fft import dct

from helpers import tiny_model
from melbook.corpus import prepare_corpus, read_manifest
from melbook.speech import Voice, build_model, load_base, load_voice
from melbook.speech.models.formants import FormantEmphasis


@pytest.mark.parametrize(("bands", "orders"), [(92, range(6, 24)), (80, range(6, 21))])
def test_only_the_middle_of_the_cepstrum_is_stretched_about_the_real_frames_mean(bands, orders):
    mels, mask = torch.randn(1, 12, bands), (torch.arange(12) < 9)[None]
    before, after = (dct(each[0, :9].numpy(), norm="ortho") for each in (mels, FormantEmphasis(bands, 0.2)(mels, mask)))
    gains = np.where(np.isin(range(bands), orders), 1.2, 1.0)
    np.testing.assert_allclose(after, before.mean(axis=0) + gains * (before - before.mean(axis=0)), atol=1e-4)


def test_a_model_from_the_bundled_base_sounds_the_same_however_its_voice_is_made():
    base = load_voice("bundled")
    for voice in (Voice(base.model), Voice(base.model, vocoder="bundled")):
        ours, theirs = (each.speak("Hello.", speaker="john").audio.samples for each in (voice, base))
        np.testing.assert_array_equal(ours, theirs)


def test_a_kept_speaker_rehearses_without_the_postfilter(small_folder):
    first, second = read_manifest(small_folder)[:2]
    ann, bob = prepare_corpus([replace(first, speaker="ann")]), prepare_corpus([replace(second, speaker="bob")])
    mels = []
    for amount in (0.0, 0.5):
        torch.manual_seed(0)
        base = load_base(Voice(tiny_model("duration", ann, formant_emphasis=amount)).save(f"{amount}.safetensors"))
        model = build_model("duration", bob, base=base)
        mels.append(base.rehearse(bob, model).mel(1).values)
    assert model.emphasis is not None and torch.equal(*mels)
