"""A voice as the three files that Piper, Home Assistant and sherpa-onnx read."""

import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from melbook.errors import MelbookError, first_few, warn
from melbook.features.mel import mel_spectrogram
from melbook.files.commands import command_line
from melbook.files.writing import PathLike, atomic_path
from melbook.speech.export.graph import PiperGraph
from melbook.speech.models.autoregressive import AttentionModel
from melbook.speech.models.base import VoiceSpec
from melbook.speech.names import locale_of, piper_name, short_name
from melbook.speech.vocoders import SourceFilter
from melbook.speech.voice import PAUSE_SECONDS, Voice, load_voice
from melbook.speech.voice_file import credits_of
from melbook.text.espeak import is_english

# Two sentences of different lengths. Any voice can say them, through its nearest sounds.
_TRACED, _CHECKED = "mˈaː ni.", "ðə sˈʌn kˈeɪm ˈaʊt, ænd wiː wˈɛnt hˈoʊm?"
_DRAWS = 3  # of the graph's noise, since one can be unlucky


def _obstacle(voice: Voice) -> str | None:
    """Why Piper cannot speak with this voice, if it cannot."""
    spec = voice.model.spec
    if isinstance(voice.model, AttentionModel):
        return f"its model is {voice.model.name}, which speaks in a loop, frame by frame"
    if spec.tokenizer.mode != "espeak":
        reads = {"cmudict": "CMUdict's sounds", "characters": "letters"}.get(spec.tokenizer.mode, "Mozilla's symbols")
        return f"it reads {reads}, and the export needs eSpeak's sounds"
    if not isinstance(voice.vocoder, SourceFilter):
        return f"it speaks through {voice.vocoder.name}, and the export needs the trained vocoder"
    if not spec.pitch:
        return "its model predicts no pitch, which the vocoder needs"
    return None


def _remedy(spec: VoiceSpec) -> str:
    reads_letters = spec.tokenizer.mode == "characters"
    language = "CODE" if reads_letters else spec.tokenizer.language or "en-us"
    command = command_line("melbook", "run", "train_voice", "-p", "corpus", "CORPUS", "-p", "language", language)
    related = " CODE is eSpeak's for your language, or for a related one." if reads_letters else ""
    return f"Train one that can: `{command} -p model duration -p text_mode phonemes -p vocoder bundled`.{related}"


def _config(spec: VoiceSpec, symbols: list[str]) -> dict[str, object]:
    several = len(spec.speakers) > 1
    return {
        "audio": {"sample_rate": spec.mel.sample_rate},
        "espeak": {"voice": spec.tokenizer.language},
        "language": {"code": locale_of(spec.tokenizer.language)},
        "inference": {"noise_scale": 0.667, "length_scale": 1.0, "noise_w": 0.8},
        "phoneme_type": "espeak",
        "num_symbols": len(symbols),
        "num_speakers": len(spec.speakers),
        "speaker_id_map": {name: index for index, name in enumerate(spec.speakers) if several},
        "phoneme_map": {},  # NVDA's Sonata requires it
        "phoneme_id_map": {symbol: [index] for index, symbol in enumerate(symbols)},
    }


def _sherpa_metadata(spec: VoiceSpec) -> dict[str, str]:
    """sherpa-onnx reads this, and not the JSON. `vits` and `piper` tell it which inputs to feed."""
    language = spec.tokenizer.language
    return {
        "model_type": "vits",
        "comment": "piper",
        "has_espeak": "1",
        "language": "English" if is_english(language) else language,
        "voice": language,
        "n_speakers": str(len(spec.speakers)),
        "sample_rate": str(spec.mel.sample_rate),
    }


def _check(exported: bytes, graph: PiperGraph, voice: Voice) -> None:
    """Run the result on a sentence, speed and speaker that it was not traced with, and hold it against melbook's."""
    settings, speed, speaker = voice.model.spec.mel, 0.8, len(voice.model.spec.speakers) - 1
    inputs = graph.inputs(_CHECKED, speed=speed, speaker=speaker)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # a failure is raised, so it need not be logged
    session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
    tokens = graph.regrouping(inputs["input"][0]).tolist()
    (own,) = graph.model.synthesise([tokens], speakers=[speaker], speed=speed)
    wanted, again = (voice.vocode(own.mel, pitch=own.pitch, seed=seed).mono() for seed in (0, 1))
    for _ in range(_DRAWS):
        sound = session.run(None, {name: value.numpy() for name, value in inputs.items()})[0][0, 0]
        sound = sound[: -round(PAUSE_SECONDS * settings.sample_rate / speed)]
        if not np.isfinite(sound).all() or abs(len(sound) - len(wanted)) > settings.hop_length:
            raise ValueError(f"the graph gave {np.isfinite(sound).sum()} usable samples, and melbook {len(wanted)}")
        length = min(len(sound), len(wanted))
        made, real, other = (
            mel_spectrogram(each[:length] / each.std(), settings).magnitudes() for each in (sound, wanted, again)
        )
        # The graph draws its own noise, so it may differ about as much as another seed does.
        if (made - real).norm() <= 2 * (other - real).norm() + 0.05 * real.norm():
            return
    raise ValueError("the graph does not sound like the voice")


def _write_together(files: dict[Path, bytes]) -> None:
    """No file gets its name until all are written. The first is named last, since programs find a voice by it."""
    for path, content in files.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise MelbookError(
                f"{path} exists, and is not this voice's. Export under another name or to another folder."
            )
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(atomic_path(path)).write_bytes(content)


def export_piper(
    voice: Voice | PathLike, out: PathLike, *, name: str | None = None, model_class: str | None = None
) -> Path:
    """Export a voice for Piper, Home Assistant and sherpa-onnx, and return the path of the ONNX file.

    `out` is a folder, in which the file is named as Piper's voices are: `en_US-NAME-medium.onnx`. `name` is by default
    that of the voice's file or run. Or `out` is a file that ends in `.onnx`. Its `.onnx.json` and `tokens.txt` are
    written beside it, and a file that exists with other content is never replaced. The graph is run once, as a check.

    `voice` is a `Voice`, or whatever `load_voice` opens, given `model_class`. It needs a model with no loop that
    predicts pitch, eSpeak's sounds and the trained vocoder, as `train_voice` makes by default. Piper gets neither
    melbook's rules for reading English nor the voice's lexicon.
    """
    out, called = Path(out).expanduser(), "This voice" if isinstance(voice, Voice) else str(voice)
    is_file = bool(out.suffix) and not out.is_dir()
    if is_file and (out.suffix != ".onnx" or name):
        raise MelbookError(f"The output is {out}, but must be a folder, or with no name a file that ends in .onnx.")
    name = name or ("" if isinstance(voice, Voice) else short_name(voice))
    voice = voice if isinstance(voice, Voice) else load_voice(voice, model_class=model_class)
    spec = voice.model.spec
    if obstacle := _obstacle(voice):
        raise MelbookError(f"{called} cannot be exported to Piper: {obstacle}. {_remedy(spec)}")
    out = out if is_file else out / f"{piper_name(name, spec.tokenizer.language)}.onnx"
    assert isinstance(voice.vocoder, SourceFilter)
    graph, credits = PiperGraph(voice.model, voice.vocoder, voice.contrast), {"credits": credits_of(voice.model)}
    try:
        traced = graph.trace(_TRACED)
        onnx.helper.set_model_props(traced, _sherpa_metadata(spec) | credits)
        exported = traced.SerializeToString()
        _check(exported, graph, voice)
    except Exception as error:  # a model of the user's own can fail in torch's ways, ONNX's or the runtime's
        raise MelbookError(
            f"{called} did not survive the export, so nothing was written: {str(error).strip()[:300]}. A model of your "
            "own needs an infer() of tensor operations that ONNX has, with no len(), item() or branch on a value."
        ) from error
    symbols = graph.regrouping.symbols
    config = json.dumps(_config(spec, symbols) | credits, indent=1, ensure_ascii=False) + "\n"
    tokens = "".join(f"{symbol} {index}\n" for index, symbol in enumerate(symbols))
    _write_together({out: exported, Path(f"{out}.json"): config.encode(), out.with_name("tokens.txt"): tokens.encode()})
    if words := [word for word, _ in spec.tokenizer.lexicon]:
        warn(f"The lexicon stays behind, so Piper says these in eSpeak's way: {first_few(words)}.")
    return out
