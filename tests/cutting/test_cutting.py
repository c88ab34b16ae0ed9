"""From files to `clips.jsonl`. The quick tests have the real detector, and a recogniser that reads the truth."""

import json
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from melbook import MelbookError, MelbookWarning
from melbook.audit import audit_corpus
from melbook.corpus import demo_corpus, prepare_corpus, read_manifest
from melbook.corpus.clips import training_audio
from melbook.cutting import cut, cut_recording, find_clips
from melbook.cutting.activity import RATE
from melbook.files.places import bundled
from melbook.media import Audio, read_audio, write_audio
from melbook.speech.evaluate.recogniser import Word, score_transcripts
from spliced_takes import Said, Take, splice_take

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return splice_take(demo_corpus(), tmp_path_factory.mktemp("take"), lines=24)


@pytest.fixture
def oracle(take, monkeypatch, tmp_path):
    """Stands in for both recognisers. It finds its window in the take, and spreads each line's words over its time."""
    whole, words = read_audio(take.recording).mono().tobytes(), []
    for said in take.truth:
        texts = said.text.split()
        edges = np.interp(
            np.cumsum([0, *map(len, texts)]), [0, len("".join(texts)) or 1], [said.start + 0.1, said.end - 0.2]
        )
        words += [(text, start) for text, start in zip(texts, edges, strict=False)]

    class Oracle:
        name, language, is_whisper, batch_size, longest_seconds = "oracle", "en", False, 1, 30
        heard, stop_after = 0, np.inf

        def hear(self, windows):
            if Oracle.heard >= Oracle.stop_after:
                raise KeyboardInterrupt
            Oracle.heard += 1
            start = whole.index(windows[0].tobytes()) / 4 / RATE
            inside = [
                (n, time - start) for n, (_, time) in enumerate(words) if 0 <= time - start < len(windows[0]) / RATE
            ]
            return [np.array(inside)]

        def words(self, heard, offset):
            return [Word(words[int(n)][0], offset + time, offset + time, 0.1 if n == 100 else 0.9) for n, time in heard]

    monkeypatch.setenv("MELBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cut, "_recogniser", lambda *_: Oracle())
    return Oracle


def lines_in(clip, truth):
    return [said for said in truth if min(said.end - 0.1, clip.end) > max(said.start + 0.1, clip.start)]


def check_against_truth(cutting, truth):
    """Each clip holds whole lines that were read well, with the script's own text."""
    kept = []
    for clip in cutting.clips():
        lines = lines_in(clip, truth)
        if [said.fault for said in lines] == ["misread"]:  # a phrase beside the slip may be kept
            assert clip.texts[0] in lines[0].text and clip.texts[0] != lines[0].text
            continue
        assert clip.texts[0] == " ".join(said.text for said in lines) and 2 <= clip.end - clip.start <= 15
        assert clip.start <= lines[0].start + 0.12 and clip.end >= lines[-1].end - 0.15  # each has 0.1 s of silence
        kept += lines
    assert kept == [said for said in truth if not said.fault]


def test_an_untidy_take_gives_exact_clips_and_an_account_of_the_rest(take, oracle):
    before, cutting = take.recording.read_bytes(), cut_recording(take.recording, take.script)
    check_against_truth(cutting, take.truth)
    reasons = {said.fault: gap.reason for gap in cutting.left_out for said in lines_in(gap, take.truth)}
    assert reasons == {
        "introduction": "not in the script",
        "cough": "a sound with no words",
        "repeated": "read again later",
        "false start": "a sound with no words",
        "misread": "differs from the script",
    }
    assert [each.text.split()[0] == "CHAPTER" for each in cutting.unread] == [True, False, True]
    assert "0:00." in cutting.summary() and "left_out.txt lists" in cutting.summary(1)
    assert Path("cut/left_out.txt").read_text().strip() == cutting.summary(None)
    assert prepare_corpus(cutting.path, limit=3).texts == [clip.texts[0] for clip in cutting.clips()[:3]]
    assert take.recording.read_bytes() == before


def test_a_stopped_cutting_goes_on_and_a_finished_one_is_never_replaced(take, oracle):
    oracle.stop_after = 5
    with pytest.raises(KeyboardInterrupt):
        cut_recording(take.recording, take.script)
    oracle.stop_after = np.inf
    first = cut_recording(take.recording, take.script)
    assert oracle.heard == len(list(Path("cache/heard").rglob("*.npy"))) > 5
    first.path.write_text(first.path.read_text().replace('"text": "', '"text": "Mended ', 1))
    again = cut_recording(take.recording, take.script)
    assert again == first and again.clips()[0].texts[0].startswith("Mended")
    with pytest.raises(MelbookError, match=r"clips\.jsonl was made from other inputs"):
        cut_recording(take.recording)


def test_with_no_script_the_doubtful_come_first_and_the_transcript_serves_as_one(take, oracle):
    cutting = cut_recording(take.recording)
    assert cutting.doubtful() == cutting.clips()[:1] and cutting.clips()[0].start > 10
    assert "model-labelled" in cutting.summary() and cutting.clips()[0].extras["model_labelled"] == "oracle"
    second = cut_recording(take.recording, "cut/transcript.txt", folder="second")
    assert {clip.texts for clip in second.clips()} == {clip.texts for clip in cutting.clips()}


def test_a_folder_of_recordings_shares_one_script(take, oracle):
    audio, middle = read_audio(take.recording), round(take.truth[10].start - 0.03, 2)
    for name, samples in zip(("9", "10"), np.split(audio.mono(), [round(middle * RATE)]), strict=True):
        write_audio(f"parts/{name}.flac", Audio(samples, RATE))
    clips = cut_recording("parts", take.script).clips()
    wanted = [said.text for said in take.truth if not said.fault]
    assert [clip.texts[0] for clip in clips if clip.texts[0] in wanted] == wanted
    assert [Path(clip.paths[0]).stem for clip in (clips[0], clips[-1])] == ["9", "10"]


def with_a_silent_first_track(path, samples):
    with av.open(path, "w") as container:
        tracks = [container.add_stream("pcm_s16le", RATE, layout="mono") for _ in range(2)]
        for track, sound in zip(tracks, (0 * samples, samples), strict=True):
            frame = av.AudioFrame.from_ndarray((sound[None] * 2**15).astype(np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*track.encode(frame), *track.encode()])


@pytest.mark.parametrize(("name", "note"), [("a.mov", "track 2 is used"), ("a.wav", "channels of a.wav cancel")])
def test_speech_is_found_on_another_track_or_in_channels_that_cancel(take, oracle, name, note):
    samples = read_audio(take.recording, end=round(take.truth[3].end, 1) + 0.1).mono()
    if name == "a.mov":
        with_a_silent_first_track(name, samples)
    else:
        soundfile.write(name, (np.outer(samples, (1, -1)) * 2**15).astype(np.int16), RATE)
    clips = find_clips(name, take.script)
    assert [clip.texts[0] for clip in clips] == [said.text for said in take.truth[2:4]] and note in clips.notes[0]
    assert len(prepare_corpus(clips, pitch=False)) == 2


def test_clips_are_taken_as_they_are_until_their_recording_changes(take, oracle):
    sound = read_audio(take.recording, end=round(take.truth[3].end, 1) + 0.1)
    for path in ("mine/a.flac", "mine/runs/first/audio/sample_1.wav"):
        soundfile.write(Path(path).parent.mkdir(parents=True) or path, (sound.mono() * 2**15).astype(np.int16), RATE)
    Path("mine/runs/first/run.json").write_text("{}")
    cutting = cut_recording("mine", take.script)
    assert [Path(path).name for path in cutting.recordings] == ["a.flac"]
    with pytest.warns(MelbookWarning, match="txt is not used"):
        assert find_clips(cutting.path, take.script) == cutting.clips()
    write_audio("mine/a.flac", Audio(sound.mono()[RATE:], RATE))
    with pytest.raises(MelbookError, match=r"a\.flac has changed since it was cut"):
        prepare_corpus(cutting.path)


def test_the_script_of_another_recording_is_refused(take, oracle):
    lines = bundled("data/sentences.txt").read_text().splitlines()
    Path("other.txt").write_text("\n".join([line for line in lines if all(line != x.text for x in take.truth)][:100]))
    with pytest.raises(MelbookError, match=r"other\.txt is not the script of .*take\.flac"):
        cut_recording(take.recording, "other.txt")
    assert not Path("cut").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recording": "missing.wav"}, "recording is 'missing.wav', but there is no such file"),
        ({"recording": "empty"}, "holds no file to use"),
        ({"recording": "broken.wav"}, "broken.wav is broken"),
        ({"text": "The words themselves. " * 30}, "text is 'The words.*no such file"),
        ({"language": "german"}, r"de \(German\)"),
        ({"language": "ja"}, "no spaces"),
        ({"language": "eo"}, "no recogniser knows.*a file for each sentence"),
        ({}, "No speech was found in silent.wav"),
    ],
)
def test_bad_input_is_named(arguments, message, oracle):
    write_audio("silent.wav", Audio(np.zeros(RATE), RATE))
    Path("empty").mkdir()
    Path("broken.wav").write_text("not sound")
    with pytest.raises(MelbookError, match=message):
        cut_recording(**{"recording": "silent.wav"} | arguments)


def test_a_cutting_of_version_1_opens_and_a_newer_one_is_refused():
    folder = Path(shutil.copytree(STORED / "cutting-1", "old"))
    cutting = cut.results.finished_cutting(folder, "sample")
    assert "0:00.2-0:03.0 not in the script" in cutting.summary() and cutting.doubtful()[0].start == 3.2
    cutting.path.write_text(re.sub(r'"doubt": [\d.]+', '"doubt": null', cutting.path.read_text()))
    assert "Worth a listen: 0" in cutting.summary()
    stored = json.loads(Path("old/cutting.json").read_text())
    Path("old/cutting.json").write_text(json.dumps(stored | {"format_version": 2}))
    with pytest.raises(MelbookError, match="Upgrade melbook"):
        cut.results.finished_cutting(folder, "sample")


@pytest.mark.slow
def test_wav2vec2_cuts_an_untidy_take():
    take = splice_take(demo_corpus(), "take", lines=4)
    clips = cut_recording(take.recording, take.script).clips()
    said = [line for clip in clips for line in lines_in(clip, take.truth)]
    assert said == [line for line in take.truth if not line.fault]
    assert all(clip.texts[0] in line.text for clip, line in zip(clips, said, strict=True))
    assert sum(len(clip.texts[0]) for clip in clips) > 0.8 * sum(len(line.text) for line in said)


@pytest.mark.slow
def test_whisper_writes_the_words_of_each_clip():
    take = splice_take(demo_corpus(), "take", lines=2)
    clips = cut_recording(take.recording).clips()
    said = [" ".join(line.text for line in lines_in(clip, take.truth)) for clip in clips]
    assert len(clips) == 4 and score_transcripts(said, [clip.texts[0] for clip in clips]).word_error_rate < 8


class TestTwoSpeakers:
    @pytest.fixture
    def take(self, tmp_path_factory):
        """Every fourth line is read at two thirds of the speed, which makes the bundled woman a slow man."""
        folder, pieces, truth = tmp_path_factory.mktemp("dialogue"), [], []
        for number, line in enumerate(read_manifest(demo_corpus())[:12]):
            is_other, start = number % 4 == 1, sum(map(len, pieces)) / RATE
            samples = training_audio(line, RATE * 3 // 2 if is_other else RATE).mono()
            truth.append(Said(line.texts[0], start, start + len(samples) / RATE, "other" if is_other else None))
            pieces += [samples, np.zeros(RATE // 4, np.float32)]
        noise = np.random.default_rng(0).normal(0, 3e-4, sum(map(len, pieces))).astype(np.float32)
        write_audio(folder / "talk.flac", Audio(np.concatenate(pieces) / 2 + noise, RATE))
        (folder / "talk.txt").write_text("\n".join(said.text for said in truth))
        return Take(folder / "talk.flac", folder / "talk.txt", tuple(truth))

    @pytest.mark.parametrize(("speaker", "fault"), [(None, None), (2, "other")])
    def test_one_long_recording_gives_the_clips_of_one_of_them(self, take, oracle, speaker, fault):
        audit = audit_corpus(find_clips(take.recording, take.script), speaker=speaker)
        used = [said for clip in audit.usable() for said in lines_in(clip, take.truth)]
        assert used == [said for said in take.truth if said.fault == fault]
        assert "2 people seem to speak" in " ".join(audit.cautions()) and len(audit.samples()) == 2
