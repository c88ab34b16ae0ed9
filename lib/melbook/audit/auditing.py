"""Run every check over a corpus."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from melbook.alignment.fitting import SCRATCH_SECONDS, CorpusAligner, usual_range
from melbook.audit.duplicates import earlier_twins, told_apart
from melbook.audit.findings import MUSIC, OTHER_SPEAKER, Audit, Finding
from melbook.audit.measuring import Measured, measure
from melbook.audit.music import have_music
from melbook.corpus.clips import cancelling_note
from melbook.corpus.corrections import Correction, corrected, corrections_of
from melbook.corpus.manifest import as_records
from melbook.corpus.records import Record
from melbook.corpus.speech_corpus import SpeechCorpus, prepare_corpus
from melbook.errors import MelbookError, counted, first_few
from melbook.files.writing import PathLike
from melbook.speech.evaluate.diarisation import FEWEST_CLIPS, FEWEST_SECONDS, Speaker, choose, describe, tell_apart
from melbook.speech.evaluate.speaker_encoder import window_vectors
from melbook.speech.voice import load_voice
from melbook.speech.voice_file import BUNDLED
from melbook.text.captions import clean_caption
from melbook.text.espeak import check_language, languages
from melbook.text.language_check import other_language
from melbook.text.tokenizer import Tokenizer

_LEAST_SNR_DROP = 8.0
_LONGEST_SECONDS = 60.0


def _sound_findings(items: Sequence[Measured], is_speech: bool, min_snr: float) -> Iterator[Finding]:
    sounds = {index: item.values for index, item in enumerate(items) if "snr_db" in item.values}
    if not sounds:
        return
    usual_rate = Counter(values["sample_rate"] for values in sounds.values()).most_common(1)[0][0]
    usual_snr, margin = usual_range([values["snr_db"] for values in sounds.values()], _LEAST_SNR_DROP)
    musical = have_music([values["held_notes"] * is_speech for values in sounds.values()])
    for (index, values), has_music in zip(sounds.items(), musical, strict=True):
        clipped, snr, rate = values["clipped_share"], values["snr_db"], values["sample_rate"]
        if clipped:
            yield Finding(index, "clipped", f"{clipped:.1%} of its samples are at the ceiling", clipped)
        if has_music:
            yield Finding(index, MUSIC, "there seems to be music behind the speech", values["held_notes"])
        # Rain and engines are steady by nature, so only speech has a floor of its own.
        elif snr < max(min(usual_snr - margin, 30), min_snr if is_speech else -np.inf):
            yield Finding(index, "noisy", f"{snr:.0f} dB over its noise, where {usual_snr:.0f} is usual", -snr)
        if rate != usual_rate:
            yield Finding(index, "rate", f"{rate} Hz, where most are {usual_rate} Hz", -rate)


def _repeat_findings(
    records: Sequence[Record],
    items: Sequence[Measured],
    tests: Sequence[Record],
    test_items: Sequence[Measured],
    is_speech: bool,
) -> Iterator[Finding]:
    everything, leaked = [*tests, *records], set()
    for place, twin, likeness in told_apart(earlier_twins([*test_items, *items]), everything):
        index, own, other = place - len(tests), everything[place], everything[twin]
        is_another_caption = own.paths == other.paths and (
            (own.start, own.end) != (other.start, other.end) or (not is_speech and own.texts != other.texts)
        )
        if index >= 0 and twin < len(tests):
            leaked.add(index)
            yield Finding(index, "leak", f"the same as the test item {other.id}", likeness)
        elif index >= 0 and not is_another_caption:
            yield Finding(index, "duplicate", f"the same as {other.id}", likeness)
    test_texts = {clean_caption(text): record.id for record in tests if is_speech for text in record.texts}
    for index, record in enumerate(records):
        if index not in leaked and (
            twins := [test_texts[key] for key in map(clean_caption, record.texts) if key in test_texts]
        ):
            yield Finding(index, "leak", f"the same sentence as the test item {twins[0]}")


def _prepared(
    records: Sequence[Record], items: Sequence[Measured], notes: list[str], pitch: bool, **reading: Any
) -> SpeechCorpus | None:
    """The readable clips, each named by its index. Their features are cached, and training finds them there."""
    readable = [
        replace(each, id=str(index)) for index, each in enumerate(records) if each.texts and not items[index].fault
    ]
    tokenizer = Tokenizer.for_texts([text for each in readable for text in each.texts], **reading)
    try:
        return prepare_corpus(readable, tokenizer=tokenizer, pitch=pitch, max_seconds=_LONGEST_SECONDS)
    except MelbookError as error:
        notes.append(f"Transcripts were not checked. {error if readable else ''}")
        return None


def _transcript_findings(corpus: SpeechCorpus, items: Sequence[Measured], notes: list[str]) -> Iterator[Finding]:
    for each in corpus.rejected:
        is_long = items[int(each.name)].values.get("seconds", 0) > _LONGEST_SECONDS
        yield Finding(int(each.name), "too long" if is_long else "transcript", each.reason, np.inf)
    base = load_voice(BUNDLED).model if corpus.tokenizer.mode == "espeak" else None  # it knows only eSpeak's sounds
    if base is None and corpus.seconds < SCRATCH_SECONDS:
        notes.append("Transcripts were not checked: without eSpeak's sounds, that takes three minutes of speech.")
        return
    misfits, wrong = CorpusAligner(corpus, base, corpus.tokenizer, [x.tokens.ids for x in corpus.clips]).check_texts()
    for place, (clip, misfit) in enumerate(zip(corpus.clips, misfits.tolist(), strict=True)):
        items[int(clip.record.id)].values["misfit"] = misfit
        if place in wrong:
            yield Finding(int(clip.record.id), "transcript", wrong[place], misfit)


def _refusal(corpus: SpeechCorpus, findings: Sequence[Finding]) -> str | None:
    """Why no voice should be made from the corpus at all."""
    language, total = corpus.tokenizer.language, len(corpus) + len(corpus.rejected)
    # A language that eSpeak lacks is rightly read as a related one.
    if corpus.tokenizer.mode == "espeak" and (found := other_language(corpus.texts, language)) in languages():
        name, code = languages()[found].partition(" (")[0], "en-us" if found == "en" else found
        return f"language is {language}, but the texts are in {name}. Set language to {code}."
    if 2 * (wrong := sum(finding.kind == "transcript" for finding in findings)) > total:
        return (
            f"The recordings do not say these texts: {wrong} of {total} do not match. Check that each text belongs "
            "to its file and that the language is right, and listen for loud noise. Any that you keep in the review "
            "count as right."
        )
    return None


def _speakers(corpus: SpeechCorpus | None, wanted: int | None) -> tuple[list[Speaker], set[int]]:
    """Who speaks, unless the corpus is tiny, or itself names several speakers."""
    if corpus and len(corpus.speakers) > 1 and wanted is not None:
        raise MelbookError(
            f"speaker is {wanted}, but the corpus names its speakers ({first_few(corpus.speakers)}), so all are used. "
            "Leave speaker out. For a voice of one of them, list only their clips."
        )
    if corpus is None or len(corpus.speakers) > 1 or len(corpus) < FEWEST_CLIPS or corpus.seconds < FEWEST_SECONDS:
        return [], set()
    sounds = tqdm(map(corpus.audio, range(len(corpus))), "Telling speakers apart", len(corpus), delay=3, mininterval=2)
    return tell_apart(dict(zip((int(clip.record.id) for clip in corpus.clips), window_vectors(sounds), strict=True)))


def _speaker_findings(speakers: Sequence[Speaker], shared: set[int], chosen: int) -> Iterator[Finding]:
    for number, speaker in enumerate(speakers, 1):
        for index in speaker.clips:
            if number != chosen:
                yield Finding(index, OTHER_SPEAKER, f"it sounds like speaker {number}")
            elif index in shared:
                yield Finding(index, OTHER_SPEAKER, "someone else seems to speak in a part of it", 1)


def _not_overruled(
    findings: Sequence[Finding], decisions: Sequence[Correction | None], items: Sequence[Measured], chosen: int | None
) -> list[Finding]:
    """A person's ears overrule a measure, but cannot make a clip usable that failed to be read or prepared."""

    def stands(finding: Finding) -> bool:
        if not (kept := decisions[finding.index]) or items[finding.index].fault or finding.severity == np.inf:
            return True
        # To mend the text of a clip is not to say whose voice it should go into.
        return finding.kind in ("leak", MUSIC) or (finding.kind == OTHER_SPEAKER and kept.speaker != chosen)

    return list(filter(stands, findings))


def _holds_speech(records: Sequence[Record]) -> bool:
    spoken = (
        each.media_type == "audio" and len(each.texts) == 1 and "youtube_id" not in each.extras for each in records
    )
    return 2 * sum(spoken) > len(records)


def audit_corpus(
    source: Any,
    *,
    test: Any = None,
    speech: bool | None = None,
    text_mode: Literal["phonemes", "characters"] = "phonemes",
    min_snr: float = 15.0,
    language: str | None = None,
    lexicon: PathLike | None = None,
    speaker: int | None = None,
) -> Audit:
    """Check a corpus of audio, images or video for faults, such as broken files, noise and wrong transcripts.

    - `source` is anything that `read_manifest` takes, or a list of records. No file is changed.
    - `test` is a held-out set. An item of `source` that repeats one of its items is reported as a leak.
    - `speech` says whether the texts are transcripts. By default they are, if most items are audio with one text.
    - `min_snr` is the lowest acceptable signal-to-noise ratio of speech, in dB.
    - `text_mode`, `language` and `lexicon` say how transcripts are read, as in `prepare_corpus`. The clips from
      `find_clips` bring their language with them, and are known to be speech.
    - `speaker` chooses among several people, where the corpus does not name them. 1 speaks most, and is the default if
      they have three fifths of the speech. The others' clips are findings.

    What was decided in a review (`show_review`) is applied, and a clip that was kept there has no fault.

    >>> from melbook.corpus import Record
    >>> audit_corpus([Record(("absent.wav",), ("Good morning.",))]).counts()
    {'missing': 1}
    """
    if language and text_mode == "phonemes":
        check_language(language)
    manifest, tests = corrected(as_records(source)), [] if test is None else list(as_records(test))
    records, is_for_a_voice = list(manifest), manifest.language is not None
    language, speech = language or manifest.language, speech is not False if is_for_a_voice else speech
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        measured = list(
            tqdm(pool.map(measure, [*records, *tests]), "Measuring", len(records) + len(tests), delay=3, mininterval=2)
        )
    items, test_items = measured[: len(records)], measured[len(records) :]
    notes = cancelling_note(each.paths[0] for each, item in zip(records, items, strict=True) if item.cancels)
    if sounds := [each.id for each, item in zip(records, items, strict=True) if item.is_only_sound]:
        notes.append(f"{counted(len(sounds), 'file')} named like video, but with only sound: {first_few(sounds, 3)}.")
        records = [
            replace(each, media_type="audio") if item.is_only_sound else each
            for each, item in zip(records, items, strict=True)
        ]
    is_speech = _holds_speech(records) if speech is None else speech
    if speech is None:
        taken = "transcripts" if is_speech else "captions"
        notes.append(f"The texts were taken for {taken}. If they are not, set speech to {not is_speech}.")
    if unread := [f"{each.id} ({item.fault[0]})" for each, item in zip(tests, test_items, strict=True) if item.fault]:
        notes.append(f"{len(unread)} of {len(tests)} test items could not be compared for leaks: {first_few(unread)}.")
    findings = [Finding(index, *item.fault) for index, item in enumerate(items) if item.fault]
    if any(record.texts for record in records):
        textless = [index for index, each in enumerate(records) if not each.texts]
        findings += [Finding(index, "no text", "it has no transcript or caption") for index in textless]
    findings += _sound_findings(items, is_speech, min_snr)
    if count := sum(each.kind == MUSIC for each in findings):
        notes.append(
            f"There seems to be music behind the speech in {counted(count, 'clip')}. None is left out for it, "
            "but a recording without music would give a cleaner voice."
        )
    findings += _repeat_findings(records, items, tests, test_items, is_speech)
    reading = {"mode": text_mode, "language": language, "lexicon": lexicon}
    corpus = _prepared(records, items, notes, is_for_a_voice, **reading) if is_speech else None
    findings += _transcript_findings(corpus, items, notes) if corpus else ()
    speakers, shared = _speakers(corpus, speaker)
    chosen, who = choose(speakers, speaker), describe(speakers, [record.id for record in records])
    if chosen and len(speakers) > 1:
        findings += _speaker_findings(speakers, shared, chosen)
        notes.append(f"{who} Only speaker {chosen} is used. To use another, set speaker to their number.")
    undecided = f"{who} Listen to each, here or in the folder speakers/, and set speaker to the number that you want."
    findings = _not_overruled(findings, corrections_of(records), items, chosen)
    rows = [
        {"id": each.id, "words": len(" ".join(each.texts[:1]).split())} | item.values
        for each, item in zip(records, items, strict=True)
    ]
    return Audit(
        records=tuple(records),
        findings=tuple(sorted(findings, key=lambda finding: finding.index)),
        measures=pd.DataFrame(rows),
        symbol_counts=corpus.symbol_counts() if corpus else {},
        notes=tuple(notes),
        sources=tuple(each for each in (source, test) if isinstance(each, str | os.PathLike)),
        language=language,
        manifest=manifest,
        refusal=(corpus and _refusal(corpus, findings)) or (None if chosen else undecided),
        speakers=tuple(speakers),
        speaker=chosen if len(speakers) > 1 else None,
    )
