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

from melbook.audit.duplicates import earlier_twins
from melbook.audit.findings import Audit, Finding
from melbook.audit.measuring import Measured, measure
from melbook.audit.transcripts import FEWEST_CLIPS, transcript_misfits
from melbook.corpus.manifest import as_records
from melbook.corpus.records import Manifest, Record
from melbook.corpus.speech_corpus import prepare_corpus
from melbook.errors import MelbookError, first_few
from melbook.text.captions import clean_caption
from melbook.text.espeak import check_language

_DEVIATIONS = 4.0
_LEAST_SNR_DROP, _LEAST_MISFIT_RISE = 8.0, 0.5
_LONGEST_SECONDS = 60.0


def _usual(values: Sequence[float], least_margin: float) -> tuple[float, float]:
    """The median, and how far from it a value is an outlier. The faults themselves hardly move either."""
    median = float(np.median(values))
    return median, max(least_margin, _DEVIATIONS * 1.4826 * float(np.median(np.abs(np.array(values) - median))))


def _sound_findings(items: Sequence[Measured], is_speech: bool, min_snr: float) -> Iterator[Finding]:
    sounds = {index: item.values for index, item in enumerate(items) if "snr_db" in item.values}
    if not sounds:
        return
    usual_rate = Counter(values["sample_rate"] for values in sounds.values()).most_common(1)[0][0]
    usual_snr, margin = _usual([values["snr_db"] for values in sounds.values()], _LEAST_SNR_DROP)
    for index, values in sounds.items():
        clipped, snr, rate = values["clipped_share"], values["snr_db"], values["sample_rate"]
        if clipped:
            yield Finding(index, "clipped", f"{clipped:.1%} of its samples are at the ceiling", clipped)
        # Rain and engines are steady by nature, so only speech has a floor of its own.
        if snr < max(min(usual_snr - margin, 30), min_snr if is_speech else -np.inf):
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
    for place, twin, likeness in earlier_twins([*test_items, *items]):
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


def _transcript_findings(
    records: Sequence[Record],
    items: Sequence[Measured],
    text_mode: Literal["phonemes", "characters"],
    language: str | None,
    notes: list[str],
) -> tuple[list[Finding], dict[str, int]]:
    usable = [
        replace(record, id=str(index))
        for index, record in enumerate(records)
        if record.texts and not items[index].fault
    ]
    try:
        corpus = prepare_corpus(
            usable,
            text_mode=text_mode,
            language=language,
            max_seconds=_LONGEST_SECONDS,
            pitch=False,
            sample_rate=16_000,
        )
    except MelbookError as error:
        notes.append(f"Transcripts were not checked. {error if usable else ''}")
        return [], {}
    findings = []
    for each in corpus.rejected:
        is_long = items[int(each.name)].values.get("seconds", 0) > _LONGEST_SECONDS
        findings.append(Finding(int(each.name), "too long" if is_long else "transcript", each.reason, np.inf))
    if len(corpus) < FEWEST_CLIPS:
        notes.append(f"Transcripts were not checked against the sound: that needs {FEWEST_CLIPS} clips to learn from.")
        return findings, corpus.symbol_counts()
    misfits = transcript_misfits(corpus)
    usual, margin = _usual(misfits.tolist(), _LEAST_MISFIT_RISE)
    for clip, misfit in zip(corpus.clips, misfits.tolist(), strict=True):
        items[int(clip.record.id)].values["misfit"] = misfit
        if misfit > usual + margin:
            reason = f"its text misfits the sound by {misfit:.1f}, where {usual:.1f} is usual"
            findings.append(Finding(int(clip.record.id), "transcript", reason, misfit))
    return findings, corpus.symbol_counts()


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
) -> Audit:
    """Check a corpus of audio, images or video for faults, such as broken files, noise and wrong transcripts.

    - `source` is anything that `read_manifest` takes, or a list of records. No file is changed.
    - `test` is a held-out set. An item of `source` that repeats one of its items is reported as a leak.
    - `speech` says whether the texts are transcripts. By default they are, if most items are audio with one text.
    - `min_snr` is the lowest acceptable signal-to-noise ratio of speech, in dB.
    - `text_mode` and `language`, an eSpeak code, say how transcripts are read. Without a language they are English.
      The clips from `find_clips` bring their language with them, and are known to be speech.

    >>> from melbook.corpus import Record
    >>> audit_corpus([Record(("absent.wav",), ("Good morning.",))]).counts()
    {'missing': 1}
    """
    if isinstance(source, Manifest) and source.language:
        language, speech = language or source.language, speech is not False
    if language and text_mode == "phonemes":
        check_language(language)
    records, tests = as_records(source), [] if test is None else as_records(test)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        measured = list(
            tqdm(pool.map(measure, [*records, *tests]), "Measuring", len(records) + len(tests), delay=3, mininterval=2)
        )
    items, test_items = measured[: len(records)], measured[len(records) :]
    notes = []
    if sounds := [each.id for each, item in zip(records, items, strict=True) if item.is_only_sound]:
        notes.append(f"{len(sounds)} files are named like videos, but hold only sound: {first_few(sounds, 3)}.")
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
    findings += _repeat_findings(records, items, tests, test_items, is_speech)
    misfits, symbol_counts = _transcript_findings(records, items, text_mode, language, notes) if is_speech else ([], {})
    rows = [
        {"id": each.id, "words": len(" ".join(each.texts[:1]).split())} | item.values
        for each, item in zip(records, items, strict=True)
    ]
    sources = tuple(each for each in (source, test) if isinstance(each, str | os.PathLike))
    in_order = sorted(findings + misfits, key=lambda finding: finding.index)
    earlier = source.notes if isinstance(source, Manifest) else ()
    return Audit(
        tuple(records), tuple(in_order), pd.DataFrame(rows), symbol_counts, tuple(notes), sources, language, earlier
    )
