"""Starting from a base: what carries over, what is refused, and what the run records."""

import hashlib
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from helpers import ROOT, TINY, cli, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import save_checkpoint
from melbook.corpus import prepare_corpus, read_manifest
from melbook.features import MelSettings
from melbook.media import read_audio
from melbook.runs import Run, read_record, start_run
from melbook.runs.record import update_record
from melbook.speech import SpeechBatches, Voice, build_model, load_base, load_voice
from melbook.training import fit
from melbook.training.budget import Budget

STORED = ROOT / "tests/stored"


@pytest.fixture(scope="module")
def records(small_folder):
    return list(read_manifest(small_folder)[:6])


def named(records, *speakers):
    return [replace(record, speaker=speakers[index % len(speakers)]) for index, record in enumerate(records)]


def trained(records, name="duration", run=None, reading=(), **options):
    corpus = prepare_corpus(records, **dict(reading))
    model = tiny_model(name, corpus, batch_frames=600, **options)
    fit(model, SpeechBatches(corpus, model), run=run, steps=2)
    return model


def base_of(model):
    return load_base(Voice(model).save("base.safetensors"))


def mel_of(model, speaker=0, text="Put the kettle on."):
    return model.eval().synthesise([model.spec.tokenizer.encode(text).ids], speakers=[speaker])[0].mel.values


@pytest.mark.filterwarnings("ignore:The base is a")
@pytest.mark.parametrize("name", TINY)
def test_more_minutes_begin_with_the_very_weights_and_leave_the_base_alone(name, records):
    model = trained(records, name)
    base = base_of(model)
    content = Path("base.safetensors").read_bytes()
    corpus = prepare_corpus(records)
    further = build_model("duration", corpus, base=base)
    assert same_weights(further, model) and further.spec == model.spec
    fit(further, SpeechBatches(corpus, further), steps=2)
    assert not same_weights(further, model) and same_weights(base.model, model)
    assert Path("base.safetensors").read_bytes() == content
    assert base.sha256 == hashlib.sha256(content).hexdigest()


def test_a_new_language_keeps_shared_sounds_and_starts_new_ones_from_near_ones(records):
    base = base_of(trained(records))
    corpus = prepare_corpus([replace(records[0], texts=("Die Tür ist zu.",))], language="de")
    model = build_model("duration", corpus, base=base)
    old, new = base.model.spec.tokenizer.symbols, model.spec.tokenizer.symbols
    assert model.spec.tokenizer.language == "de" and "ˈyː" in new and "ˈyː" not in old
    assert torch.equal(model.embedding.weight[: len(old)], base.model.embedding.weight)
    assert torch.equal(model.embedding.weight[new.index("ˈyː")], base.model.embedding.weight[old.index("ˈiː")])
    assert "ˈyː from ˈiː" in base.summary(model)
    assert model.align(SpeechBatches(corpus, model).load([0])).sum() == corpus.lengths[0]


def test_the_bases_lexicon_stays_in_its_own_language(records):
    Path("words.txt").write_text("kettle = pot\n")
    base = base_of(trained(records, reading={"language": "en", "lexicon": "words.txt"}))
    same = build_model("duration", prepare_corpus(records, language="en"), base=base).spec.tokenizer
    with pytest.warns(MelbookWarning, match="lexicon is for en,"):
        other = build_model("duration", prepare_corpus(records), base=base).spec.tokenizer
    assert (same.language, same.words("kettle"), other.words("kettle")) == ("en", "pot", "kettle")


@pytest.mark.parametrize("traits", [False, True])
@pytest.mark.parametrize("old", [("ann",), ("ann", "bob")])
def test_a_new_speaker_joins_the_old_ones_who_are_rehearsed(old, traits, records):
    base = base_of(trained(named(records, *old), speaker_traits=traits))
    corpus = prepare_corpus(named(records, "cyd"))
    model = build_model("duration", corpus, base=base)
    assert model.spec.speakers == ("cyd", *old)
    torch.testing.assert_close(mel_of(model, len(old)), mel_of(base.model, len(old) - 1))
    rehearsed = base.rehearse(corpus, model)
    assert {clip.record.speaker for clip in rehearsed.clips} == {"cyd", *old}
    spoken = mel_of(base.model, old.index(rehearsed.clips[-1].record.speaker), rehearsed.texts[-1])
    torch.testing.assert_close(rehearsed.mel(len(rehearsed) - 1).values, spoken, atol=0.01, rtol=0)
    assert fit(model, SpeechBatches(rehearsed, model, held_out=corpus), steps=2).steps == 2
    with pytest.warns(MelbookWarning, match="will not have these speakers of the base: ann"):
        assert build_model("duration", corpus, base=base, keep_speakers=False).spec.speakers == ("cyd",)


def test_speakers_are_matched_by_name_and_not_by_place(records):
    base = base_of(trained(named(records, "bob", "cyd")))
    model = build_model("duration", prepare_corpus(named(records, "ann", "bob", "cyd")), base=base)
    assert torch.equal(model.speakers.table.weight[1:], base.model.speakers.table.weight)


@pytest.mark.parametrize("traits", [False, True])
def test_another_sample_rate_keeps_the_shared_bands(traits, records):
    base = base_of(trained(records, speaker_traits=traits))
    assert prepare_corpus(records).settings.sample_rate == 16_000
    corpus = prepare_corpus(records, sample_rate=24_000)
    wide = build_model("duration", corpus, base=base)
    shift = (corpus.mel(0).values[:, :70].mean() - prepare_corpus(records).mel(0).values[:, :70].mean()).item()
    torch.testing.assert_close(mel_of(wide)[:, :70], mel_of(base.model)[:, :70] + shift, atol=0.15, rtol=0)
    fit(wide, SpeechBatches(corpus, wide), steps=2)
    assert Voice(wide).speak("Yes.").audio.sample_rate == 24_000
    back = base_of(wide)
    assert mel_of(build_model("duration", prepare_corpus(records), base=back)).shape[1] == 80


def test_mismatched_settings_are_refused_by_name(records):
    base = base_of(trained(records, "transformer"))
    corpus, narrow = prepare_corpus(records), MelSettings(n_mels=40)
    for attempt, message in [
        (lambda: build_model("transformer", prepare_corpus(records, settings=narrow), base=base), "other mel settings"),
        (lambda: build_model("transformer", prepare_corpus(records, text_mode="characters"), base=base), "text_mode"),
        (lambda: build_model("tacotron2", corpus, base=base), "model is tacotron2.*transformer"),
        (lambda: build_model("transformer", corpus, base=base, width=32), "width is 32, but the base's is 16"),
        (lambda: build_model("transformer", corpus, base=base, preset="paper"), "preset is paper"),
        (lambda: build_model("transformer", corpus, base=base, widht=32), "Did you mean 'width'"),
        (lambda: load_base("bundeld"), "nothing at .*Did you mean 'bundled'"),
        (lambda: load_base("."), "no voice.safetensors and no checkpoint"),
        (lambda: load_base(STORED / "generator-1.safetensors"), "not a melbook voice"),
        (lambda: load_base(save_checkpoint("bare.safetensors", base.model)), "does not say what voice"),
    ]:
        with pytest.raises(MelbookError, match=message):
            attempt()
    assert build_model("transformer", corpus, base=base, learning_rate=0.01).learning_rate == 0.01
    with pytest.warns(MelbookWarning, match="at 16000 Hz, so this voice has them"):
        model = build_model("transformer", prepare_corpus(records[:1], sample_rate=24_000), base=base)
    assert model.spec.mel == base.model.spec.mel


def test_a_checkpoint_and_an_unfinished_run_are_bases(records):
    run = start_run("stopped")
    model = trained(records, run=run)
    with pytest.warns(MelbookWarning, match="checkpoint of step 2"):
        base = load_base(run.folder)
    assert same_weights(base.model, model) and base.model.spec == model.spec
    assert same_weights(load_base(shutil.copy(base.name, "moved.safetensors")).model, model)
    Voice(model).save(run.file("voice.safetensors"))
    older = save_checkpoint(run.file("checkpoints/training/step-00000009.safetensors"), other := trained(records[::-1]))
    assert same_weights(load_base(older).model, other) and not same_weights(load_base(run.folder).model, other)


@pytest.mark.filterwarnings("ignore:The base")
@pytest.mark.parametrize("name", TINY)
def test_a_released_voice_can_be_trained_further(name, records):
    base = load_base(STORED / f"voice-1-{name}.safetensors")
    corpus = prepare_corpus(records)
    model = build_model("duration", corpus, base=base)
    assert fit(model, SpeechBatches(base.rehearse(corpus, model), model), steps=1).steps == 1
    assert model.spec.tokenizer.mode == base.model.spec.tokenizer.mode


def test_a_fine_tuning_resumes_exactly_and_only_from_its_own_base(records):
    def train(run, stop_at=None):
        base = load_base("bundled", run=run)
        corpus = prepare_corpus(records[:2])
        model = build_model("duration", corpus, base=base)
        model.begin_step = lambda step: step == stop_at and signal.raise_signal(signal.SIGINT)
        fit(model, SpeechBatches(corpus, model), run=run, steps=4)
        return model

    whole, stopped = train(None), start_run("stopped")
    with pytest.raises(KeyboardInterrupt):
        train(stopped, stop_at=1)
    update_record(stopped.folder, resumed=["now"])
    assert same_weights(whole, train(Run(stopped.folder)))
    assert read_record(stopped.folder)["inputs"] == {"base": {"path": "bundled", "sha256": load_base().sha256}}
    with pytest.raises(MelbookError, match="not the file that the run began with"):
        load_base(Voice(whole).save("other.safetensors"), run=stopped)


def test_a_limit_of_steps_ends_a_timed_training_but_not_a_counted_one():
    budget = Budget.of(None, 1, most_steps=50)
    for step in range(1, 40):
        budget.revise(step, step / 10)
    assert (budget.total(39), budget.progress(25, 2.5), Budget.of(80, 1, 50).total(0)) == (50, 0.5, 80)
    slow = Budget.of(None, 1, most_steps=50)
    for step in range(1, 5):
        slow.revise(step, 4.0 * step)
    assert slow.total(4) == 15


def test_the_bundled_base_is_small_and_speaks_as_it_is(capsys):
    assert (ROOT / "data/base.safetensors").stat().st_size <= 25_000_000
    assert cli("speak", "bundled", "Good morning.", "--out", "a.wav") == 0
    assert 0.5 < read_audio("a.wav").seconds < 2
    voice = load_voice("bundled")
    man, woman = (voice.speak("Good morning.", speaker=name).sentences[0].pitch for name in ("john", "ljspeech"))
    assert man.values[:, 0].median() < 150 < woman.values[:, 0].median()


def test_a_folder_called_bundled_is_still_the_users(records):
    Path("bundled").mkdir()
    Voice(trained(records)).save("bundled/voice.safetensors")
    assert load_voice("bundled").model.options.width == 16 and load_base("bundled").name != "bundled"


def test_the_bases_own_vocoder_and_contrast_stay(records):
    base = load_base(Voice(trained(records), contrast=1.0, vocoder="griffin-lim").save("base.safetensors"))
    voice = base.voice_of(build_model("duration", prepare_corpus(records), base=base))
    assert (voice.contrast, voice.vocoder.name) == (1.0, "griffin-lim")


def test_one_of_several_speakers_goes_on_as_they_were(records):
    base = base_of(trained(named(records, "ann", "bob")))
    with pytest.warns(MelbookWarning, match="will not have"):
        model = build_model("duration", prepare_corpus(named(records, "bob")), base=base, keep_speakers=False)
    torch.testing.assert_close(mel_of(model), mel_of(base.model, 1))


def test_a_gradual_training_does_not_begin_again(records):
    base = base_of(trained(records, "tacotron2", r=3, gradual_training=[[0, 3, 2], [1, 2, 2]]))
    model = build_model("tacotron2", prepare_corpus(records), base=base)
    model.begin_step(0)
    assert model.r == base.model.r == 2


def test_the_size_and_language_of_the_corpus_decide_how_it_is_trained(records):
    base = load_base()
    short = prepare_corpus(records)
    longer, long = (replace(short, clips=short.clips * times) for times in (10, 100))
    small, middle, large = (build_model("duration", corpus, base=base) for corpus in (short, longer, long))
    assert small.learning_rate < middle.learning_rate < large.learning_rate < base.model.learning_rate
    assert small.most_steps < middle.most_steps and large.most_steps is None
    assert small.options.decoder_dropout > large.options.decoder_dropout
    foreign = build_model("duration", prepare_corpus(records[:1], language="de"), base=base)
    is_frozen = [not model.prosody.norm.weight.requires_grad for model in (small, large, foreign)]
    assert is_frozen == [True, False, False]
    assert small.objectives()[1].first_step == 0 and not same_weights(small.aligner, base.model.aligner)
    assert same_weights(small.critic, base.model.critic) and not same_weights(large.critic, base.model.critic)
    assert large.objectives()[1].first_step == 0
