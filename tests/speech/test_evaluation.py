"""Systems read from voices and folders, their scores, and the files for a paper."""

import csv
import runpy
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from helpers import SHARED, tiny_model
from melbook import MelbookError, MelbookWarning, judge
from melbook.corpus import Sets, read_manifest
from melbook.media import Audio, write_audio
from melbook.speech import Readings, Voice, judge_systems, read_systems
from melbook.speech.evaluate import evaluation, judgement
from melbook.speech.evaluate.recogniser import plain_words, score_transcripts
from melbook.speech.evaluate.scores import Scores
from melbook.speech.evaluate.similarity import load_verifier, similarities
from melbook.speech.evaluate.speaker_encoder import window_vectors


@pytest.fixture(autouse=True)
def judges(monkeypatch):
    """A recogniser that hears three words a second, and a rater who likes a loud sound."""

    def score(texts, sounds):
        words = (text.split()[: int(3 * each.seconds)] for text, each in zip(texts, sounds, strict=True))
        return score_transcripts(texts, [*map(" ".join, words)])

    listener = SimpleNamespace(score=score, language="en", is_whisper=False, name="stand-in")
    for module in (evaluation, judgement):
        monkeypatch.setattr(module, "load_recogniser", lambda name, language: listener)
        monkeypatch.setattr(
            module, "load_rater", lambda: SimpleNamespace(score=lambda each: float(each[0].mono().std()))
        )


@pytest.fixture
def records(small_folder):
    return read_manifest(small_folder)[:3]


def folder_of(name, records, ending=".wav"):
    for record in records:
        write_audio(f"{name}/{record.id}{ending}", record.sound())
    return name


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def readings_of(records, **changes):
    sounds = [record.sound(2) for record in records]
    systems = {name: [*map(change, sounds)] for name, change in changes.items()}
    return Readings([r.id for r in records], [r.texts[0] for r in records], [None] * len(records), sounds, systems)


def slowed(audio):
    return Audio(audio.samples / 2, round(audio.sample_rate / 1.5))


def test_systems_are_named_by_their_folders(records):
    voice = Voice(tiny_model())
    systems = [voice.save("run/voice.safetensors"), voice.save("mine.safetensors"), folder_of("x/recordings", records)]
    systems += [folder_of("a/wavs", records), folder_of("b/wavs", records, ".FLAC")]
    Path(f"a/wavs/._{records[0].id}.wav").touch()
    found = read_systems(systems, records, limit=2)
    assert [*found.sounds] == ["run", "mine", "x/recordings", "a/wavs", "b/wavs"] and len(found.ids) == 2
    np.testing.assert_allclose(found.sounds["b/wavs"][1].samples, found.recordings[1].samples, atol=1e-4)
    assert found.sounds["run"][1].samples.tobytes() == voice.speak(records[1].texts[0]).audio.samples.tobytes()


def test_clips_with_one_name_go_by_their_folders(records):
    test = [replace(record, id=f"{who}/1.wav") for record, who in zip(records, "ab", strict=False)]
    found = read_systems([folder_of("out", [replace(each, id=each.id[:-4]) for each in test])], test)
    assert [each.seconds for each in found.sounds["out"]] == [each.seconds for each in found.recordings]
    write_audio("flat/1.wav", found.recordings[0])
    with pytest.raises(MelbookError, match=r"fits several clips: a/1.wav, b/1.wav"):
        read_systems(["flat"], test)
    write_audio("half/b/1.wav", found.recordings[1])
    with pytest.raises(MelbookError, match=r"no audio for 1 of the 1 test clips: a/1.wav"):
        read_systems(["half"], test, limit=1)


def test_a_system_gains_nothing_by_missing_the_hard_sentences():
    errors = {"recordings": [], "partial": [5.3] * 17, "whole": [5.0] * 17 + [9.0] * 3}
    scores = {name: Scores([], None, {n: {"mcd": x} for n, x in enumerate(each)}) for name, each in errors.items()}
    readings = Readings([*map(str, range(20))], [""] * 20, [None] * 20, [], {"partial": [], "whole": []})
    found = evaluation.Evaluation(readings, scores, {})
    assert "†" not in str(found.table()) and "“partial” is the best" not in found.verdict
    few = evaluation.Evaluation(replace(readings, ids=readings.ids[:5]), scores, {})
    assert "Use more sentences" in few.verdict


def test_a_wrong_system_is_named_with_its_remedy(records):
    folder_of("some", records[:2]), folder_of("twice", records), folder_of("twice", records[:1], ".flac")
    Path("stopped").mkdir(), Path("stopped/run.json").touch()
    for systems, options, message in [
        (["some"], {}, "no audio for 1 of the 3 test clips: demo_0003.*such as demo_0003.wav"),
        (["twice"], {}, "Several files could be the clip demo_0001"),
        (["stopped"], {}, "has no voice.safetensors"),
        (["nowhere"], {}, "nowhere is missing"),
        (["some", "./some/"], {}, "twice. Give each system once"),
        (["some"], {"speakers": {"some": "john"}}, "not a voice among the systems"),
    ]:
        with pytest.raises(MelbookError, match=message):
            read_systems(systems, records, **options)
    with pytest.raises(MelbookError, match="Set test to"):
        read_systems(["some"])


def test_a_clip_that_cannot_be_compared_is_left_out_for_everyone(records):
    write_audio("quiet.wav", Audio(np.zeros(8000), 16_000))
    test = [records[0], replace(records[1], texts=()), replace(records[2], paths=("quiet.wav",))]
    with pytest.warns(MelbookWarning, match=r"demo_0002 \(it needs one transcript\), demo_0003 \(it is silent\)"):
        assert read_systems([folder_of("out", records[:1])], test).ids == ["demo_0001"]


def test_a_run_brings_its_test_and_tells_of_a_leak(small_corpus, records):
    Voice(tiny_model()).save("run/voice.safetensors")
    Sets(small_corpus.subset([0]), None, small_corpus.subset([4])).write("run")
    assert read_systems(["run"]).ids == ["demo_0005"]
    with pytest.warns(MelbookWarning, match="run trained on 1 of the 3 test sentences"):
        read_systems(["run"], records)


def test_a_voice_scores_as_it_does_in_its_own_run(small_corpus):
    voice, test = Voice(tiny_model(corpus=small_corpus)), small_corpus.subset([0, 1])
    own = judge(voice, test, count=0).metrics()
    readings = read_systems([voice.save("voice/voice.safetensors")], [clip.record for clip in test.clips])
    found = judge_systems(readings).metrics()
    for name in ("wer", "cer", "mos", "similarity", "mcd", "voicing_error", "length_ratio"):
        assert found[f"{name}_voice"] == pytest.approx(own[f"{name}_voice"], rel=0.02, abs=0.01)


def test_the_files_hold_each_sentence_and_the_pooled_rates(small_folder):
    readings = readings_of(read_manifest(small_folder)[:6], **{"copy": lambda audio: audio, "=slow_50%": slowed})
    found = judge_systems(readings)
    found.write(".")
    scores, (recordings, copy, slow) = rows_of("scores.csv"), rows_of("table.csv")
    assert [*scores[0]][:8] == ["system", "id", "wer", "cer", "mos", "similarity", "mcd", "f0_rmse_cents"]
    assert [row["system"] for row in scores[::6]] == ["copy", "'=slow_50%", "recordings"]
    for name, parts in {"wer": str.split, "cer": list}.items():
        pairs = [(parts(plain_words(row["text"])), parts(row["heard"])) for row in scores[:6]]
        edits, sizes = np.transpose([(Levenshtein.distance(said, heard), len(said)) for said, heard in pairs])
        assert [float(row[name]) for row in scores[:6]] == pytest.approx(100 * edits / sizes)
        assert float(copy[name]) == pytest.approx(100 * edits.sum() / sizes.sum())
    assert all(copy[name] == recordings[name] for name in ("wer", "mos", "similarity")) and not recordings["mcd"]
    assert [float(copy[name]) for name in ("mcd", "f0_rmse_cents", "length_ratio")] == [0, 0, 1]
    assert float(slow["length_ratio_low"]) < float(slow["length_ratio"]) == pytest.approx(1.5, abs=0.05)
    assert float(slow["similarity"]) < float(copy["similarity"]) - 0.2
    (pair,) = (row for row in rows_of("pairs.csv") if row["measure"] == "mcd")
    assert (float(pair["p"]), float(pair["difference"])) == pytest.approx((2 / 2**6, -float(slow["mcd"])))
    assert "“copy” is the best in estimated MOS, similarity and spectral distance." in found.verdict
    assert "†" in found.table()[2]["MCD (dB)\xa0↓"] and "†" not in found.table()[2]["Length (ratio)"]
    assert r"=slow\_50\% &" in found.latex() and r"$\mathbf{0.00}$" in found.latex()
    if shutil.which("pdflatex"):
        Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table.tex}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, stdin=subprocess.DEVNULL)


def test_a_silent_sentence_is_all_errors_and_the_worst(records):
    readings = readings_of(records, broken=slowed)
    readings.sounds["broken"][1] = Audio(np.zeros(0), 16_000)
    with pytest.warns(MelbookWarning, match="broken is silent for demo_0002"):
        found = judge_systems(readings)
    assert found.values("broken", "wer")[1] == 100 and found.worst("broken", "mcd")[0] == 1
    assert found.table()[1]["MCD (dB)\xa0↓"].endswith("n=2") and np.isnan(found.warped_pitch("broken", 1)).all()
    assert {row["other"] for row in found.pairs} == {"recordings"} and "“broken” has WER" in found.verdict


def test_similarity_is_to_the_speakers_other_sentences(records):
    sounds = dict(enumerate([*(each.sound(2) for each in records), slowed(records[0].sound(2))]))
    vectors = [each.numpy() for each in window_vectors(sounds.values())]

    def cosine(own, others):
        centre = np.concatenate([vectors[number] for number in others]).mean(axis=0)
        return pytest.approx((vectors[own] @ centre).mean() / np.linalg.norm(centre), abs=1e-4)

    found = similarities(window_vectors, {"made": {0: sounds[3]}}, sounds, ["a", "a", "a", "b"])
    assert found["recordings"] == {0: cosine(0, [1, 2]), 1: cosine(1, [0, 2]), 2: cosine(2, [0, 1])}
    assert found["made"] == {0: cosine(3, [1, 2])}
    assert similarities(window_vectors, {}, {0: sounds[0]}, ["a"], [sounds[3]])["recordings"] == {0: cosine(0, [3])}


def test_a_verifier_from_the_hub_gives_its_own_vectors(records):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.WavLMConfig(**sizes, conv_dim=[8] * 7, tdnn_dim=[8] * 5, xvector_output_dim=6)
    model, extractor = transformers.WavLMForXVector(config).eval(), transformers.Wav2Vec2FeatureExtractor()
    for name, each in {"verifier": model, "untrained": model.wavlm}.items():
        each.save_pretrained(name), extractor.save_pretrained(name)
    sound = records[0].sound(2)
    vector, brief = load_verifier("verifier")([sound, records[0].sound(0.1)])
    expected = model(**extractor(sound.mono(16_000), sampling_rate=16_000, return_tensors="pt")).embeddings
    assert torch.allclose(vector, expected / expected.norm(), atol=1e-5) and brief.isfinite().all()
    for name, message in {"untrained": "not trained to verify", "verifier/config.json": "not Resemblyzer's"}.items():
        with pytest.raises(MelbookError, match=message):
            load_verifier(name)


@pytest.fixture
def resemblyzer(monkeypatch):
    """A package of that name, with random weights and with code that cannot be imported."""
    network = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)})
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    Path("resemblyzer").mkdir(), Path("resemblyzer/__init__.py").write_text("raise ImportError")
    torch.save({"step": 1, "model_state": network.state_dict()}, "resemblyzer/pretrained.pt")
    monkeypatch.syspath_prepend(Path.cwd())
    return load_verifier("resemblyzer")


def test_resemblyzer_hears_the_sound_and_not_its_level(records, resemblyzer):
    sound = records[0].sound()
    vector, quieter, other = resemblyzer([sound, Audio(sound.samples / 9, sound.sample_rate), records[1].sound()])
    assert torch.allclose(vector, quieter, atol=1e-5) and not torch.allclose(vector, other, atol=1e-3)


@pytest.mark.shared
def test_resemblyzers_vectors_are_the_references(records, resemblyzer):
    sounds = [records[0].sound(), records[1].sound(1)]
    expected = runpy.run_path(SHARED / "speech/quality.py")["speaker_vectors"]([each.mono(16_000) for each in sounds])
    np.testing.assert_allclose(torch.cat(resemblyzer(sounds)), expected, atol=1e-5)
