"""What the programs in run folders of versions 1 and 2 meant by calls that now mean something else.

`runs/old_notebooks.py` points a stopped run's cells here, so that it finds the data and the network that it began with.
"""

import csv
import io
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import xxhash

from melbook import corpus
from melbook.checkpoint.native import migrate
from melbook.checkpoint.saving import CheckpointFolder
from melbook.corpus.clips import Clip
from melbook.corpus.sets import Sets
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError, missing
from melbook.features.mel import MelSettings
from melbook.files.places import bundled
from melbook.files.reading import read_text
from melbook.files.writing import PathLike
from melbook.runs.run import Run
from melbook.speech.train.bases import Base
from melbook.speech.train.building import suited_to_base
from melbook.speech.voice_file import MIGRATIONS
from melbook.text.front_end import PAUSES
from melbook.text.tokenizer import Tokenizer


def _begun_with(run: Run | None) -> dict[str, Any]:
    """The symbols and mel settings in this run's checkpoint. Today's rules may find other symbols in its texts."""
    stored = run and CheckpointFolder(run.folder / "checkpoints" / "training").latest()
    if not stored or "model" not in stored.extras:
        return {}
    fields = migrate(stored.extras["model"], stored.weights, stored.extras["model"]["version"], MIGRATIONS)[0]
    return {"tokenizer": Tokenizer(**fields["text"]), "settings": MelSettings(**fields["mel"])}


def prepare_corpus(
    version: int, run: Run | None, base: Base | None, source: Any = None, *, text_mode: str = "phonemes", **options: Any
) -> SpeechCorpus:
    """With no language, text was read with CMUdict. There was no pitch, and the rate was 16 kHz or the base's."""
    if isinstance(source, str | Path):
        listing = {name: options[name] for name in ("layout", "columns", "encoding") if options.get(name)}
        source = corpus.read_manifest(source, revision=version, **listing)
    if base:
        options["language"] = options.get("language") or base.model.spec.tokenizer.language or None
        if base.name != "bundled" and options.get("sample_rate", "auto") == "auto":
            options["settings"] = options.get("settings") or base.model.spec.mel
    else:
        options = {"pitch": False, "sample_rate": 16_000} | options
        text_mode = "cmudict" if text_mode == "phonemes" and not options.get("language") else text_mode
    prepared = corpus.prepare_corpus(source, text_mode=text_mode, **options | _begun_with(run))  # type: ignore[arg-type]
    return suited_to_base(prepared, base) if base else prepared


def audited(version: int, run: Run | None, audit: Any) -> Any:
    """Today's audit finds more, but a run that has begun keeps the clips that it had."""
    if run is None or not (rejects := run.folder / "rejects.csv").exists():
        return audit
    known = {(row["id"], row["kind"]) for row in csv.DictReader(io.StringIO(read_text(rejects)))}
    findings = tuple(each for each in audit.findings if (audit.records[each.index].id, each.kind) in known)
    return replace(audit, findings=findings, refusal=None)


def tool(name: str) -> Any:
    """A maker of test data, which has moved from the library to beside the benchmarks."""
    sys.path.append(str(bundled("notebooks/benchmarks")))
    return getattr(import_module({"splice_take": "spliced_takes", "plant_faults": "planted_faults"}[name]), name)


def split(speech: SpeechCorpus, held_out: int = 40) -> tuple[SpeechCorpus, SpeechCorpus]:
    """Version 1 chose the test sentences by their symbols, and not by their text."""
    if not isinstance(speech, SpeechCorpus):
        return speech.split(held_out)

    def key(clip: Clip) -> int:
        return xxhash.xxh3_64_intdigest("".join(each for each in clip.tokens.symbols if each not in PAUSES).encode())

    keys = [key(clip) for clip in speech.clips]
    unseen = set(sorted(set(keys))[: max(1, min(held_out, len(set(keys)) // 10))])
    train, test = ([at for at, each in enumerate(keys) if (each in unseen) == side] for side in (False, True))
    return speech.subset(train), speech.subset(test)


def split_sets(speech: SpeechCorpus, *, max_share: float = 0.1, **options: Any) -> Sets:
    """The test took a tenth of a short corpus too."""
    return corpus.split_sets(speech, max_share=max_share, **options)


def _path_in(record: dict[str, Any], name: str) -> Path | None:
    """A run's parameter, which was typed in the run's own working folder."""
    if not (value := record["parameters"].get(name)):
        return None
    path = Path(record["working_folder"], Path(value).expanduser())
    if not path.exists():
        remedy = "Set corpus to where it is now." if name == "corpus" else "Put it back there."
        raise MelbookError(f"{missing(path)} It was the {name} parameter of the voice's run. {remedy}")
    return path


def unseen_in(record: dict[str, Any], moved: PathLike | None, analysis: Any, listing: Any) -> SpeechCorpus:
    """These runs did not store their split, so it is worked out again from their parameters."""
    past, sentences = record["parameters"], record["parameters"].get("test_sentences", 40)
    reading = {name: past[name] for name in ("layout", "columns", "encoding", "max_seconds") if name in past}
    source, options = (moved, reading | listing) if moved else (_path_in(record, "corpus"), reading)
    speech = prepare_corpus(record["program_version"], None, None, source, **analysis, **options)
    if record["program_version"] == 1:
        return split(speech, sentences)[1]
    lists: dict[str, Any] = {name: _path_in(record, name) for name in ("validation", "test")}
    return corpus.split_sets(speech, **lists, test_sentences=sentences, **reading).test
