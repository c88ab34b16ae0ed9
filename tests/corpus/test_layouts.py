"""Other tools' folders and lists. No media is opened, so the recordings are empty files."""

import random
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from helpers import SHARED
from melbook import MelbookError
from melbook.corpus import prepare_corpus, read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
TEXTS = ["Well, café au lait.", 'She said "no" twice.', "It rained all through the night."]


def make(files, encoding="utf-8"):
    for name, text in files.items():
        Path("c", name).parent.mkdir(parents=True, exist_ok=True)
        Path("c", name).write_text(text, encoding)
    return Path("c")


def each(name, text=""):
    """A file for each of the texts. The patterns take its number, the text, its length, and the text escaped."""
    values = [(index, said, len(said), said.replace('"', '\\"')) for index, said in enumerate(TEXTS)]
    files = {}
    for value in values:
        files[name.format(*value)] = files.get(name.format(*value), "") + text.format(*value)
    return files


def said(records):
    return {Path(record.paths[0]).relative_to(Path("c").absolute()).as_posix(): record.texts for record in records}


COQUI = "audio_file|text|speaker_name\n" + each("rows", "wavs/{0}.wav|{1}|me\n")["rows"]
# For each: the layout's name, its recordings, its other files and its speaker.
FOLDERS = [
    ("folder", "en-US/general/{0}.webm", each("en-US/general/{0}.txt", "{1}"), None),
    ("folder", "audio/Take {0}.wav", each("transcript/take {0}.TXT", "{1}\n"), None),
    ("folder", "{0}.wav", each("txt/{0}.wav.txt", "{1}") | each("lab/{0}.lab", "sil"), None),
    ("vctk", "wav48/p9/p9_00{0}.wav", each("txt/p9/p9_00{0}.txt", "{1}") | {"speaker-info.txt": "9 F"}, "p9"),
    ("librispeech", "11/2/11-2-{0}.flac", each("11/2/11-2.trans.txt", "11-2-{0} {1}\n") | {"BOOKS.TXT": "2"}, "11"),
    ("arctic", "me/wav/a{0}.wav", each("me/etc/txt.done.data", '( a{0} "{3}" )\n') | each("me/lab/a{0}.lab"), "me"),
    ("coqui", "wavs/{0}.wav", {"metadata_train.csv": COQUI}, "me"),
    ("mimic", "0a1b/f{0}.wav", each("0a1b/0a1b-metadata.txt", "f{0}.wav|{1}|{2}\n"), None),
    ("sovits", "wavs/{0}.wav", each("voice.list", "wavs/{0}.wav|me|EN|{1}\n"), "me"),
    ("ljspeech", "LJ/wavs/LJ{0}.wav", each("LJ/metadata.csv", "LJ{0}|{1}|{1}\n"), None),
]


@pytest.mark.parametrize(("layout", "recordings", "others", "speaker"), FOLDERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_each_tools_folder_is_recognised_or_can_be_named(layout, recordings, others, speaker, encoding):
    make(each(recordings)), make(others, encoding)
    manifest = read_manifest("c")
    assert said(manifest) == {recordings.format(index): (text,) for index, text in enumerate(TEXTS)}
    assert (manifest.layout, manifest.notes, {record.speaker for record in manifest}) == (layout, (), {speaker})
    assert read_manifest("c", layout=layout.upper()) == manifest


@pytest.mark.parametrize(("_", "recordings", "others", "speaker"), FOLDERS)
def test_an_encoding_gets_one_note_and_can_be_named_in_every_layout(_, recordings, others, speaker):
    make(each(recordings) | {name: text.replace("café", "łóżko") for name, text in others.items()}, "cp1250")
    (note,) = read_manifest("c").notes
    named = read_manifest("c", encoding="cp1250")
    assert "³ó¿ko" in note and (named[0].texts, named.notes) == (("Well, łóżko au lait.",), ())


@pytest.mark.parametrize(
    ("sound", "text"), [("wav/{}/", "txt/{}/"), ("{}/wav/", "{}/txt/"), ("wav_{}/", "txt_{}/"), ("{}/", "{}/")]
)
def test_a_recording_never_takes_another_speakers_text(sound, text):
    ann, bob = sound.format("ann"), sound.format("bob")
    make({f"{ann}0.wav": "", f"{bob}0.wav": "", f"{bob}1.wav": ""})
    make(
        {text.format(who) + f"{number}.txt": f"{who} {number}" for who, number in (("ann", 0), ("ann", 1), ("bob", 0))}
    )
    assert said(read_manifest("c")) == {
        f"{ann}0.wav": ("ann 0",),
        f"{bob}0.wav": ("bob 0",),
        f"{bob}1.wav": (),
        f"{text.format('ann')}1.wav": (),  # stands for the recording that is missing
    }


@pytest.mark.parametrize("other", ["txt/ann", "txt/bob_old", "ann"])
def test_a_missing_text_is_not_taken_from_a_speaker_who_has_no_recordings(other):
    make({"wav/bob/0.wav": "", "wav/bob/1.wav": "", "txt/bob/0.txt": "Mine.", f"{other}/1.txt": "Not mine."})
    texts = said(read_manifest("c"))
    assert (texts["wav/bob/0.wav"], texts["wav/bob/1.wav"]) == (("Mine.",), ())


def test_numbered_speakers_and_sessions_are_not_mixed_up():
    places = ["1/1", "1/2", "2/1", "2/2"]
    make({f"wav/{place}/0.wav": "" for place in places} | {f"txt/{place}/0.txt": place for place in places})
    assert said(read_manifest("c")) == {f"wav/{place}/0.wav": (place,) for place in places}


@pytest.mark.parametrize(("part", "speakers"), [("wav48/p9", ["p9"]), ("wav48", ["p8", "p9"])])
def test_a_part_of_vctk_finds_its_texts(part, speakers):
    for who in ("p8", "p9"):
        make(each(f"wav48/{who}/{who}_00{{0}}_mic1.flac") | each(f"txt/{who}/{who}_00{{0}}.txt", "{1}"))
    manifest = read_manifest(Path("c", part))
    assert [(record.speaker, *record.texts) for record in manifest] == [(a, b) for a in speakers for b in TEXTS]
    assert manifest.layout == "vctk" and all(Path(record.paths[0]).is_file() for record in manifest)


@pytest.mark.parametrize("prompts", ["etc/txt.done.data", "txt.done.data"])
def test_festvox_prompts_stand_for_their_own_voice_only(prompts):
    for who in ("ann", "bob"):
        make({f"{who}/wav/a.wav": "", f"{who}/{prompts}": f'( a "I am {who}." )'})
    assert [(record.speaker, *record.texts) for record in read_manifest(f"c/ann/{prompts}")] == [("ann", "I am ann.")]


def test_each_encoding_that_was_assumed_in_a_folder_has_its_note():
    long = "Сегодня хорошая погода, и мы идём гулять в парк. Закрой, пожалуйста, дверь и не забудь взять с собой ключи."
    notes = read_manifest(make({"0.wav": "", "0.txt": long, "1.wav": "", "1.txt": "Да."}, "cp1251")).notes
    assert len(notes) == 2 and long in notes[0] and "Äà." in notes[1]


def test_a_path_template_can_use_the_ids_of_a_list_with_no_header():
    path = make({"a.txt": "a1|Hi.\na2|Bye.\n"}) / "a.txt"
    assert said(read_manifest(path, path_template="x/{id}.flac")) == {"x/a1.flac": ("Hi.",), "x/a2.flac": ("Bye.",)}


def test_two_texts_for_a_recording_are_refused_and_two_recordings_of_a_text_are_noted():
    make({"ann/0.wav": "", "bob/0.wav": "", "prompts/0.txt": "Hi."})
    manifest = read_manifest("c")
    assert said(manifest) == {"ann/0.wav": ("Hi.",), "bob/0.wav": ("Hi.",)} and "share a text" in manifest.notes[0]
    with pytest.raises(MelbookError, match=r"ann/0\.wav could be in german/0\.txt or in prompts/0\.txt"):
        read_manifest(make({"german/0.txt": "Hallo."}))


@pytest.mark.parametrize(
    ("sound", "others"),
    [
        ("wav/p9/p9_{0}_mic{1}.flac", each("txt/p9/p9_{0}.txt", "{1}")),
        ("mic{1}/{0}.wav", each("text/{0}.txt", "{1}")),
        ("{0}-mic{1}.wav", each("{0}-mic1.txt", "{1}") | each("{0}-mic2.txt", "{1}")),
    ],
)
def test_two_microphones_copies_count_once(sound, others):
    takes = [(0, 1), (0, 2), (1, 2), (2, 1), (2, 2)]
    manifest = read_manifest(make({sound.format(*take): "" for take in takes} | others))
    kept = {sound.format(take, mic): (TEXTS[take],) for take, mic in [(0, 1), (1, 2), (2, 1)]}
    assert {path: texts for path, texts in said(manifest).items() if texts} == kept
    assert len(manifest.notes) == 1 and "2 files in which another microphone" in manifest.notes[0]


def test_a_run_of_version_1_keeps_the_clips_that_it_had():
    make(each("{0}_mic1.wav") | each("{0}_mic2.wav") | each("{0}_mic1.txt", "{1}") | each("{0}_mic2.txt", "{1}"))
    make({"more/9.wav": "", "texts/9.txt": "Hi."})
    assert [record.id for record in read_manifest("c", revision=1) if record.texts] == [
        f"{take}_mic{mic}.wav" for take in range(3) for mic in (1, 2)
    ]


@pytest.mark.parametrize("texts", ["{0}.txt", "text/{0}.txt"])
def test_the_recordings_own_texts_come_before_a_tools_list(texts):
    make(each("{0}.wav") | each(texts, "{1}") | {"old.list": "0.wav|me|EN|Something else.\n"})
    assert [record.texts[0] for record in read_manifest("c")] == TEXTS


def test_each_of_several_sources_has_its_own_layout():
    make({"a.csv": "path,text\na.wav,Hi.", "b.txt": "b.wav|Bye."})
    assert read_manifest(["c/a.csv", "c/b.txt"]).layout == "table, path|text"


def test_a_list_of_an_unknown_name_is_pointed_out():
    assert "among script.csv, give that file" in read_manifest(make({"0.wav": "", "script.csv": "0|Hi."})).notes[0]


@given(st.integers(0, 10_000), st.sampled_from(["{0}|{1}|{2}", "{0}|{2}|{1}"]), st.integers(12, 30))
def test_lengths_are_never_speakers_and_numbered_speakers_never_lengths(seed, pattern, count):
    chance = random.Random(seed)
    texts = ["So " * chance.randint(1, 30) + f"it goes {index}." for index in range(count)]
    seconds = [0.3 + len(text) * chance.uniform(0.06, 0.08) for text in texts]
    speakers = [str(chance.choice([7, 19, 1034, 8051])) for _ in texts]

    def read(cells):
        rows = (pattern.format(f"c{at}.wav", *pair) for at, pair in enumerate(zip(texts, cells, strict=True)))
        records = read_manifest(make({"a.txt": "\n".join(rows)}) / "a.txt")
        assert [record.texts[0] for record in records] == texts
        return [record.speaker for record in records]

    assert read(speakers) == speakers
    for unit in (len, lambda text: len(text.split())):
        assert read(map(unit, texts)) == [None] * count
    for spelling in ("{:.2f}".format, "{:.2E}".format, lambda time: round(time * 1000), lambda time: round(time * 80)):
        assert read(map(spelling, seconds)) == [None] * count


@pytest.mark.parametrize(
    ("numbers", "taken", "other"),
    [((2, 3, 6), "length", "speaker"), ((3, 8, 17), "length", "speaker"), ((85, 240, 470), "length", "speaker")]
    + [(numbers, "speaker", "length") for numbers in ((1, 1, 2), (225, 226, 227), (19, 19, 8051), (6, 3, 2))],
)
def test_a_few_whole_numbers_are_told_apart_with_a_note_whose_remedy_works(numbers, taken, other):
    texts = ["Come here now.", "It rained all through the long, cold night.", "So " * 14 + "it went on, and on."]
    rows = (f"{name}.wav|{text}|{number}" for name, text, number in zip("abc", texts, numbers, strict=True))
    path = make({"a.txt": "\n".join(rows)}) / "a.txt"
    speakers = {"length": [None] * 3, "speaker": list(map(str, numbers))}
    found, named = read_manifest(path), read_manifest(path, layout=f"path|text|{other}")
    assert [each.speaker for each in found] == speakers[taken] and [each.speaker for each in named] == speakers[other]
    assert found.notes[0].endswith(f"set layout to path|text|{other}.") and not named.notes


@pytest.mark.parametrize("seconds", [(2, 3, 4), (0, 1, 2, 3, 4, 5)])
def test_whole_seconds_in_a_long_list_are_not_speakers(seconds):
    rows = (f"a.wav|Oh{' and so it goes' * length}.|{length}" for length in seconds * 10)
    assert read_manifest(make({"a.txt": "\n".join(rows)}) / "a.txt").layout == "path|text|length"


def test_numbers_that_are_read_aloud_are_not_lengths():
    rows = (f"c{at}.wav|{1980 + at}|{'Ann' if at % 2 else 'Bob'}" for at in range(8))
    first = read_manifest(make({"a.txt": "\n".join(rows)}) / "a.txt")[0]
    assert (first.texts, first.speaker) == (("1980",), "Bob")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a.wav,Yes, I think so.\nb.wav,Well, it was a fine day.\n", 1),
        ("a.wav,Yes, it is so.\nb.wav,Yes, it was a fine day.\n", 1),
        ("a.wav; Well; it is so.\nb.wav; Now; it was a fine day.\n", 1),
        ("a.wav,Come over here now please, Anna\nb.wav,It was a very fine day, he said\n", 1),
        ("path,text\na.wav,Hello there\nb.wav,Well, yes: 1,000\n", 3),
    ],
)
def test_half_a_sentence_is_never_a_speaker_and_the_remedy_works(text, line):
    path = make({"a.csv": text}) / "a.csv"
    with pytest.raises(MelbookError, match=f"line {line}: .* set columns to path,text"):
        read_manifest(path)
    whole = [row[len("a.wav,") :].strip() for row in text.splitlines() if ".wav" in row]
    assert [(record.texts[0], record.speaker) for record in read_manifest(path, columns="path,text")] == [
        (each, None) for each in whole
    ]


def test_a_header_does_not_make_half_a_sentence_a_speaker_but_real_ones_stay():
    rows = "path,text,speaker\na.wav,Hello there,Anna\nb.wav,Fine day, Anna\n"
    assert [record.speaker for record in read_manifest(make({"a.csv": rows}) / "a.csv")] == ["Anna", "Anna"]
    with pytest.raises(MelbookError, match="line 4: 'yes' would be the speaker"):
        read_manifest(make({"a.csv": rows + "c.wav,Well, yes\n"}) / "a.csv")


@pytest.mark.parametrize("options", [{"layout": "path|speaker|text"}, {"columns": "path, speaker, text"}])
@pytest.mark.parametrize("header", ["", "File|Text|Notes\n"])
def test_the_user_settles_what_the_rows_do_not(options, header):
    make({"metadata.csv": f"{header}a.wav|ann|cat\nb.wav|bo|dog\n"})
    records = read_manifest("c", **options)
    assert [(record.speaker, record.texts) for record in records] == [("ann", ("cat",)), ("bo", ("dog",))]


@pytest.mark.parametrize(
    ("layout", "message"),
    [("vtck", "Did you mean 'vctk'"), ("vctk", "no file like txt/p225"), ("coqui", "is laid out as folder")],
)
def test_a_layout_that_does_not_fit_is_refused(layout, message):
    with pytest.raises(MelbookError, match=message):
        read_manifest(make({"a.wav": "", "a.txt": "Hi."}), layout=layout)


def test_the_summary_shows_how_a_row_was_understood(small_folder):
    path = make({"a.txt": f"{small_folder}/wavs/demo_0001.opus|Zoë|The kettle|4\n"}, "mac_roman") / "a.txt"
    summary = prepare_corpus(path, columns="path,speaker,text,take", encoding="mac_roman").summary()
    assert 'path|speaker|text|take. Row 1 of 1: file "demo_0001.opus", speaker "Zoë", text "The' in summary


@pytest.mark.shared
@pytest.mark.parametrize(
    "name", ["piper_studio", "mimic", "two_folders", "vctk", "librispeech", "arctic", "coqui", "sovits"]
)
def test_folders_that_other_people_laid_out(name):
    records = read_manifest(SHARED / "faults/corpora" / name)
    assert len(records) == 6 and all(record.texts and Path(record.paths[0]).is_file() for record in records)
    assert len({record.speaker for record in records}) == (2 if name == "vctk" else 1)


def test_a_clip_in_two_formats_counts_once():
    make({"a.mp3": "", "a.wav": "", "a.txt": "Hi.", "b.wav": "", "b.wav.txt": "One.", "b.mp3": "", "b.mp3.txt": "Two."})
    assert [record.id for record in read_manifest("c")] == ["a.wav", "b.mp3", "b.wav"]
    assert len(read_manifest("c", revision=2)) == 4


def test_a_folder_of_folders_with_their_own_lists_is_one_corpus():
    for book, text in (("one", "Hi."), ("two", "Bye.")):
        make({f"by_book/ann/{book}/metadata.csv": f"0|{text}|{text}", f"by_book/ann/{book}/wavs/0.wav": ""})
    found = [(Path(record.paths[0]).parts[-3], *record.texts) for record in read_manifest("c")]
    assert found == [("one", "Hi."), ("two", "Bye.")]


def test_a_run_folder_among_the_recordings_is_passed_over():
    make({"a.wav": "", "a.txt": "Hi.", "runs/x/run.json": "{}", "runs/x/audio/b.wav": "", "runs/x/left_out.txt": "No"})
    assert [record.id for record in read_manifest("c")] == ["a.wav"] and len(read_manifest("c/runs/x/audio")) == 1
