"""A base: a trained voice from which a new training starts."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from melbook.checkpoint.native import migrate
from melbook.checkpoint.reader import read_checkpoint
from melbook.checkpoint.saving import CheckpointFolder
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError, check_version, first_few, suggestion, warn
from melbook.files.commands import command_line
from melbook.files.places import bundled
from melbook.files.sources import is_url, source_name
from melbook.files.writing import PathLike
from melbook.runs.record import read_record, update_record
from melbook.speech.models.autoregressive import AttentionModel
from melbook.speech.models.base import SpeechModel
from melbook.speech.train.rehearsal import with_rehearsal
from melbook.speech.train.transfer import nearest_symbols
from melbook.speech.vocoders import Vocoder
from melbook.speech.vocoders.source_filter import NARROW, WIDE
from melbook.speech.voice import Voice, load_voice
from melbook.speech.voice_file import BUNDLED, MIGRATIONS, ModelFields, model_from, read_voice, voice_path

if TYPE_CHECKING:
    from melbook.runs.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class Base:
    """A trained voice from which a new training starts. `load_base` opens one, and no method changes it."""

    voice: Voice
    name: str
    """`bundled`, or the file that was read."""
    sha256: str
    """The checksum of that file."""

    def __repr__(self) -> str:
        return f"Base({self.name!r}, {self.model.name}, sha256 {self.sha256[:12]})"

    @property
    def model(self) -> SpeechModel:
        return self.voice.model

    @property
    def language(self) -> str:
        return self.model.spec.tokenizer.language or "en-us"

    @property
    def sample_rate(self) -> int | str:
        """The rate at which to prepare a corpus for it. With the bundled base, the recordings decide."""
        own = self.model.spec.mel
        return own.sample_rate if self.name != BUNDLED and own in (NARROW, WIDE) else "auto"

    def voice_of(self, model: SpeechModel, vocoder: Vocoder | None = None) -> Voice:
        """Make a `Voice` of `model`, with the base's contrast, and with its vocoder unless given another."""
        return Voice(model, contrast=self.voice.contrast, vocoder=vocoder or self.voice.vocoder)

    def rehearse(self, corpus: SpeechCorpus, model: SpeechModel) -> SpeechCorpus:
        """Return `corpus` with added clips for the base's speakers that it lacks, so that they are not forgotten.

        The clips are spoken by `model`, which must come from `build_model` and not yet have been trained.
        """
        corpus = corpus.suited_to(model.spec.tokenizer, model.spec.mel, pitch=model.spec.pitch)
        return with_rehearsal(corpus, model, repr((self.sha256, corpus.tokenizer.symbols, model.spec.speakers)))

    def summary(self, model: SpeechModel) -> str:
        """Describe what `model` took from this base, and how it will be trained."""
        names = [f"the speaker {name}" if name else "one unnamed speaker" for name in model.spec.speakers]
        lines = [f"Starting from {self.name} (SHA-256 {self.sha256[:12]}), with {first_few(names)}."]
        if new := nearest_symbols(self.model, model):
            starts = (f"{symbol} from {near}" if near else f"{symbol} from nothing" for symbol, near in new.items())
            lines.append(f"New symbols: {first_few(starts, 12)}.")
        if model.spec.mel != self.model.spec.mel:
            lines.append(f"It goes from {self.model.spec.mel.sample_rate} to {model.spec.mel.sample_rate} Hz.")
        limit = f", and stops by step {model.most_steps} unless steps is set" if model.most_steps else ""
        return "\n".join([*lines, f"It trains at a rate of {model.learning_rate:.2g}{limit}."])


def _find(source: PathLike) -> Path:
    """The file itself. A run folder stands for its voice, or for its last checkpoint if it has none yet."""
    path = voice_path(source)
    if path.is_file():
        return path
    folder = Path(source).expanduser()
    if not folder.is_dir():
        raise MelbookError(
            f"base is {str(source)!r}, but must be bundled, a voice, a run folder or a checkpoint, and there is "
            f"nothing at {folder.absolute()}.{suggestion(source, [BUNDLED])}"
        )
    latest = CheckpointFolder(folder / "checkpoints" / "training").latest()
    if latest is None:
        raise MelbookError(f"{folder} holds no voice.safetensors and no checkpoint. Set base to a run of train_voice.")
    warn(f"{folder} has no finished voice, so the base is its checkpoint of step {latest.metadata['step']}.")
    return latest.path


def _refuse_custom(*_: object) -> SpeechModel:
    raise MelbookError(
        "It holds a model of its maker's own. Set base to another voice. "
        "Or, in Python, open it with load_voice(path, model_class=...), and give its model to fit."
    )


def _read(path: Path) -> Voice:
    stored = read_checkpoint(path)
    if stored.format != "melbook":
        return load_voice(path, model_class=_refuse_custom)
    run = path.absolute().parent.parent.parent
    try:
        if "model" in stored.extras:
            fields = stored.extras["model"]
            check_version(path, fields["version"], len(MIGRATIONS) + 1)
            fields, weights = migrate(fields, stored.weights, fields["version"], MIGRATIONS)
            model = model_from(cast(ModelFields, fields), weights, _refuse_custom)
        elif (run / "voice.safetensors").is_file():  # an older checkpoint holds only weights, and its voice the rest
            model = read_voice(run, _refuse_custom)[0]
            model.load_state_dict(stored.weights)
        else:
            command = command_line("melbook", "run", "--resume", run)
            remedy = f"Finish its run with `{command}`" if (run / "run.json").exists() else ""
            raise MelbookError(f"It does not say what voice it is of. {remedy or 'Set base to a voice of its run'}.")
    except (MelbookError, KeyError, TypeError, RuntimeError) as error:
        reason = str(error) if isinstance(error, MelbookError) else str(error)[:300]  # ours end with their remedy
        raise MelbookError(f"The checkpoint {path} cannot be a base: {reason}") from error
    if isinstance(model, AttentionModel):
        model.set_r(stored.metadata["r"] or model.r)
    return Voice(model)


def _as_begun(base: Base, run: "Run") -> Base:
    """The bundled base changes between releases. A run that was stopped with an earlier one has its own checkpoint."""
    record = read_record(run.folder)
    begun = record.get("inputs", {}).get("base", {})
    if not (record["resumed"] and base.name == begun.get("path") == BUNDLED and base.sha256 != begun["sha256"]):
        return base
    if (latest := CheckpointFolder(run.folder / "checkpoints" / "training").latest()) is None:
        update_record(run.folder, inputs={name: each for name, each in record["inputs"].items() if name != "base"})
        return base  # training had not begun
    voice = _read(latest.path)
    spec = voice.model.spec  # the base's own language decided which layers are trained
    voice.model.spec = replace(spec, tokenizer=replace(spec.tokenizer, language=base.language))
    return Base(voice, BUNDLED, begun["sha256"])


def load_base(source: "PathLike | Base" = BUNDLED, *, run: "Run | None" = None) -> Base:
    """Open a trained voice, to pass as `base` to `train_voice` or `build_model`.

    `source` is `bundled`, a voice file, a run folder or a training's checkpoint. If a `run` is given, its record notes
    which base was used, with its checksum.

    >>> load_base("bundled").language
    'en-us'
    """
    if isinstance(source, Base):
        base = source
    else:
        path = _find(source)
        with path.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        name = source_name(source if is_url(source) else path)
        base = Base(_read(path), BUNDLED if path == bundled("data/base.safetensors") else name, sha256)
    if run is not None:
        base = _as_begun(base, run)
        run.note_input("base", base.name, base.sha256)
    return base
