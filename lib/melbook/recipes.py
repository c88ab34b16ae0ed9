"""The main job, from recordings to a judged voice, with the choices that suit most people already made."""

from collections.abc import Mapping
from typing import Any

from melbook.audit.auditing import audit_corpus
from melbook.audit.findings import Audit
from melbook.corpus.manifest import write_manifest
from melbook.corpus.sets import Sets, split_sets
from melbook.corpus.speech_corpus import SpeechCorpus, prepare_corpus
from melbook.cutting import find_clips
from melbook.errors import MelbookError, counted, warn
from melbook.files.writing import PathLike
from melbook.media import write_audio
from melbook.runs.run import Run, new_run
from melbook.speech.evaluate.judgement import Judgement, judge
from melbook.speech.evaluate.recogniser import RECOGNISER
from melbook.speech.evaluate.unseen import spliced_sentences, written_sentences
from melbook.speech.export.piper import export_piper
from melbook.speech.models.base import SpeechModel
from melbook.speech.train.bases import Base, load_base
from melbook.speech.train.batches import SpeechBatches
from melbook.speech.train.building import build_model, find_model, suited_to_base
from melbook.speech.train.progress_view import TrainingView
from melbook.speech.train.trained_voice import TrainedVoice
from melbook.speech.vocoders.source_filter import NARROW, WIDE
from melbook.speech.voice import Voice
from melbook.text.tokenizer import Tokenizer
from melbook.training.devices import choose_device
from melbook.training.fitting import fit

_TEST_SENTENCES, _SAMPLES = 12, 5


def make_voice(
    recording: PathLike,
    text: PathLike | None = None,
    *,
    language: str | None = None,
    lexicon: PathLike | None = None,
    speaker: int | None = None,
    base: PathLike = "bundled",
    minutes: float = 2.0,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    layout: str = "auto",
    columns: str = "",
    encoding: str = "auto",
    sentences: PathLike | None = None,
    recogniser: str | None = RECOGNISER,
    name: str = "",
    out: PathLike | None = None,
) -> Voice:
    """Make a voice from recordings of one person. Its `judgement` says how good it is.

    - `recording` is an audio or video file, a folder of them, or a corpus of clips. `text` is its script or subtitles,
      without which a recogniser writes one. `layout`, `columns` and `encoding` are as for `read_manifest`.
    - `language` is an eSpeak code, by default the base's. `lexicon` is a file of your own pronunciations.
    - `speaker` chooses among several people, as for `audit_corpus`. By default it is the one who speaks most.
    - `base`, `minutes`, `steps`, `seed` and `device` are as for `train_voice`, and `sentences` and `recogniser` as for
      `judge`.
    - `name` is the voice's name in Piper, by default that of its folder.
    - `out` is the run folder, by default a new one under `runs/`. It gets `voice.safetensors`, `piper/`, and in
      `clean.jsonl` the clips that the voice was made from. After a stop, the same call carries on there.
    """
    with new_run("make_voice", out, {key: value for key, value in locals().items() if key != "out"}) as run:
        start = load_base(base, run=run)
        language = language or start.language
        choose_device(device)  # these two now, so that a mistake does not wait for the cutting
        Tokenizer.for_texts([], language=language, lexicon=lexicon)
        reading = {"layout": layout, "columns": columns, "encoding": encoding}
        budget: dict[str, Any] = {"minutes": minutes, "steps": steps, "seed": seed, "device": device}

        clips = find_clips(recording, text, language=language, folder=run.folder, **reading)
        audit = audit_corpus(clips, lexicon=lexicon, speaker=speaker)
        audit.write(run.folder)
        corpus = prepare_corpus(audit, lexicon=lexicon, sample_rate=start.sample_rate)
        voice = train_voice(corpus, base=start, sentences=sentences, run=run, **budget)
        voice.judgement = judge(voice, sentences=sentences, recogniser=recogniser)

        for caution in keep_results(run, voice, voice.judgement, audit, name):
            warn(caution)
    return voice


def _split(corpus: SpeechCorpus, sentences: PathLike | None, base: Base | None) -> Sets:
    """A short corpus is learned whole, if other sentences can judge the voice in place of its clips."""
    corpus = suited_to_base(corpus, base) if base else corpus
    # A model from random weights might only recite the halves that spliced sentences are made of.
    can_judge = written_sentences(corpus.tokenizer, sentences) or (base and spliced_sentences(corpus.texts))
    if not corpus.is_short:
        return split_sets(corpus, test_sentences=_TEST_SENTENCES)
    train, test = (corpus, corpus.subset([])) if can_judge else corpus.split(_TEST_SENTENCES)
    return Sets(train, None, test)


def train_voice(
    corpus: SpeechCorpus | Sets,
    *,
    base: Base | PathLike | None = "auto",
    model: str | type[SpeechModel] = "duration",
    options: Mapping[str, Any] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    processes: int = 1,
    sentences: PathLike | None = None,
    run: Run | None = None,
) -> TrainedVoice:
    """Train a voice on a corpus from `prepare_corpus`, or on the `Sets` of `split_sets`.

    - `base` is the voice to start from, as `load_base` takes or returns it, or None for random weights. `auto` is the
      bundled base, for the model `duration` and a corpus that can use it.
    - `model` and `options` are as for `build_model`, so the model can be your own, as a class or `FILE.py:Class`.
    - `minutes` is the longest that training may take: by default two from a base, and five without. `steps`, `seed`,
      `device` and `processes` are as for `fit`.
    - A few sentences are kept back for `judge`. A short corpus is learned whole if there is a base, or if there are
      written sentences to judge by, bundled or in the file `sentences`.
    - `run` gets the log, the checkpoints, the split, a copy of the model's file and `voice.safetensors`. After a
      stop, the same call carries on.

    >>> train_voice(prepare_corpus(limit=2), steps=1).speak("Hello.").audio.sample_rate
    16000
    """
    kind, clips = find_model(model, run=run), corpus.train if isinstance(corpus, Sets) else corpus
    if base == "auto":
        suits = model == "duration" and clips.tokenizer.mode == "espeak" and clips.settings in (NARROW, WIDE)
        base = "bundled" if suits else None
    start = load_base(base, run=run) if base else None
    sets = corpus if isinstance(corpus, Sets) else _split(corpus, sentences, start)
    network = build_model(kind, sets.train, base=start, seed=seed, **options or {})
    lessons = start.rehearse(sets.train, network) if start else sets.train
    view = TrainingView(network, sets.validation or sets.train, run.file("figures/training.png")) if run else None
    training = fit(
        network,
        SpeechBatches(lessons, network, held_out=sets.validation, seed=seed),
        run=run,
        minutes=(2 if start else 5) if minutes is None else minutes,
        steps=steps,
        seed=seed,
        device=device,
        processes=processes,
        on_progress=view,
    )
    voice = TrainedVoice(start.voice_of(network) if start else Voice(network), sets, training)
    if run:
        sets.write(run.folder)
        voice.save(run.file("voice.safetensors"))
        run.record(steps=training.steps)
    return voice


def keep_results(run: Run, voice: TrainedVoice, judgement: Judgement, audit: Audit, name: str = "") -> list[str]:
    """Write the measures, the samples, `clean.jsonl` and the copy for Piper, and return the cautions to show."""
    trained, kept_back = voice.sets.train, len(voice.sets.test) + len(voice.sets.validation or ())
    write_manifest(run.folder / "clean.jsonl", [clip.record for clip in trained.clips])
    for number, speech in enumerate(judgement.spoken[:_SAMPLES], 1):
        write_audio(run.file(f"audio/sample_{number}.wav"), speech.audio)
    run.record(clips=len(trained), **judgement.metrics())
    cautions = audit.cautions()
    if unused := len(audit.usable()) - len(trained) - kept_back:
        cautions.append(f"{counted(unused, 'more clip')} could not be used. The summary of the corpus says why.")
    if kept_back:
        cautions.append(f"{counted(kept_back, 'clip was', 'clips were')} kept out of training, to judge the voice by.")
    try:
        export_piper(voice, run.folder / "piper", name=name or run.folder.name)
    except MelbookError as error:  # as with an older base; the voice itself is still good
        cautions.append(str(error))
    return cautions
