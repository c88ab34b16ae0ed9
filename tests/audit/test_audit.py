import csv
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image, ImageDraw
from skimage import data

from helpers import SHARED, tone
from melbook import MelbookError
from melbook.audit import Audit, Finding, audit_corpus
from melbook.audit.duplicates import earlier_twins
from melbook.audit.measuring import Measured
from melbook.corpus import Record, demo_corpus, prepare_corpus, read_manifest
from melbook.corpus.clips import training_audio
from planted_faults import plant_faults
from videos import add_tone, write_video


def kinds(audit):
    return {(Path(audit.records[finding.index].id).stem, finding.kind) for finding in audit.findings}


def test_planted_faults_are_found_and_good_clips_are_not_flagged():
    planted = plant_faults(read_manifest(demo_corpus())[:54], "spoiled", each=3)
    audit = audit_corpus(planted.train, test=planted.test)
    scores = planted.score(audit)
    assert scores.pop("false_alarms") <= 0.02 and set(scores.values()) == {1}, scores
    clean, _ = audit.write("out")
    assert read_manifest(clean) == audit.clean() and audit.symbol_counts["ə"] > 20
    with pytest.raises(MelbookError, match="overwrite"):
        audit_corpus(clean, speech=False).write("out")


def behind(record, backing):
    """The clip with `backing(seconds)` 15 dB below it."""
    speech = record.sound().mono(16_000)
    sound = backing(np.arange(len(speech)) / 16_000)
    soundfile.write(f"{record.id}.wav", (speech + sound * speech.std() / sound.std() / 5.6) / 2, 16_000)
    return replace(record, paths=(str(Path(f"{record.id}.wav").absolute()),))


def test_music_is_reported_and_its_clips_are_kept_but_a_hum_is_no_music():
    def tune(time):
        return sum(np.sin(2 * np.pi * root * 2 ** (np.floor(time * 2) * 5 % 12 / 12) * time) for root in (220, 330))

    def hum(time):
        return sum(np.sin(2 * np.pi * 50 * harmonic * time) / harmonic for harmonic in range(1, 12))

    records = list(read_manifest(demo_corpus())[:20])
    records[:4] = [behind(record, tune) for record in records[:4]]
    audit = audit_corpus(records, text_mode="characters")
    assert [(each.index, each.kind) for each in audit.findings] == [(index, "music") for index in range(4)]
    assert audit.usable() == audit.clean() == records and "clean, but for music" in repr(audit)
    assert "music behind the speech in 4 clips" in " ".join(audit.cautions())
    assert "music" not in audit_corpus(records[:4], speech=False).counts()
    assert "music" not in audit_corpus([behind(each, hum) for each in records[4:9]], text_mode="characters").counts()


def with_texts(records, order):
    return [replace(record, texts=records[other].texts) for record, other in zip(records, order, strict=True)]


def test_texts_are_checked_in_a_corpus_of_any_size(small_folder):
    records = read_manifest(small_folder)
    audit = audit_corpus(with_texts(records[:5], [0, 2, 1, 3, 4]), test=records[:1])
    assert kinds(audit) == {("demo_0001", "leak"), ("demo_0002", "transcript"), ("demo_0003", "transcript")}
    assert audit.usable() == records[3:5] and not audit_corpus(records[:1]).findings
    assert "not checked" in repr(audit_corpus(records[:2], text_mode="characters"))


@pytest.mark.filterwarnings("ignore:language is")
def test_no_voice_is_made_from_shifted_texts_or_in_the_wrong_language(small_folder):
    records = read_manifest(small_folder)[:6]
    with pytest.raises(MelbookError, match="do not say these texts"):
        prepare_corpus(audit_corpus(with_texts(records, [1, 2, 3, 4, 5, 0])))
    with pytest.raises(MelbookError, match=r"texts are in English.*Set language to en"):
        audit_corpus(records, language="nl").usable()


@pytest.mark.shared
def test_two_swapped_pairs_are_found_among_35_real_clips():
    records, order = read_manifest(SHARED / "speech/ws/train"), list(range(35))
    near = sorted(order, key=lambda index: records[index].sound().seconds)
    for one, other in (near[5:7], near[25:27]):
        order[one], order[other] = other, one
    found = {each.index for each in audit_corpus(with_texts(records, order)).findings if each.kind == "transcript"}
    assert found >= {*near[5:7], *near[25:27]} and len(found) <= 5


def test_slides_that_differ_in_a_word_are_no_copies():
    def slide(name, words, size=(1280, 720)):
        picture = Image.new("RGB", (1280, 720), "white")
        pen = ImageDraw.Draw(picture)
        pen.rectangle((0, 0, 1280, 130), "navy"), pen.ellipse((950, 350, 1200, 600), "orange")
        pen.text((80, 250), f"Sales in the year: {words}", "black", font_size=28)
        picture.resize(size).save(name)

    slide("a.png", "rose"), slide("b.png", "fell"), slide("c.png", "2024"), slide("d.png", "2025")
    slide("e.jpg", "fell", (640, 360)), slide("f.jpg", "2025")
    found = {(each.index, each.reason) for each in audit_corpus(".").findings}
    assert found == {(4, "the same as b.png"), (5, "the same as d.png")}


def test_noisy_clips_are_left_out_of_a_voice_only_if_they_can_be_spared():
    def audited(*kinds):
        records = tuple(Record((f"{n}.wav",), ("Hi.",), id=str(n)) for n in range(10))
        findings = tuple(Finding(n, kind, "why") for n, kind in enumerate(kinds))
        return Audit(records, findings, None, {}, (), language="nl")

    few, many = audited("noisy", "rate"), audited("duplicate", "noisy", "noisy")
    assert [each.id for each in few.usable()] == list("123456789") == [each.id for each in many.usable()]
    assert few.usable().language == "nl"
    assert few.cautions() == ["1 faulty clip was left out (noisy: 1). rejects.csv has the reasons."]
    assert many.cautions()[1] == "2 clips are noisy, but could not be spared."
    with pytest.raises(MelbookError, match="0: why"):
        audited(*["broken"] * 10).usable()


@pytest.mark.parametrize(
    ("gains", "cancels"), [((1, -1), True), ((1, -0.95), True), ((1, 0), False), ((1,) + (0,) * 15, False)]
)
def test_an_inverted_channel_is_left_aside_and_dead_ones_are_harmless(gains, cancels):
    soundfile.write("a.wav", np.outer(tone(), gains), 16_000)
    record = Record(("a.wav",), ("a tone",))
    audit = audit_corpus([record], speech=False)
    assert ("a.wav cancel when mixed" in repr(audit)) == cancels and "silent" not in audit.counts()
    assert np.corrcoef(training_audio(record, 16_000).mono(), tone())[0, 1] > 0.999


def test_images_and_video():
    cat = Image.fromarray(data.chelsea())
    cat.save("cat.png"), cat.resize((200, 133)).save("copy.jpg"), Image.fromarray(data.coffee()).save("cup.jpg")
    Image.fromarray(np.full((9, 9, 3), 99, np.uint8)).save("flat.png")
    Path("half.jpg").write_bytes(Path("cup.jpg").read_bytes()[:9000])
    write_video("a.mp4"), write_video("b.mkv"), write_video("other.mp4", rotation=180)
    names = ["cat.png", "copy.jpg", "cup.jpg", "flat.png", "half.jpg", "=1+1.jpg", "a.mp4", "b.mkv", "other.mp4"]
    Path("list.csv").write_text(
        "file,caption\n" + "".join(f"{name},one\n" for name in names) + "cat.png,another caption\n"
    )
    audit = audit_corpus("list.csv")
    assert kinds(audit) == {
        ("copy", "duplicate"),
        ("flat", "blank"),
        ("half", "broken"),
        ("=1+1", "missing"),
        ("b", "duplicate"),
    }
    with audit.write(".")[1].open(newline="") as file:
        assert "'=1+1.jpg" in [row["id"] for row in csv.DictReader(file)]


def test_a_files_kind_comes_from_its_streams():
    for name, seconds in (("a", 1), ("b", 2)):
        with av.open(f"{name}.webm", "w") as container:
            container.mux(add_tone(container, "libopus", seconds))
    write_video("c.mp4"), Path("d.webm").write_bytes(b"not a recording")
    for name in "abcd":
        Path(f"{name}.txt").write_text("Ah.")
    audit = audit_corpus(".", speech=False)
    assert [each.media_type for each in audit.records] == ["audio", "audio", "video", "video"]
    assert {name for name, kind in kinds(audit) if kind == "broken"} == {"d"}
    assert audit.measures["seconds"][:2].tolist() == pytest.approx([1, 2], abs=0.05)
    assert "taken for transcripts" in repr(audit_corpus(read_manifest(".")[:2]))


def test_the_search_for_copies_finds_what_comparing_every_pair_finds():
    random = np.random.default_rng(0)
    prints = random.normal(size=(1500, 200)) + random.normal(size=200)  # all rather alike, as one voice's clips are
    noise = random.normal(size=(600, 200)) * random.uniform(0.2, 0.6, (600, 1))  # on both sides of the threshold
    prints = random.permutation(np.concatenate([prints, prints[:600] + noise, prints[[-1] * 100]]))
    prints = (prints / np.linalg.norm(prints, axis=1, keepdims=True)).astype(np.float32)
    alike = np.tril(prints @ prints.T > 0.95, -1)
    expected = {int(row): int(alike[row].argmax()) for row in np.flatnonzero(alike.any(axis=1))}
    found = {index: twin for index, twin, _ in earlier_twins([Measured(fingerprint=each) for each in prints])}
    assert found == expected and 400 < len(found) < 600
