"""The listening test. Every answer here is made up by a script."""

import base64
import io
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st
from scipy import stats

from helpers import ROOT
from melbook import MelbookError, MelbookWarning
from melbook.media import Audio
from melbook.speech import read_answers, write_listening_test
from melbook.speech.listening.key import read_key, spare_key
from melbook.speech.listening.ratings import crossed_mean
from tones import OPINIONS, heard_as, readings, script_answers


def content(folder="test"):
    page = Path(folder, "listening_test.html").read_text("utf-8")
    return json.loads(re.search(r'id="test">(.*?)</script>', page)[1])


def decoded(sound):
    return soundfile.read(io.BytesIO(base64.b64decode(sound)), dtype="float32")


def ffmpeg_loudness(sound):
    """The last reading of FFmpeg's meter, which it gives only in its log."""
    (samples, rate), graph, level = decoded(sound), av.filter.Graph(), av.logging.get_level()
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    av.logging.set_level(av.logging.INFO)
    with av.logging.Capture() as log, suppress(av.EOFError):
        source = graph.add_abuffer(sample_rate=rate, format="flt", layout="mono")
        graph.link_nodes(source, graph.add("ebur128"), graph.add("abuffersink")).configure()
        graph.push(frame), graph.push(None)
        for _ in samples:
            graph.pull()
    av.logging.set_level(level)
    return float(re.findall(r"I: *(-[\d.]+)", "".join(message for _, _, message in log))[-1])


class PitchRater:
    def score(self, sounds):
        return OPINIONS[heard_as(sounds[0].mono(), sounds[0].sample_rate)] - 0.5


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listening")
    return folder, write_listening_test(folder, readings(), rater=PitchRater())


def test_the_key_says_what_the_page_plays_and_the_page_does_not(made):
    folder, test = made
    page, asked = (folder / "listening_test.html").read_text("utf-8"), content(folder)["questions"]
    for question, shown in zip(test.questions, asked, strict=True):
        wanted = [question.rival, question.system][:: question.sign] if question.rival else [question.system]
        assert [heard_as(*decoded(sound)) for sound in shown["sounds"]] == wanted
        assert shown.keys() <= {"part", "sounds", "sample"}
    assert content(folder).keys() == {"name", "minutes", "parts", "questions", "samples"}
    assert not re.search("worse|recordings|anchor|clip_|Sentence", re.sub(r'"[A-Za-z0-9+/=]{200,}"', "", page))
    sounds = [sound for each in asked for sound in each["sounds"]]
    assert len(set(sounds)) == len(sounds) and {decoded(sound)[1] for sound in sounds} == {22_050}
    parts = [each.part for each in test.questions]
    assert [parts.count(part) for part in ("practice", "mos", "ab", "likeness")] == [3, 16, 4, 12]
    assert {each.sentence for each in test.questions if each.part != "practice"} == {f"clip_{n}" for n in (1, 2, 3, 4)}


def test_the_same_inputs_give_another_key(made):
    other = write_listening_test("test", readings(), rater=PitchRater())
    assert [each.system for each in other.questions] != [each.system for each in made[1].questions]
    with pytest.raises(MelbookError, match="already has a listening test"):
        write_listening_test("test", readings())
    assert read_key("test") == other


@pytest.mark.parametrize("has_click", [False, True])
def test_every_sound_is_equally_loud_to_ffmpeg_and_none_clips(has_click):
    given = readings(3, seconds=4)
    if has_click:
        given.sounds["worse"][1].samples[0, 30_000] = 1  # far above the rest of this faint sound
    test = write_listening_test("test", given, ab=False, likeness=False)
    sounds = [each["sounds"][0] for each in content()["questions"]]
    assert test.loudness < -25 if has_click else test.loudness == -23
    assert [ffmpeg_loudness(each) for each in sounds] == pytest.approx([test.loudness] * 11, abs=0.4)
    assert max(np.abs(decoded(each)[0]).max() for each in sounds) < 0.9


def test_any_name_survives_in_the_key_and_stays_out_of_the_page():
    given, name = readings(3), "</script> e\u0301 声"
    given.sounds[name] = given.sounds.pop("better")
    write_listening_test("test", given)
    assert read_key("test").systems == ["worse", name]
    assert Path("test/listening_test.html").read_text("utf-8").count("</script>") == 2


def test_a_silent_or_empty_sound_stays_silent():
    given = readings(3)
    given.sounds["worse"][1:] = Audio(np.zeros(0, np.float32), 8000), Audio(np.full(8000, 1e-6), 8000)
    with pytest.warns(MelbookWarning, match="only silence for clip_1 of worse, clip_2 of worse"):
        test = write_listening_test("test", given)
    for question, shown in zip(test.questions, content()["questions"], strict=True):
        assert question.part != "mos" or decoded(shown["sounds"][0])[0].any() == (question.system != "worse")


def test_likeness_is_to_another_sentence_of_the_same_speaker():
    given = readings()
    given.speakers[:] = ["ann", "bo", "ann", "bo", "cy"]
    test = write_listening_test("test", given)
    pairs = zip(test.questions, content()["questions"], strict=True)
    assert {(x.sentence, shown["sample"]) for x, shown in pairs if x.part == "likeness"} == {
        ("clip_2", 0),
        ("clip_3", 1),
    }


def test_a_test_that_cannot_work_is_refused_before_anything_is_written():
    named = readings()
    named.sounds["anchor"] = named.recordings
    for wrong, words in ((readings(2), "three test clips"), (named, "Rename"), (readings(150), "most is 60")):
        with pytest.raises(MelbookError, match=words):
            write_listening_test("test", wrong)
    assert not Path("test").exists()


def test_answers_become_means_leads_and_agreement(made):
    folder, test = made
    for name in "abc":
        script_answers(test, name)
    script_answers(test, "deaf", dict.fromkeys(OPINIONS, 4))
    ratings = read_answers("answers", folder)
    assert [row["fate"][:8] for row in ratings.screening()] == ["kept", "kept", "kept", "left out"]
    assert {row["system"]: row["mean"] for row in ratings.means() if row["part"] == "mos"} == OPINIONS
    assert [(row["part"], row["system"], row["lead"], row["clear"]) for row in ratings.differences()] == [
        ("mos", "better", 2, True),
        ("ab", "better", 1, True),
        ("likeness", "better", 2, True),
    ]
    assert ratings.agreement() == pytest.approx({"pearson": 1, "spearman": 1, "mean_gap": 0.5, "bias": -0.5})
    assert ratings.verdict() == (
        "These answers came from scripts, and say nothing of what people hear. 3 of 4 scripts passed the screening. "
        "'better' beats 'worse' (quality, A/B, likeness). "
        "The model's estimates have a correlation of 1.00 with the ratings."
    )
    assert len(ratings.answers()) == 4 * 32 and {row["source"] for row in ratings.answers()} == {"script"}


def test_a_difference_is_paired_by_sentence(made):
    folder, test = made
    for name in "abc":
        path = script_answers(test, name)
        stored = json.loads(path.read_text())
        for entry in stored["answers"]:
            asked = test.questions[entry["question"]]
            if asked.part == "mos" and asked.system in test.systems:
                entry["answer"] = int(asked.sentence[-1]) + (asked.system == "better")
        path.write_text(json.dumps(stored))
    ratings = read_answers("answers", folder)
    worse, better = ratings.means()[:2]
    assert worse["high"] > better["mean"] and ratings.differences()[0]["low"] > 0.6


def test_a_lone_system_is_set_against_the_recordings_and_one_listener_settles_nothing():
    given = readings(3)
    del given.sounds["better"]
    test = write_listening_test("test", given, likeness=False)
    script_answers(test, "a")
    ratings = read_answers("answers")
    assert [(row["rival"], row["lead"], row["p"]) for row in ratings.differences()] == [
        ("recordings", -3, None),
        ("recordings", -1, None),
    ]
    assert "nothing can be concluded" in ratings.verdict() and ratings.agreement() == {}
    script_answers(test, "a", dict.fromkeys(OPINIONS, 1))
    nobody = read_answers("answers")
    assert nobody.means() == nobody.differences() == [] and "0 of 1 script" in nobody.verdict()


def test_a_listener_counts_once_and_scripts_are_kept_apart_from_people(made):
    folder, test = made
    script_answers(test, "a", OPINIONS | {"worse": 1}, scripted=False, answered="2030").rename("answers/a (1).json")
    script_answers(test, "a", scripted=False)
    script_answers(test, "b")
    ratings = read_answers(["answers", "answers/b.json"], folder)
    assert {row["file"]: row["fate"] for row in ratings.screening()} == {
        "a (1).json": "kept",
        "a.json": "left out: is the same listener as a (1).json",
        "b.json": "left out: is a script, and not a person",
    }
    assert (ratings.source, ratings.means()[0]["mean"]) == ("people", 1)


def test_the_key_is_found_and_no_other_is_taken(made):
    test = made[1]
    other = write_listening_test("other", readings(3))
    script_answers(test, "a"), script_answers(test, "b")
    assert read_answers("answers", systems=["runs/worse", "better"]).test == test
    with pytest.raises(MelbookError, match=r"a\.json answers a test of worse, better, but systems has mine"):
        read_answers("answers", systems=["mine"])
    with pytest.raises(MelbookError, match=rf"another test than {other.name}.*a\.json \(test {test.name}\)"):
        read_answers("answers", "other")
    stray = script_answers(other, "0")
    with pytest.raises(
        MelbookError, match=rf"another test than {test.name}.*: answers.0\.json \(test {other.name}\)\."
    ):
        read_answers("answers")
    spare_key(other.name).unlink()
    with pytest.raises(MelbookError, match="Set key to the run folder"):
        read_answers(stray)
    assert read_answers(stray, "other/key.json").test == other
    for wrong in ("answers", "other/listening_test.html", "absent"):
        with pytest.raises(MelbookError, match="not a listening test's key"):
            read_answers(stray, wrong)
    Path("other/key.json").write_text(Path("other/key.json").read_text().replace('"worse"', '"better"', 2))
    with pytest.raises(MelbookError, match="was changed"):
        read_answers(stray, "other")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x["answers"].pop(), "answers 34 of the 35 questions"),
        (lambda x: x["answers"].append(x["answers"][0]), "answer 36: its question is unknown or repeated"),
        (lambda x: x["answers"][1].update(answer=6), "answer 2: 6 is not one of its choices"),
        (lambda x: x.update(test="../key"), "no valid 'test'"),
        (lambda x: x.pop("scripted"), "no valid 'scripted'"),
        (lambda x: x.pop("answers"), "not a listener's answers"),
        (lambda x: x.update(format_version=2), "Upgrade melbook"),
        (lambda x: x.update(more=" " * 2**20), "over 1 MB"),
    ],
)
def test_a_damaged_file_is_named(made, change, words):
    path = script_answers(made[1], "a")
    change(stored := json.loads(path.read_text()))
    path.write_text(json.dumps(stored))
    with pytest.raises(MelbookError, match=rf"a\.json.*{words}"):
        read_answers("answers")


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@given(st.sampled_from(["format_version", "test", "listener", "answers", "question", "answer"]), JSON)
def test_any_value_in_a_file_is_read_or_refused(made, field, value):
    path = script_answers(made[1], "a")
    stored = json.loads(path.read_text())
    (stored if field in stored else stored["answers"][0])[field] = value
    path.write_text(json.dumps(stored))
    try:
        assert len(read_answers(path).answers()) == 32
    except MelbookError as error:
        assert "a.json" in str(error)


def test_answers_that_were_pasted_into_notepad_read_the_same(made):
    path = script_answers(made[1], "a")
    wanted = read_answers("answers").answers()
    Path("answers/pasted.TXT").write_text(path.read_text().replace(",", ",\r\n"), "utf-16")
    path.rename("answers/._a.json")
    assert read_answers("answers").answers() == wanted
    Path("empty").mkdir()
    with pytest.raises(MelbookError, match=r"no \.json or \.txt file of answers in empty"):
        read_answers("empty")


def test_a_stored_test_of_version_1_is_read():
    shutil.copytree(ROOT / "tests/stored/listening-1", "old")
    ratings = read_answers("old/answers", "old")
    assert {row["system"]: row["mean"] for row in ratings.means() if row["part"] == "mos"} == OPINIONS
    assert ratings.differences()[1]["lead"] == 1 and ratings.source == "scripts"


def test_the_interval_is_that_of_a_regressions_mean_squares():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(9, 1)) + rng.normal(size=(1, 6)) + rng.normal(size=(9, 6))
    listeners, sentences = np.kron(np.eye(9), np.ones((6, 1))), np.kron(np.ones((9, 1)), np.eye(6))

    def unexplained(*factors):
        design = np.hstack(factors)
        return np.square(table.ravel() - design @ np.linalg.lstsq(design, table.ravel())[0]).sum()

    noise = unexplained(listeners, sentences)
    error = np.sqrt(((unexplained(sentences) - noise) / 8 + (unexplained(listeners) - noise) / 5 - noise / 40) / 54)
    found = crossed_mean(table)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 5, table.mean(), error))
    assert crossed_mean(table - found.low).p == pytest.approx(0.05)


def test_the_interval_holds_the_true_mean_where_a_plain_one_does_not():
    rng, held, plain = np.random.default_rng(0), [], []
    for _ in range(400):
        opinions = 3 + rng.normal(0, 0.5, (12, 1)) + rng.normal(0, 0.4, (1, 8)) + rng.normal(0, 0.6, (12, 8))
        found = crossed_mean(table := opinions.round().clip(1, 5))
        held.append(found.low < 3 < found.high)
        plain.append(abs(found.mean - 3) < 1.96 * table.std(ddof=1) / table.size**0.5)
    assert 0.94 < np.mean(held) < 0.995 and np.mean(plain) < 0.7
    assert crossed_mean(np.ones((2, 2))).p > 0.05  # four answers that agree prove nothing
