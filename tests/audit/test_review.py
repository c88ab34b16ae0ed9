"""Corrections, from the widget's requests to the clips that a later run gets."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import ROOT
from melbook import MelbookError
from melbook.audit import audit_corpus, show_review
from melbook.audit.review import Review, doubtful_clips
from melbook.corpus import Manifest, Record, prepare_corpus, read_manifest
from melbook.corpus.corrections import corrected, save_correction
from melbook.cutting import find_clips


@pytest.fixture(autouse=True)
def store(monkeypatch, tmp_path):
    monkeypatch.setenv("MELBOOK_CORRECTIONS", str(tmp_path / "corrections.json"))


def page_of(clips):
    review, sent = Review(doubtful_clips(clips)), []
    review.send = lambda answer, buffers: sent.append(answer | {"buffers": buffers})

    def ask(action, **fields):
        review._handle_custom_msg({"id": "a", "action": action} | fields, [])
        return sent[-1]

    return ask


def test_decisions_outlive_the_run_and_a_move_of_the_recordings_and_can_be_undone(small_folder):
    shutil.copytree(small_folder, "mine")
    texts = [record.texts[0] for record in read_manifest("mine")]
    written = [texts[1], texts[2], texts[0], *texts[3:]]
    Path("mine/metadata.csv").write_text("".join(f"demo_{n:04d}|{text}\n" for n, text in enumerate(written, 1)))
    ask = page_of(audit_corpus(find_clips("mine")))
    assert [(clip["text"], clip["keep"]) for clip in ask("list")["clips"]] == [(text, None) for text in written[:3]]
    assert ask("play", index=1)["buffers"] == [read_manifest("mine")[1].sound().mono().tobytes()]
    assert "needs its words" in ask("save", index=0, text=" ", keep=True)["error"]
    for index, text, keep in [
        (0, "Half typ", True),
        (0, texts[0], True),
        (1, written[1], False),
        (2, written[2], True),
    ]:
        assert ask("save", index=index, text=text, keep=keep)["keep"] is keep

    audit = audit_corpus(find_clips(shutil.move("mine", "moved")))
    assert [record.texts[0] for record in audit.usable()] == [texts[0], *written[2:]]
    assert audit.cautions() == ["Your review is applied: 1 clip dropped, 1 text corrected and 1 kept as written."]
    assert prepare_corpus("moved", pitch=False).texts == [texts[0], *written[2:]]
    ask = page_of(audit)
    assert [clip["keep"] for clip in ask("list")["clips"]] == [True, False, True]
    assert [ask("save", index=index, text="", keep=None)["text"] for index in range(3)] == written[:3]
    assert [record.texts[0] for record in corrected(audit.manifest)] == written


def test_a_correction_that_no_longer_fits_is_told_and_not_applied():
    Path("a.wav").write_bytes(b"Only its checksum is read.")
    clip = Record(("a.wav",), ("One.",), start=1.0, end=4.0)
    save_correction(clip, "Won.", True)
    for changed in (replace(clip, end=6.0), replace(clip, texts=("Two.",))):
        result = corrected(Manifest([changed]))
        assert result == [changed] and "1 earlier correction is not applied" in result.notes[0]
    assert not corrected(Manifest([replace(clip, start=4.0, end=6.0)])).notes


def test_stored_corrections_open_and_damaged_ones_are_named():
    stored = json.loads((ROOT / "tests/stored/corrections-1.json").read_text())
    Path("a.wav").write_bytes(b"Only its checksum is read.")
    clips = Manifest([Record(("a.wav",), ("One.",), start=1.0, end=4.0)])
    Path("corrections.json").write_text(json.dumps(stored))
    assert corrected(clips)[0].texts == ("Won.",)
    for change, message in [({"format_version": 2}, "Upgrade"), ({"corrections": [{"keep": "no"}]}, "is damaged")]:
        Path("corrections.json").write_text(json.dumps(stored | change))
        with pytest.raises(MelbookError, match=rf"corrections\.json.*{message}"):
            corrected(clips)


def test_every_doubtful_clip_is_offered_the_worst_first(capsys):
    doubts = [None, "high", 0.1, *(0.5 + n / 100 for n in range(40))]
    clips = [Record(("a.wav",), ("Hi.",), id=str(n), extras={"doubt": doubt}) for n, doubt in enumerate(doubts)]
    assert [int(clip["name"]) for clip in page_of(clips)("list")["clips"]] == list(range(42, 2, -1))
    show_review(clips)
    assert "40 clips" in capsys.readouterr().out


def test_a_clip_that_no_decision_could_bring_back_is_not_offered():
    clips = [Record(("absent.wav",), (), id="a"), Record(("gone.wav",), ("Hi.",), id="b", extras={"doubt": 0.9})]
    assert not doubtful_clips(audit_corpus(clips, speech=False))


def test_a_decision_that_could_not_be_applied_is_refused():
    with pytest.raises(MelbookError, match="only for files on this computer"):
        save_correction(Record(("http://127.0.0.1/a.wav",), ("Hi.",)), "Hi.", True)
