import io
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import torch

from books import write_epub
from helpers import cli, tiny_model, tone
from melbook import MelbookError, MelbookWarning
from melbook.features import MelSettings
from melbook.speech import Voice, VoiceSpec, documents, speak_document
from melbook.speech.spoken import SpokenSentence

PAGE = "# Tea\n\nWarm the `pot`. Wait.\n\n- Milk\n- Sugar\n"
BOOK = "# Tea\n\n## One\n\nWarm the pot. Wait.\n\n## Two\n\nAdd milk.\n\n## Three\n\nDrink it.\n"


class Humming(Voice):
    """Reads as any voice does, and hums for half a second a sentence, at a loudness that depends on its length."""

    def __init__(self, rate=16_000, on_speak=lambda text: None, ended="durations"):
        torch.manual_seed(0)
        super().__init__(tiny_model(corpus=VoiceSpec(mel=MelSettings(sample_rate=rate), pitch=False)))
        self.rate, self.on_speak, self.ended, self.said = rate, on_speak, ended, []

    def samples(self, text):
        return tone(0.5, self.rate) * (0.05, 1.9, 0.4)[len(text) % 3]

    def stream(self, text, **options):
        self.on_speak(text)
        self.said.append(text)
        yield SpokenSentence(self.samples(text), self.rate, text, None, SimpleNamespace(ended=self.ended), *[None] * 3)


@pytest.fixture(autouse=True)
def page(in_empty_folder, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MELBOOK_CACHE", str(tmp_path_factory.mktemp("parts")))
    Path("page.md").write_text(PAGE)


@pytest.fixture
def voice():
    model = tiny_model(corpus=VoiceSpec(speakers=("ann", "bo")))
    model.prosody_head.bias.data.fill_(1.0)
    Voice(model).save("v.safetensors")
    return Voice(model)


def speak(*arguments):
    return cli("speak", "v.safetensors", *arguments)


def decoded(path):
    with av.open(path) as container:
        to_floats = av.AudioResampler(format="flt")
        frames = [each for frame in container.decode(audio=0) for each in to_floats.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


def names():
    return {path.name for path in Path().iterdir()}


def said_for(text, out="a.mp3", voice=None, **options):
    Path("book.md").write_text(text)
    voice = voice or Humming()
    speak_document(voice, "book.md", out, **options)
    return sorted(voice.said)


@pytest.mark.parametrize("rate", [16_000, 22_050])
@pytest.mark.parametrize("ending", ["wav", "mp3", "opus", "m4a", "flac", "ogg"])
def test_each_format_keeps_the_length_pitch_and_level(ending, rate):
    Path("book.md").write_text(BOOK)
    seconds = speak_document(Humming(rate), "book.md", f"a.{ending}")
    samples, found_rate = decoded(f"a.{ending}")
    assert len(samples) / found_rate == pytest.approx(seconds, abs=0.13)
    last = samples[-round(1.75 * found_rate) : -round(1.55 * found_rate)]
    assert np.abs(np.fft.rfft(last, found_rate)).argmax() == pytest.approx(440, abs=1)
    assert 20 * np.log10(last.std()) == pytest.approx(-21, abs=1)


@pytest.mark.parametrize("speed", [1, 2])
def test_pauses_follow_the_structure_and_loudness_is_even(speed):
    voice = Humming()
    speak_document(voice, "page.md", "a.wav", speed=speed)
    assert voice.said == ["Tea.", "Warm the pot.", "Wait.", "Milk.", "Sugar."]
    samples, rate = soundfile.read("a.wav")
    sounding = np.flatnonzero(samples)
    gaps = np.flatnonzero(np.diff(sounding) > 100)
    assert np.diff(sounding)[gaps] / rate * speed == pytest.approx([0.9, 0.25, 0.7, 0.45], abs=0.01)
    levels = [20 * np.log10(samples[part[0] : part[-1]].std()) for part in np.split(sounding, gaps + 1)]
    assert levels == pytest.approx([-21] * 5, abs=0.1)


def test_a_click_is_not_raised_until_it_clips():
    voice = Humming()
    voice.samples = lambda text: np.r_[tone(2) / 20, 0.5]
    speak_document(voice, "page.md", "a.wav")
    assert soundfile.read("a.wav")[0].max() == pytest.approx(0.89, abs=0.01)


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffprobe")
@pytest.mark.parametrize("ending", ["m4b", "m4a", "mp3", "opus"])
def test_ffprobe_finds_the_tags_the_cover_and_each_chapter_where_its_sound_starts(ending):
    titles = [f"Thé =;#{number}" for number in range(12)]
    write_epub("a.epub", {title: f"<p>Cup {number}.</p>" for number, title in enumerate(titles)})
    with pytest.warns(MelbookWarning, match="contents pages"):
        speak_document(Humming(), "a.epub", f"a.{ending}")
    command = ["ffprobe", "-v", "warning", "-of", "json", "-show_chapters", "-show_format", "-show_streams"]
    found = json.loads(subprocess.run([*command, f"a.{ending}"], capture_output=True, check=True).stdout)
    tags = found["format"].get("tags") or found["streams"][0]["tags"]
    assert (tags["title"], tags["artist"]) == ("Tea & Cake", "Zoë Lee")
    assert [(each["width"], each["height"]) for each in found["streams"] if each["disposition"]["attached_pic"]] == [
        (30, 40)
    ]
    assert [chapter["tags"]["title"] for chapter in found["chapters"]] == titles
    samples, rate = decoded(f"a.{ending}")
    loud = np.flatnonzero(np.abs(samples) > 0.03)
    onsets = loud[np.r_[0, np.flatnonzero(np.diff(loud) > rate) + 1]] / rate
    assert onsets - [float(each["start_time"]) for each in found["chapters"]] == pytest.approx(0.04, abs=0.05)
    assert float(found["chapters"][-1]["end_time"]) == pytest.approx(len(samples) / rate, abs=0.1)


def test_a_stopped_reading_keeps_the_old_file_and_resumes_to_the_same_bytes(monkeypatch):
    def interrupt(text):
        if text == "Cup 5.":
            raise KeyboardInterrupt

    monkeypatch.setattr(documents, "_PART_CHARACTERS", 10)
    monkeypatch.setattr(documents, "_MOST_THREADS", 1)
    text = " ".join(f"Cup {number}." for number in range(8))
    said_for("Old.")
    old = Path("a.mp3").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        said_for(text, voice=Humming(on_speak=interrupt))
    assert names() == {"page.md", "book.md", "a.mp3"} and Path("a.mp3").read_bytes() == old
    assert not list(Path(os.environ["MELBOOK_CACHE"]).glob("books/.*"))
    assert said_for(text)[:2] == ["Cup 4.", "Cup 5."]
    shutil.rmtree(os.environ["MELBOOK_CACHE"])
    assert len(said_for(text, "b.mp3")) == 8 and Path("a.mp3").read_bytes() == Path("b.mp3").read_bytes()


def test_only_the_chapters_that_changed_are_spoken_again():
    assert len(said_for(BOOK)) == 8 and said_for(BOOK) == []
    assert said_for(BOOK.replace("milk", "lemon")) == ["Add lemon.", "Two."]
    assert said_for(BOOK.replace("## Two", "## New\n\nStir.\n\n## Two") + "\n## End") == ["End.", "New.", "Stir."]
    Path("words.txt").write_text("drink\tsip\n")
    voice = Humming()
    voice.model.spec = replace(voice.model.spec, tokenizer=voice.model.spec.tokenizer.with_lexicon("words.txt"))
    assert said_for(BOOK, voice=voice) == ["Drink it.", "Three."]


def test_another_voice_is_never_given_the_old_sound():
    said_for("Hi.")
    trained, sharper = Humming(), Humming()
    next(trained.model.parameters()).data[-1] += 1e-3
    sharper.contrast = 1.5
    assert said_for("Hi.", voice=trained) == said_for("Hi.", voice=sharper) == ["Hi."]


def test_a_part_that_was_cut_off_says_so_each_time():
    for _ in range(2):
        with pytest.warns(MelbookWarning, match="book.md, line 2: a sentence ran to the step limit"):
            said_for("\nHi.", voice=Humming(ended="limit"))


def test_the_cache_drops_old_parts_of_other_readings(monkeypatch):
    folder = Path(os.environ["MELBOOK_CACHE"], "books")
    said_for("One.")
    (old,) = folder.iterdir()
    said_for("Two.")
    os.utime(old, (0, 0))
    said_for("Three.")
    assert not old.exists() and len(list(folder.iterdir())) == 2
    monkeypatch.setattr(documents, "_KEPT_BYTES", 0)
    assert said_for("Two.") == [] and len(list(folder.iterdir())) == 1


def test_threads_give_the_sound_that_one_gives(voice, monkeypatch):
    Path("book.md").write_text(BOOK)
    for threads in (1, 3):
        monkeypatch.setenv("MELBOOK_CACHE", f"cache{threads}")
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
        speak_document(voice, "book.md", f"{threads}.wav", speaker="bo")
    assert soundfile.read("1.wav")[0] == pytest.approx(soundfile.read("3.wav")[0], abs=1e-3)


def test_kill_stops_a_reading_as_ctrl_c_does(voice, monkeypatch, capsys):
    monkeypatch.setattr(documents, "join_parts", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert speak("--document", "page.md", "--out", "a.m4b") == 130
    assert "same command again" in capsys.readouterr().err and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("source", [["Hi."], ["--document", "page.md"]])
def test_a_recording_is_replaced_only_by_force(voice, capsys, source):
    soundfile.write("mine.wav", tone(), 16_000)
    mine = Path("mine.wav").read_bytes()
    assert speak(*source, "--out", "mine.wav") == 2 and "--force" in capsys.readouterr().err
    with pytest.raises(MelbookError, match="force=True"):
        speak_document(voice, "page.md", "mine.wav")
    assert Path("mine.wav").read_bytes() == mine
    assert speak(*source, "--out", "mine.wav", "--force") == speak(*source, "--out", "mine.wav") == 0


def test_a_place_that_cannot_be_written_is_found_before_the_speaking():
    voice = Humming()
    with pytest.raises(MelbookError, match=r"Cannot write page.md.a.mp3"):
        speak_document(voice, "page.md", "page.md/a.mp3")
    assert not voice.said


@pytest.mark.parametrize(("limit", "most_said"), [(1000, 0), (100_000, 5)])
def test_a_wav_that_would_be_too_large_is_refused(monkeypatch, limit, most_said):
    monkeypatch.setattr("melbook.media.audio_writer.MAX_WAV_BYTES", limit)
    voice = Humming()
    with pytest.raises(MelbookError, match=r"4 GB.*Use \.flac"):
        speak_document(voice, "page.md", "a.wav")
    assert names() == {"page.md"} and len(voice.said) <= most_said


def test_what_is_left_out_is_reported_once_with_its_lines(voice, capsys):
    Path("a.md").write_text("It is cold\nand ☃ white.\n\n???\n\n😀\n\n```\ncode\n```\n\nMore ☃ snow.", "utf-8")
    assert speak("--document", "a.md", "--out", "a.wav") == 0
    notes = capsys.readouterr().err
    assert notes.count("☃") == notes.count("the first speaks") == 1
    assert "☃ (lines 2, 12), 😀 (line 6)" in notes and "code blocks (lines 8-10)" in notes
    assert "a.md, line 6: a whole sentence is left out" in notes


def test_each_option_changes_the_sound_and_standard_input_does_not(voice, monkeypatch):
    def sound(document, *options):
        assert speak("--document", document, "--out", "a.wav", *options) == 0
        return Path("a.wav").read_bytes()

    Path("hi.md").write_text("Hi *you*.")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Hi *you*.")))
    usual = sound("hi.md")
    assert sound("-") == usual
    for option in (("--speed", 2), ("--pitch", 3), ("--speaker", "bo"), ("--seed", 1)):
        assert sound("hi.md", *option) != usual


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("Hi.", ["--out", "a.aiff"], "a.aiff must end in one of"),
        ("Hi.", ["--out", "page.md"], "would overwrite the input page.md"),
        ("Hi.", ["--out", "words.wav", "--lexicon", "words.wav"], "would overwrite the input words.wav"),
        ("Hi.", ["--out", "a.mp3", "--speaker", "anne"], "Did you mean 'ann'"),
        ("Hi.", ["--out", "a.mp3", "--speed", "0"], "speed must be"),
        ("Hi.", ["--out", "a.mp3", "Hello"], "either"),
        (" \n", ["--out", "a.mp3"], "page.md is empty"),
        ("```\ncode\n```", ["--out", "a.mp3"], "page.md has only code blocks"),
        ("\n???", ["--out", "a.mp3"], "nothing that this voice can say"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(voice, capsys, text, arguments, message):
    Path("page.md").write_text(text)
    Path("words.wav").touch()
    assert speak("--document", "page.md", *arguments) == 2
    assert message in capsys.readouterr().err and names() == {"v.safetensors", "page.md", "words.wav"}


def test_the_function_warns_and_protects_its_input(voice):
    Path("text.wav").write_text("Hi. ![a](b)")
    with pytest.raises(MelbookError, match="overwrite"):
        speak_document(voice, "text.wav", "text.wav")
    with pytest.warns(MelbookWarning, match=r"images \(line 1\)"):
        speak_document(voice, "text.wav", "a.wav", speaker="bo")


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [
        (["Hi there."], ["Hi there."]),
        (["--file", "lines.txt"], ["One.", "Two."]),
        (["--document", "page.md"], ["Tea", "Warm the pot. Wait.", "Milk", "Sugar"]),
    ],
)
def test_show_prints_and_writes_nothing(voice, capsys, arguments, texts):
    Path("lines.txt").write_text("One.\n\nTwo.\n")
    assert speak("--show", *arguments) == 0
    assert capsys.readouterr().out.split() == " ".join(map(voice.show, texts)).split()
    assert names() == {"v.safetensors", "page.md", "lines.txt"}


def test_a_lexicon_changes_what_is_said(voice, capsys):
    Path("words.txt").write_text("tea\tcoffee\n")
    assert speak("--document", "page.md", "--show", "--lexicon", "words.txt") == 0
    assert voice.show("coffee").splitlines()[1] in capsys.readouterr().out


def test_a_doubt_and_a_sound_that_stands_in_for_another_are_reported_once():
    voice = Humming()
    voice.read = lambda text: ([SimpleNamespace(ids=(1,), substituted=[("x", "k")], doubts=["Which?"])], ())
    with pytest.warns(MelbookWarning) as notes:
        speak_document(voice, "page.md", "a.wav")
    doubt, sound = (str(note.message) for note in notes)
    assert doubt == "page.md, lines 1, 3, 5, 6: Which?" and "says x as k" in sound


@pytest.mark.slow
def test_each_job_imports_only_what_it_needs(voice):
    script = (
        "import sys; from melbook.cli import commands\n"
        "for source in (['Hi.', '--out', 'a.wav'], ['--document', 'page.md', '--out', 'a.m4a']):\n"
        "    commands(['speak', 'v.safetensors', *source], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    sentence, document = (set(line.split()) for line in printed.splitlines()[1::2])
    assert {"av", "markdown_it", "melbook.text.books.book", "melbook.speech.documents"} <= document - sentence
    assert not {"matplotlib", "papermill", "pandas", "melbook.runs", "mammoth"} & document
