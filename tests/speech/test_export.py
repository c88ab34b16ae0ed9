import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.signal
import torch
from piper import PiperVoice

from exported import TEXTS, exportable_voice, mismatch
from helpers import ROOT, cli, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.runs.notebooks import read_notebook
from melbook.runs.parameters import check_parameters
from melbook.speech import DurationModel, SourceFilter, Voice, VoiceSpec, export_piper, load_voice
from melbook.speech.export.fourier import RealTransform
from melbook.speech.export.piper import _write_together
from melbook.speech.names import locale_of, piper_name, short_name
from melbook.text import Tokenizer

FILES = ["mine.onnx", "mine.onnx.json", "tokens.txt"]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Two voices, which share a folder."""
    folder = tmp_path_factory.mktemp("piper")
    dutch = exportable_voice(
        "nl", ("an", "bé"), "melbook24k", speaker_traits=True, speaker_styles=True, pitch_depth=1, languages=["nl"]
    )
    dutch.model.traits.levels[1], dutch.model.traits.colours[1] = 0.5, torch.linspace(-1, 1, 92)
    voices = {"en-us": exportable_voice(), "nl": dutch}
    return {language: (voice, export_piper(voice, folder, name="Zoé’s own")) for language, voice in voices.items()}


def small_voice():
    return exportable_voice(vocoder=SourceFilter(8, 1))


def with_noise_as_an_input(path):
    model = onnx.load(path)
    (node,) = (node for node in model.graph.node if node.op_type.startswith("Random"))
    node.CopyFrom(onnx.helper.make_node("Identity", ["noise"], node.output))
    model.graph.input.append(onnx.helper.make_tensor_value_info("noise", onnx.TensorProto.FLOAT, [None]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize(
    ("language", "text", "speed", "speaker"),
    [
        ("en-us", "Oh", 4.0, None),
        ("en-us", "Which of these judges, then, would choose the beige shoes?", 0.7, None),
        ("nl", TEXTS["nl"], 1.0, "an"),
        ("nl", "Wie zong er zo mooi?", 1.3, "bé"),
    ],
)
def test_with_the_same_noise_the_graph_gives_melbooks_samples(exports, language, text, speed, speaker):
    voice, path = exports[language]
    piper, own = PiperVoice.load(path), voice.speak(text, speed=speed, speaker=speaker, quiet=True).audio
    ids, wanted = piper.phonemes_to_ids(*piper.phonemize(text)), own.mono()
    inputs = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0.3, 1 / speed, 0.1], np.float32),
        "noise": torch.randn(len(wanted), generator=torch.Generator().manual_seed(0)).numpy(),
    } | ({"sid": np.array([piper.config.speaker_id_map[speaker]])} if speaker else {})
    (((made,),),) = with_noise_as_an_input(path).run(None, inputs)
    sound, pause = np.split(made, [len(wanted)])
    assert piper.config.sample_rate == own.sample_rate
    assert np.linalg.norm(sound - wanted * 0.98 / abs(wanted).max()) < 0.02 * np.linalg.norm(sound)
    assert len(pause) == round(0.25 * own.sample_rate / speed) and not pause.any()


def test_a_sentence_of_any_length_is_spoken_and_bare_punctuation_is_silent(exports):
    voice, path = exports["en-us"]
    piper, text = PiperVoice.load(path), "my good friend, " * 60 + "good morning."
    (chunk,) = piper.synthesize(text)
    (own,) = voice.model.synthesise([voice.model.spec.tokenizer.encode(text).ids])
    assert len(np.trim_zeros(chunk.audio_float_array, "b")) / 16_000 == pytest.approx(own.mel.seconds, abs=0.02)
    for symbols in ("", "?", " ,.", "ˈː"):
        assert not piper.phoneme_ids_to_audio(piper.phonemes_to_ids(list(symbols))).any()


@pytest.mark.parametrize("rate", [16_000, 24_000])
@pytest.mark.parametrize("name", ["transform", "mel_transform"])
def test_the_real_transform_filters_as_scipy_does(rate, name):
    original = getattr(SourceFilter(8, 1).synthesiser(rate), name)
    real, signal = RealTransform(original), torch.randn(1, 12 * original.hop)
    reference = scipy.signal.ShortTimeFFT(original.window.double().numpy(), original.hop, rate)
    spectrum = reference.stft(signal[0].numpy())
    frames = slice(-reference.p_min, 13 - reference.p_min)
    np.testing.assert_allclose(real.magnitudes(real.analyse(signal))[0].T, abs(spectrum[:, frames]), atol=1e-3)
    gain, phase = torch.rand(2, 1, 13, len(spectrum))
    spectrum[:, frames] *= torch.polar(gain, phase)[0].T.numpy()
    made = real.resynthesise(real.filter(real.analyse(signal), gain, phase)).flatten()
    inner = slice(original.hop, 11 * original.hop)  # SciPy has more frames at the ends
    np.testing.assert_allclose(made[inner], reference.istft(spectrum)[inner], atol=1e-4)


def test_the_three_files_agree(exports):
    _, path = exports["nl"]
    config, model = json.loads(Path(f"{path}.json").read_text("utf-8")), onnx.load(path)
    onnx.checker.check_model(model)
    listed = (line.rpartition(" ") for line in path.with_name("tokens.txt").read_text("utf-8").splitlines())
    assert {symbol: [int(number)] for symbol, _, number in listed} == config["phoneme_id_map"]
    assert [each.name for each in model.graph.input] == ["input", "input_lengths", "scales", "sid"]
    assert {each.key: each.value for each in model.metadata_props}["n_speakers"] == str(config["num_speakers"]) == "2"
    assert path.name == "nl_NL-zoe_s_own-medium.onnx" and "LibriSpeech" in config["credits"]


def test_it_has_what_older_programs_need(exports):
    _, path = exports["en-us"]
    config, model = json.loads(Path(f"{path}.json").read_text("utf-8")), onnx.load(path)
    assert config["phoneme_map"] == {} and all(len(symbol) == 1 for symbol in config["phoneme_id_map"])  # Sonata
    assert model.ir_version <= 8 and model.opset_import[0].version <= 18  # onnxruntime 1.14.1, and so is this:
    assert all(each.ints for node in model.graph.node for each in node.attribute if each.name == "axes")


def test_names_follow_pipers_pattern():
    codes = ["en-us", "en", "en-gb-scotland", "nl", "pt-br", "es-419", "fa-latn"]
    assert list(map(locale_of, codes)) == ["en_US", "en_GB", "en_GB", "nl", "pt_BR", "es_419", "fa"]
    for source in ("runs/My run-2/", "runs/My run-2/voice.safetensors", "https://a.example/My run-2.safetensors?key=1"):
        assert piper_name(short_name(source), "sv") == "sv_SE-my_run_2-medium"
    with pytest.raises(MelbookError, match="needs a letter"):
        export_piper(small_voice(), "piper")


@pytest.mark.slow
def test_the_command_can_be_repeated_and_the_voice_is_left_as_it_was(capsys):
    Path("words.txt").write_text("Nguyen = win\n")
    voice = load_voice(small_voice().save("run/voice.safetensors"), lexicon="words.txt")
    before, random_state = voice.speak("Good.").audio.samples, torch.get_rng_state()
    with pytest.warns(MelbookWarning, match="lexicon stays behind.*Nguyen"):
        assert export_piper(voice, "new folder/mine.onnx") == Path("new folder/mine.onnx")
    assert np.array_equal(voice.speak("Good.").audio.samples, before) and torch.equal(
        torch.get_rng_state(), random_state
    )
    assert cli("export", "run", "--to", "piper", "--out", "new folder/mine.onnx") == 0
    assert f"piper -m '{Path('new folder/mine.onnx').absolute()}'" in capsys.readouterr().out
    assert sorted(path.name for path in Path("new folder").iterdir()) == FILES


@pytest.mark.slow
def test_the_graph_runs_in_the_onnxruntime_of_the_cpp_piper(exports):
    uv = [sys.executable, "-m", "uv"]
    found = subprocess.run([*uv, "python", "find", "--no-project", "<3.11"], capture_output=True, text=True)
    if found.returncode:
        pytest.skip("onnxruntime 1.14.1 needs a Python of 3.8 to 3.10")
    voice, path = exports["en-us"]
    piper = PiperVoice.load(path)
    ids = piper.phonemes_to_ids(*piper.phonemize(TEXTS["en-us"]))
    inputs = f"dict(input=[{ids}], input_lengths=[{len(ids)}], scales=np.ones(3, 'f'))"
    script = (
        f"import numpy as np, onnxruntime as o; np.save('said', o.InferenceSession({str(path)!r}).run([], {inputs}))"
    )
    packages = ["--with", "onnxruntime==1.14.1", "--with", "numpy<2"]
    run = [*uv, "run", "--no-project", "--python", found.stdout.strip(), *packages, "python", "-c", script]
    subprocess.run(run, check=True, timeout=600)
    assert mismatch(np.load("said.npy").flatten(), voice.speak(TEXTS["en-us"]).audio) < 0.25


@pytest.mark.parametrize("name", FILES)
def test_another_file_is_never_replaced(name):
    Path(name).write_text("older")
    with pytest.raises(MelbookError, match=f"{name} exists"):
        _write_together({Path(each): b"newer" for each in FILES})
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "older")]


def test_a_full_disk_leaves_no_file(monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        if "tokens" in path.name:
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(MelbookError, match="disk is full"):
        _write_together({Path(each): b"newer" for each in FILES})
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("frozen", ["speed", "loudness"])
def test_a_model_that_the_trace_misreads_is_caught(frozen):
    class Mine(DurationModel):
        def infer(self, tokens, mask, speakers, speed):
            constant = torch.tensor(speed.item())  # a trace keeps the value that it saw
            if frozen == "speed":
                return super().infer(tokens, mask, speakers, constant)
            frames = super().infer(tokens, mask, speakers, speed)
            return frames._replace(mels=frames.mels + (constant - 1) * torch.linspace(0, 40, 80))

    voice = small_voice()
    voice.model.__class__ = Mine
    with pytest.raises(MelbookError, match="usable samples" if frozen == "speed" else "does not sound like"):
        export_piper(voice, "mine.onnx")
    assert not list(Path().iterdir())


def refused_voices():
    spec = VoiceSpec(Tokenizer.for_texts(["Hallo."], "espeak", language="nl"), pitch=True)
    letters = replace(spec, tokenizer=Tokenizer.for_texts(["Hallo."], "characters"))
    yield Voice(tiny_model("transformer", spec)), "transformer.*language nl"
    yield Voice(tiny_model("tacotron2", spec)), "tacotron2"
    yield Voice(tiny_model(corpus=letters)), "reads letters.*related"
    yield Voice(tiny_model(corpus=spec), vocoder="griffin-lim"), "griffin-lim"
    yield Voice(tiny_model(corpus=replace(spec, pitch=False)), vocoder="bundled"), "no pitch"
    yield ROOT / "tests/stored/voice-1-duration.safetensors", "voice-1-duration.safetensors cannot"
    yield Voice(tiny_model(corpus=VoiceSpec(Tokenizer("cmudict")))), "CMUdict.*language en-us"


def test_other_voices_are_refused_with_a_command_that_is_valid():
    for voice, reason in refused_voices():
        with pytest.raises(MelbookError, match=reason) as refusal:
            export_piper(voice, "mine.onnx")
        _, _, notebook, *words = shlex.split(str(refusal.value).split("`")[1])
        values = dict(zip(words[1::3], words[2::3], strict=True))
        assert check_parameters(read_notebook(notebook).parameters, values)["model"] == "duration"
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent", "--out", "mine.onnx"], "absent"),
        (["absent", "--out", "mine.pt"], "ends in .onnx"),
        (["absent", "--out", "mine.onnx", "--name", "ann"], "must be a folder"),
        (["absent", "--out", "mine.onnx", "--to", "coreml"], "piper"),
    ],
)
def test_a_mistaken_command_is_named(arguments, message, capsys):
    assert cli("export", *arguments) == 2 and message in capsys.readouterr().err
