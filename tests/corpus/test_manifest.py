import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from helpers import SHARED
from melbook import MelbookError, MelbookWarning
from melbook.corpus import ManifestSource, prepare_corpus, read_manifest, write_manifest

pytestmark = pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
TEXTS = ["Café, he said.", '"Stop there', "It cost 3.5 kg of gold."]
EXPECTED = [(f"c{index}.wav", (text,)) for index, text in enumerate(TEXTS)]


def read(text, name="list.txt", encoding="utf-8", **options):
    Path(name).write_bytes(text.encode(encoding))
    return read_manifest(name, **options)


def brief(records):
    return [(Path(record.paths[0]).name, record.texts) for record in records]


def lines(pattern, head=""):
    return head + "".join(pattern.format(index, text, json.dumps(text)) + "\n" for index, text in enumerate(TEXTS))


LAYOUTS = {
    "ljspeech": (lines("c{0}|{1}"), None),
    "ljspeech, normalised": (lines("c{0}|{1} 1|{1}"), None),
    "path|text": (lines("a/c{0}.wav|{1}"), None),
    "path|text|speaker": (lines("a/c{0}.wav|{1}|Mary Ann"), "Mary Ann"),
    "path|speaker|text": (lines("a\\c{0}.wav|007|{1}"), "007"),
    "text|path": (lines("{1}|c{0}.wav"), None),
    "semicolons": (lines("c{0};{1}"), None),
    "tabs": (lines("c{0}.wav\t{1}"), None),
    "common voice": (lines("abc\tc{0}.wav\t{1}\t2", "client_id\tpath\tsentence\tup_votes\n"), "abc"),
    "header": (lines("{1};c{0}.wav;x", "Transcript;File Name;SPEAKER\n"), "x"),
    "header with pipes": (lines("c{0}|{1}", "id|text\n"), None),
    "nemo": (lines('{{"audio_filepath": "c{0}.wav", "text": {2}, "duration": 1.5}}'), None),
}
SAVINGS = {
    "plain": (lambda text: text, "utf-8"),
    "bom and crlf": (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
    "utf-16": (lambda text: text, "utf-16"),
    "windows": (lambda text: text, "cp1252"),
    "blank lines": (lambda text: "\n" + text.replace("\n", "\n \n"), "utf-8"),
    "spaces": (lambda text: text.replace("|", " | ").replace(";", " ; ").replace("\t", " \t "), "utf-8"),
    "trailing commas": (
        lambda text: text if "\t" in text else text.replace("\n", ";;\n" if ";" in text else ",,\n"),
        "utf-8",
    ),
    "pasted": (lambda text: f"```csv\n{text}```\n".replace("he said", "he\xa0said"), "utf-8"),
    "title": (lambda text: text if text[0] == "{" else f"My recordings, May\n\n{text}", "utf-8"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saving", SAVINGS)
def test_each_layout_however_it_was_saved(layout, saving):
    (text, speaker), (change, encoding) = LAYOUTS[layout], SAVINGS[saving]
    records = read(change(text), encoding=encoding)
    assert brief(records) == EXPECTED and {(record.speaker, record.start, record.end) for record in records} == {
        (speaker, None, None)
    }


@given(
    st.lists(st.text('ab é,;"\n', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(texts, delimiter, quoting):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
            [("path", "text", "n"), *((f"{i}.wav", text, i) for i, text in enumerate(texts))]
        )
    assert [(record.texts[0], record.extras) for record in read_manifest("a.csv")] == [
        (text, {"n": str(i)}) for i, text in enumerate(texts)
    ]


def test_an_unclosed_quote_swallows_nothing_and_ljspeech_keeps_its_quotes():
    assert [record.texts[0] for record in read('path,text\na.wav,"Stop\nb.wav,go on"\n')] == ['"Stop', 'go on"']
    assert [record.texts[0] for record in read('a|"Stop\nb|go on"\nc|"Yes."\nd|and so,\n')] == [
        '"Stop',
        'go on"',
        '"Yes."',
        "and so,",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav|one\nb.wav|two\nc.wav|this|that\n", "line 3: 3 cells"),
        ("a.wav|one\nb.wav|two\nwrapped on to here\n", "line 3: there is no"),
        ("a.wav|cat|ann\nb.wav|dog|bo\n", "line 1: cannot tell which column"),
        ("path,text\na.wav,one, two\n", "line 2: 3 cells"),
        ("Hello there.|a1\nGood day.|a2\n", "line 1: cannot tell"),
        ("Hello there.|Hello there.|a1\nGood day.|Good day.|a2\nYes.|Yes.|a3\n", "line 1: cannot tell"),
        ("Hello there.|a.wav|ann\nGood day.|b.wav|ann\n", "line 1: cannot tell"),
        ("ann|a.wav|Hello there.\nann|b.wav|Good day.\n", "line 1: cannot tell"),
        ("path,text,text\n", "line 1: there is more than one"),
        ("path,start,end\na.wav,2,1\n", "line 2: the end"),
        ("path,start\na.wav,soon\n", "line 2: start is 'soon'"),
        ('{"audio": "a.wav"}\n\n{"audio": \n', "line 3: not valid JSON"),
        ('[{"audio": "a.wav"}, 3]', "item 2: expected an object"),
        ("youtube_id,caption\nx,Rain\n", "line 2: .*path_template"),
        ("\n\n", "empty"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_line(text, message):
    with pytest.raises(MelbookError, match=rf"list\.txt.*{message}"):
        read(text)


def test_caption_sets():
    record = read('[{"video": ["a.mp4", "b.mp4"], "caption": ["One", "Two"], "tag": 1}]')[0]
    assert (len(record.paths), record.texts, record.media_type, record.extras) == (
        2,
        ("One", "Two"),
        "video",
        {"tag": 1},
    )
    coco = {
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}],
        "annotations": [{"image_id": 7, "caption": c} for c in "xy"],
    }
    assert brief(read(json.dumps(coco))) == [("a.jpg", ("x", "y")), ("b.jpg", ())]
    karpathy = {
        "images": [{"filepath": "val", "filename": "a.jpg", "split": "test", "sentences": [{"raw": "x"}, {"raw": "y"}]}]
    }
    record = read(json.dumps(karpathy, indent=1))[0]
    assert (record.paths, record.texts, record.extras) == (
        (str(Path("val/a.jpg").absolute()),),
        ("x", "y"),
        {"split": "test"},
    )
    assert brief(read("file_name,caption_1,caption_2,caption_3,caption_4,caption_5\nRain 01.wav,a,b,c,d,e\n")) == [
        ("Rain 01.wav", tuple("abcde"))
    ]
    clips = read(
        "audiocap_id,youtube_id,start_time,caption\n1,-Xy,30,Rain\n", path_template="Y{youtube_id}_{start_time}.wav"
    )
    assert brief(clips) == [("Y-Xy_30.wav", ("Rain",))] and clips[0].start is None


def test_a_kaldi_folder_with_a_piped_command():
    Path("wav.scp").write_text("r1 /x/a b.wav\nr2 touch ran |\n")
    Path("segments").write_text("u1 r1 0.5 2\nu2 r2 0 -1\n")
    Path("text").write_text("u1 HELLO  THERE\nu2\tBYE\n")
    Path("utt2spk").write_text("u1 ann\nu2 bo\n")
    with pytest.warns(MelbookWarning, match="never run"):
        first, second = read_manifest(".")
    assert (first.paths, first.texts, first.speaker, first.start, first.end) == (
        ("/x/a b.wav",),
        ("HELLO  THERE",),
        "ann",
        0.5,
        2,
    )
    assert (second.paths, second.extras) == ((), {"command": "touch ran |"}) and not Path("ran").exists()


def test_sources_combine_and_survive_a_round_trip():
    Path("a.json").write_text('[{"image": "x.jpg", "caption": "One", "n": [1]}]')
    Path("b.jsonl").write_text('{"video": "y.mp4", "caption": "Two", "offset": 1, "duration": 2, "speaker": 3}')
    records = read_manifest(
        [
            ManifestSource("a.json", root="/pictures"),
            ManifestSource("b.jsonl", root="clips", prefix="s3://b/", media_type="audio_video"),
        ]
    )
    assert [(each.paths, each.media_type, each.end) for each in records] == [
        (("/pictures/x.jpg",), "image", None),
        (("s3://b/clips/y.mp4",), "audio_video", 3),
    ]
    write_manifest("out/all.jsonl", records)
    assert read_manifest("out/all.jsonl") == records


def test_speakers_and_segments_reach_training(small_folder):
    clip = small_folder / "wavs/demo_0001.opus"
    Path("a.csv").write_text(f"path;text;speaker;start;end\n{clip};The kettle;b;0;1,5\n{clip};had just;a;0:01;3\n")
    corpus = prepare_corpus("a.csv")
    assert (corpus.speakers, corpus[0].speaker) == (("a", "b"), 1) and corpus.lengths == pytest.approx(
        [120, 160], abs=10
    )


@pytest.mark.shared
def test_public_files():
    index = json.loads((SHARED / "formats/index.json").read_text())
    for name, answer in (
        (name, entry["answer"]) for name, entry in index.items() if "first_caption" in entry.get("answer", {})
    ):
        records = read_manifest(SHARED / "formats" / name.removesuffix("/text"))
        found = len(records), sum(len(each.texts) for each in records), records[0].id, records[0].texts[0]
        assert found == tuple(answer[key] for key in ("items", "captions", "first_item", "first_caption")), name
        assert "speakers" not in answer or len({each.speaker for each in records}) == answer["speakers"]


@pytest.mark.parametrize("names", [["Mary"] * 9 + ["John Jr."], ["Maria de la Cruz", "Bo"], ["John Jr.", "Bo"]])
@pytest.mark.parametrize("pattern", ["c{0}.wav|Number {0} is here.|{1}", "c{0}.wav|{1}|Number {0} is here."])
def test_an_odd_name_does_not_turn_speakers_into_texts(names, pattern):
    records = read("\n".join(pattern.format(*each) for each in enumerate(names)))
    assert [record.speaker for record in records] == names and records[1].texts == ("Number 1 is here.",)


@pytest.mark.parametrize("delimiter", ",;")
def test_a_list_that_a_spreadsheet_saved_cell_by_cell(delimiter):
    texts = ['He said "no" twice, then; left.', 'Well, he said; "no" again.', "Plain words."]
    with Path("a.csv").open("w", newline="") as file:
        rows = csv.reader([f"a{index}|{text}" for index, text in enumerate(texts)], delimiter=delimiter)
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert brief(read_manifest("a.csv")) == [(f"a{index}.wav", (text,)) for index, text in enumerate(texts)]


@pytest.mark.parametrize(
    "text",
    [
        'path\ttext\nc0\t"Hi\nc1\tBye"\n',
        'path,text,a,b,c,d\nc0.wav,"Hi\nc1.wav,Bye"\n',
        'Audio,,\npath,text,speaker\nc0.wav,"Hi\nc1.wav,Bye"\n',
        'id\trecording\tutterance\n1\tc0.wav\t"Hi\n2\tc1.wav\tBye"\n',
        'My corpus | v2\nc0.wav|"Hi\nc1.wav|Bye"\n',
    ],
)
def test_odd_headers_and_titles_lose_no_row(text):
    assert brief(read(text)) == [("c0.wav", ('"Hi',)), ("c1.wav", ('Bye"',))]


@pytest.mark.parametrize(
    ("text", "note"),
    [('id,text\nan,"Hi\nbo,Bye"\n', "runs over lines 2-3"), ("path,said\na.wav,Hi\n", "If one of said holds them")],
)
def test_what_may_be_a_misreading_is_noted(text, note):
    assert note in read(text).notes[0]


def test_a_speakers_accents_are_the_same_however_they_are_composed():
    assert {record.speaker for record in read("path,text,speaker\na.wav,Hi,Zoe\u0308\nb.wav,Bye,Zo\xeb\n")} == {"Zoë"}
