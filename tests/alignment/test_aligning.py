import csv
import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import parselmouth
import pytest
from hypothesis import given, strategies as st
from parselmouth.praat import call

from helpers import ROOT, cli, tiny_model
from known_timing import espeak_speech, evenly_spread, onset_errors
from melbook import MelbookError, MelbookWarning
from melbook.alignment import align_corpus
from melbook.alignment.timings import textgrid
from melbook.corpus import Record, demo_corpus, read_manifest
from melbook.files.writing import write_text
from melbook.media import Audio, write_audio
from melbook.speech import Voice
from melbook.text import Tokenizer
from melbook.text.words import WordReader


def in_praat(path):
    """The length of a TextGrid, and each tier's labelled intervals, as Praat reads them."""
    grid, tiers = parselmouth.read(str(path)), {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        queries = ("Get start time of interval", "Get end time of interval", "Get label of interval")
        places = range(1, call(grid, "Get number of intervals", tier) + 1)
        intervals = [tuple(call(grid, query, tier, place) for query in queries) for place in places]
        assert [start for start, _, _ in intervals] == [0, *(end for _, end, _ in intervals[:-1])]
        assert intervals[-1][1] == grid.xmax and all(start < end for start, end, _ in intervals)
        tiers[call(grid, "Get tier name", tier)] = [each for each in intervals if each[2]]
    return grid.xmax, tiers


def table(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))


def test_praat_opens_what_the_command_writes_and_the_tables_agree(small_folder):
    assert cli("align", small_folder, "--out", "timed") == 0
    for record in read_manifest(small_folder):
        seconds, tiers = in_praat(f"timed/{record.id}.TextGrid")
        assert seconds == pytest.approx(record.sound().seconds) and list(tiers) == ["words", "phones"]
        assert [word for _, _, word in tiers["words"]] == [word.strip(",.?!;:") for word in record.texts[0].split()]
        for side in (0, 1):
            assert {word[side] for word in tiers["words"]} <= {phone[side] for phone in tiers["phones"]}
        for unit in ("word", "phone"):
            rows = [row for row in table(f"timed/{unit}s.csv") if row["clip"] == record.id]
            assert [(row["start"], row["end"], row[unit]) for row in rows] == tiers[f"{unit}s"]
            assert [row["duration"] for row in rows] == pytest.approx([row["end"] - row["start"] for row in rows])
    before = Path("timed/words.csv").stat().st_mtime_ns
    assert cli("align", small_folder, "--out", "timed") == 2 and Path("timed/words.csv").stat().st_mtime_ns == before


def test_boundaries_are_near_the_synthesisers_own_wherever_a_clip_lies_in_its_file():
    """One long file, in which each clip has a different amount of silence before its speech."""
    pieces, records, truth, now = [], [], [], 0.0
    for number, record in enumerate(read_manifest(demo_corpus())[:8]):
        audio, onsets = espeak_speech(record.texts[0])
        silence = np.zeros(round(0.2 * number * audio.sample_rate), np.float32)
        pieces += [silence, audio.mono()]
        begins, end = now + len(silence) / audio.sample_rate, sum(map(len, pieces)) / audio.sample_rate
        records.append(Record(("long.wav",), record.texts, "ab"[number % 2], now, end, id=str(number)))
        truth.append((begins, onsets))
        now = end
    write_audio("long.wav", Audio(np.concatenate(pieces), audio.sample_rate))

    def median_errors(clips):
        errors = [
            [np.array(each) - begins for each in onset_errors(clip, onsets)]
            for clip, (begins, onsets) in zip(clips, truth, strict=True)
        ]
        words, phones = map(np.concatenate, zip(*errors, strict=True))
        assert len(phones) > 0.95 * sum(len(onsets) for _, onsets in truth)
        return np.median(np.abs(words)), np.median(np.abs(phones))

    alignment = align_corpus(records)
    assert max(median_errors(alignment.clips)) < 0.025 < 0.04 < min(median_errors(map(evenly_spread, alignment.clips)))
    seconds, tiers = in_praat(alignment.save("timed") / "long.TextGrid")
    assert seconds == pytest.approx(now) and list(tiers) == ["a - words", "a - phones", "b - words", "b - phones"]
    assert tiers["b - words"] == [word for clip in alignment.clips[1::2] for word in clip.words]


def test_no_clip_is_lost_to_a_shared_name_an_overlap_or_a_fault(small_folder, capsys):
    record = read_manifest(small_folder)[0]
    for name in ("a/take.wav", "a/take.flac", "b/take.v2.wav"):
        write_audio(f"corpus/{name}", record.sound())
    names = ["a/take.wav", "a/take.flac", "b/take.v2.wav", "b/take.v2.wav", "gone.wav"]
    write_text("corpus/list.txt", "".join(f"{name}|{record.texts[0]}\n" for name in names))
    assert cli("align", "corpus/list.txt", "--out", "timed") == 1 and "gone.wav" in capsys.readouterr().err
    grids = sorted(path.relative_to("timed").as_posix() for path in Path("timed").rglob("*.TextGrid"))
    assert grids == ["a/take.flac.TextGrid", "a/take.wav.TextGrid", "b/take.v2.TextGrid"]
    assert list(in_praat("timed/b/take.v2.TextGrid")[1]) == ["words", "phones", "words 2", "phones 2"]
    assert [each["name"] for each in json.loads(Path("timed/alignment.json").read_text())["left_out"]] == ["gone.wav"]


def test_other_symbols_start_from_nothing_or_from_a_voice_that_reads_them(small_folder):
    records = read_manifest(small_folder)[:1]
    with pytest.warns(MelbookWarning, match="starts from nothing"):
        letters = align_corpus(records, text_mode="characters")
    assert [phone.label for phone in letters.clips[0].phones[:3]] == ["t", "h", "e"]
    assert letters.method["voice"] is None
    voice = ROOT / "tests/stored/voice-1-duration.safetensors"
    assert align_corpus(records, voice=voice).method["text_mode"] == "characters"
    with pytest.raises(MelbookError, match="reads characters"):
        align_corpus(records, voice=voice, text_mode="cmudict")
    Voice(tiny_model("tacotron2", alignment="guided")).save("guided.safetensors")
    with pytest.raises(MelbookError, match="without an aligner"):
        align_corpus(records, voice="guided.safetensors")


LABELS = st.text(st.sampled_from('"!<> =[]\\1é语😀') | st.characters(categories=["L", "N", "P", "S"]), min_size=1)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 10**7), LABELS), min_size=1, max_size=4), LABELS)
def test_any_label_and_time_reaches_praat_unchanged(steps, speaker):
    spans, now = [], 0
    for gap, length, label in steps:
        spans.append(((now + gap) / 1e6, (now + gap + length) / 1e6, label))
        now += gap + length
    write_text("a.TextGrid", textgrid({speaker: spans}, 1.0))
    assert in_praat("a.TextGrid") == (max(1.0, now / 1e6), {speaker: spans})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is in the hall.", {"in": "ɪn", "the": "ðə"}),  # eSpeak reads these two as one word
        ('"Pay $42," he said.', {"Pay": "peɪ", "he": "hiː"}),
        ("Wait—no... go!", {"Wait": "weɪt", "no": "noʊ", "go": "ɡoʊ"}),
        ("Ask [[ ʃəˈvɔːn ]] now.", {"[[ ʃəˈvɔːn ]]": "ʃəvɔːn"}),
    ],
)
def test_each_written_word_gets_its_own_sounds(text, expected):
    read = WordReader(Tokenizer.for_texts([text], "phonemes", language="en-us")).read(text)
    sounds = dict.fromkeys(read.words, "")
    for symbol, owner in zip(read.symbols, read.owners, strict=True):
        if owner is not None:
            sounds[read.words[owner]] += symbol.lstrip("ˈˌ")
    assert {word: sounds[word] for word in expected} == expected


PIECES = ["the", "of", "a", "I", "far", "is", "Dr.", "$5", "-3.5", "1st", "&", "--", "(so)", "can't", "well-known", ","]


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_words_keep_their_order_and_each_has_a_sound(pieces):
    text = " ".join(["Say", *pieces])
    tokenizer = Tokenizer.for_texts([text], "phonemes", language="en-us")
    read = WordReader(tokenizer).read(text)
    owners = [owner for owner in read.owners if owner is not None]
    assert owners == sorted(owners) and set(owners) == set(range(len(read.words)))
    assert [*filter(str.isalnum, "".join(read.words))] == [*filter(str.isalnum, text)]


def test_a_wrong_transcript_is_not_timed(small_folder):
    first, second, third = read_manifest(small_folder)[:3]
    wrong = replace(third, texts=first.texts)
    alignment = align_corpus([first, second, wrong])
    assert [clip.record for clip in alignment.clips] == [first, second] and alignment.rejected[0].name == third.id
    with pytest.raises(MelbookError, match="--no-check"):
        align_corpus([wrong])
    assert len(align_corpus([wrong], check=False).clips) == 1


def test_a_save_that_fails_leaves_room_for_the_next(small_folder, monkeypatch):
    alignment = align_corpus(read_manifest(small_folder)[:1])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("melbook.alignment.timings.write_json", Mock(side_effect=KeyboardInterrupt))
        alignment.save("timed")
    assert (alignment.save("timed") / "alignment.json").exists()
