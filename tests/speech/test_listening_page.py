"""The listening test's page in a real browser. A script takes the test by ear, with no sight of the key."""

import base64
import io
import json
from pathlib import Path

import pytest
import soundfile

from melbook.media import write_audio
from melbook.runs import read_record, run_notebook
from melbook.speech import read_answers, write_listening_test
from melbook.speech.listening.key import read_key
from test_browser import page  # noqa: F401
from tones import OPINIONS, heard_as, readings, script_answers

pytestmark = pytest.mark.slow

EAR = """
window.played = [];
const { play } = HTMLMediaElement.prototype;
HTMLMediaElement.prototype.play = function () {
  played.push(this.src);
  this.playbackRate = 8;
  return window.held ? Promise.resolve() : play.call(this);
};
"""


def opened(context, init=""):
    tab = context.new_page()
    tab.add_init_script(EAR + init)
    tab.on("pageerror", lambda error: pytest.fail(str(error)))
    tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or pytest.fail(request.url))
    tab.goto(Path("test/listening_test.html").absolute().as_uri())
    return tab


def choice(tab):
    """Listen to the end, and return the place of the right answer."""
    tab.get_by_role("status").get_by_text("Choose an answer").wait_for()
    sources = tab.evaluate("played.splice(0)")
    sounds = [soundfile.read(io.BytesIO(base64.b64decode(each.partition(",")[2]))) for each in sources]
    opinions = [OPINIONS[heard_as(*sound)] for sound in sounds]
    return 2 * (opinions[1] > opinions[0]) if tab.get_by_role("radio").count() == 3 else opinions[-1] - 1


def saved(tab, press):
    with tab.expect_download() as download:
        press()
    download.value.save_as(path := Path("answers", download.value.suggested_filename))
    return json.loads(path.read_text())


def by_keyboard(browser, count):
    tab = opened(browser.new_context())
    keys = tab.keyboard
    keys.press("Tab"), keys.press("Space")
    assert len(tab.evaluate("played.splice(0)")) == 1
    keys.press("Tab"), keys.press("Enter")
    tab.evaluate("window.held = true")
    keys.press("Enter"), keys.press("3"), keys.press("Enter")  # an answer before the sound has ended
    assert tab.get_by_text(f"question 1 of {count}").is_visible() and not tab.locator(":checked").count()
    tab.evaluate("window.held = false")
    keys.press("p")
    for number in range(count):
        if number == 6:
            tab.reload()
            assert tab.get_by_text("You go on from question 7").is_visible()
        if tab.get_by_role("button", name="Continue").is_visible():
            keys.press("Enter")
        right = choice(tab)
        if number == 4:  # a slip, which is mended from the next question
            keys.press("3"), keys.press("Enter")
            choice(tab)
            keys.press("Tab"), keys.press("Tab"), keys.press("Tab"), keys.press("Enter")
            assert tab.get_by_role("radio", name="Fair").is_checked()
        keys.press(str(right + 1)), keys.press("Enter")
    first = saved(tab, lambda: keys.press("Enter"))
    assert json.loads(tab.locator("textarea").input_value()) == first
    tab.on("dialog", lambda dialog: dialog.accept())
    keys.press("Tab"), keys.press("Tab"), keys.press("Enter"), keys.press("Tab"), keys.press("Enter")
    tab.reload()
    assert tab.get_by_role("button", name="Begin").is_visible()
    return first


def on_a_phone(browser, count):
    phone = browser.new_context(viewport={"width": 320, "height": 568}, is_mobile=True, has_touch=True)
    tab = opened(phone, "Storage.prototype.setItem = () => { throw new Error('no storage'); };")
    tab.get_by_role("button", name="Begin").tap()
    assert tab.get_by_text("cannot keep your progress").is_visible()
    for _ in range(count):
        is_new_part = tab.get_by_role("button", name="Continue").is_visible()
        if is_new_part:
            tab.get_by_role("button", name="Continue").tap()
        tab.locator("label").nth(choice(tab)).tap()
        if is_new_part:
            boxes = [each.bounding_box() for each in tab.locator("button:visible, label").all()]
            assert all(box["height"] >= 44 and box["y"] + box["height"] <= 568 for box in boxes)
            assert tab.evaluate("document.documentElement.scrollWidth") == 320
            assert tab.get_by_role("button", name="Back").is_disabled()
        tab.get_by_role("button", name="Next").tap()
    return saved(tab, tab.get_by_role("button", name="Save my answers").tap)


def test_scripts_take_the_test_by_keyboard_and_on_a_phone(page):  # noqa: F811
    test = write_listening_test("test", readings(3, seconds=0.3))
    first, second = (take(page.context.browser, len(test.questions)) for take in (by_keyboard, on_a_phone))
    assert first["listener"] != second["listener"] and first["answers"] != second["answers"]
    assert not any(name in json.dumps(first) for name in OPINIONS)
    ratings = read_answers("answers")
    assert ratings.source == "scripts" and len(ratings.kept) == 2
    for row in ratings.answers():
        assert row["answer"] == (1 if row["part"] == "ab" else OPINIONS[row["system"]])


def test_the_notebook_writes_a_test_of_folders_and_a_later_run_reads_its_answers():
    given = readings(4)
    for name, sounds in (given.sounds | {"corpus": given.recordings}).items():
        for clip, sound in zip(given.ids, sounds, strict=True):
            write_audio(f"{name}/{clip}.wav", sound)
    Path("corpus/metadata.csv").write_text("".join(f"{clip}.wav|Good morning, {clip}.\n" for clip in given.ids))
    parameters = {"systems": ["worse", "better"], "test": "corpus"}
    test = read_key(run_notebook("listening_test", parameters))
    for name in "abc":
        script_answers(test, name)
    folder = run_notebook("listening_test", parameters | {"answers": "answers"})
    metrics = read_record(folder)["metrics"]
    assert (metrics["source"], metrics["scripted_mos_better"], metrics["kept"]) == ("scripts", 4, 3)
    assert "mos_better" not in metrics and not (folder / "listening_test.html").exists()
    assert "came from scripts" in (folder / "report.html").read_text().partition("</header>")[0]
    for name in ("answers", "means", "differences"):
        assert all('"script' in line for line in (folder / f"{name}.csv").read_text().splitlines()[1:])
