"""The recorder and the review in JupyterLab, with a WAV file for a microphone."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from live_kernels import copy_with
from melbook.corpus import read_manifest
from melbook.recording import read_takes
from test_browser import PATIENCE, lab, run_all  # noqa: F401 (lab is a fixture)

pytestmark = pytest.mark.slow
RATE = 44_100  # of Chromium's fake microphone
NOTEBOOK, FOLDER = "17_record_voice.ipynb", Path("course/my_voice")
# They sound alike, so they keep their order.
PROMPTS = [f"Pay <b>$6</b> and $7 <img src=x> today{mark}" for mark in ".!?"]
# The first widget of the session misses the two seconds that anywidget gives it to load.
TOO_BUSY_AT_FIRST = """
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (milliseconds) => {
        if (milliseconds !== 2000 || sessionStorage.busy) return timeout(milliseconds);
        sessionStorage.busy = window.wasTooBusy = true;
        const signal = new EventTarget();
        queueMicrotask(() => signal.dispatchEvent(new Event("abort")));
        return signal;
    };"""


@pytest.fixture
def source():
    """Steady noise, which a browser's processing would change most. The left input of the two is unplugged."""
    samples = np.random.default_rng(0).integers(-8000, 8000, 5 * RATE, dtype=np.int16)
    soundfile.write("microphone.wav", np.stack([0 * samples, samples], axis=1), RATE)
    return samples


@pytest.fixture
def page(source):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH: run scripts/install_test_programs.sh")
    flags = ["--disable-gpu", "--disable-quic", "--deny-permission-prompts", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={Path('microphone.wav').absolute()}")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 1800})
        page.set_default_timeout(PATIENCE)
        yield page


def share_from(source, path):
    """The share of a take that is the source's very samples, in their order.

    A loaded machine drops some sound, or fills in zeros, so short pieces are looked for one by one.
    """
    samples, rate = soundfile.read(path)
    assert rate == RATE and samples.ndim == 1
    whole = np.round(samples * 32768).astype(np.int16)
    pieces = [piece.tobytes() for piece in whole.reshape(-1, 32) if piece.any()]
    places = list(map(source.tobytes().find, pieces))
    return np.mean(np.diff(places) == len(pieces[0]))


def wait_for(page, part, text):
    page.locator(f".melbook-recorder [data-part={part}]").filter(has_text=text).wait_for()


def record(page, name):
    """By the keyboard alone. The widget's clock counts samples, so the take's length does not depend on the load."""
    page.keyboard.press("Space")
    wait_for(page, "clock", re.compile(r"^[1-9]"))
    page.keyboard.press("Space")
    wait_for(page, "status", f"Saved as {name}")


def test_recording_in_jupyterlab(lab, page, source):  # noqa: F811
    Path("course/prompts.txt").write_text("\n".join(PROMPTS))
    notebook = Path("course", NOTEBOOK)
    before, after = notebook.read_text().split("prompts: Optional[Path] = None")
    notebook.write_text(f"{before}prompts: Optional[Path] = Path('prompts.txt'){after}")
    page.add_init_script(TOO_BUSY_AT_FIRST)
    run_all(page, lab, NOTEBOOK)
    wait_for(page, "prompt", PROMPTS[0])
    assert page.evaluate("window.wasTooBusy")
    wait_for(page, "status", "Not recorded yet")
    assert page.locator(".melbook-recorder :is(b, img)").count() == 0

    page.get_by_role("button", name="Record", exact=True).click()
    wait_for(page, "warnings", "The microphone was refused. Allow it")
    assert not FOLDER.exists()

    page.context.grant_permissions(["microphone"])
    cells = page.locator(".jp-CodeCell").count()
    for key in "abm":  # JupyterLab would add two cells, and turn this one into Markdown
        page.keyboard.press(key)
    record(page, "take_0001.wav")
    wait_for(page, "warnings", "Noise")
    first = (FOLDER / "take_0001.wav").read_bytes()
    record(page, "take_0002.wav")
    assert (FOLDER / ".set_aside/take_0001.wav").read_bytes() == first

    page.keyboard.press("Space")
    wait_for(page, "status", "Recording")
    page.keyboard.press("Escape")
    wait_for(page, "status", "Cancelled. Saved as take_0002.wav")
    record(page, "take_0003.wav")
    page.keyboard.press("u")
    wait_for(page, "status", "Undone. Saved as take_0002.wav")

    page.evaluate(
        """() => {
            const start = AudioBufferSourceNode.prototype.start;
            AudioBufferSourceNode.prototype.start = function () {
                window.played = [...this.buffer.getChannelData(0).slice(-500)];
                start.call(this);
            };
        }"""
    )
    page.keyboard.press("p")
    played = page.wait_for_function("window.played").json_value()
    assert played == soundfile.read(FOLDER / "take_0002.wav")[0][-500:].tolist()
    page.keyboard.press("ArrowRight")
    wait_for(page, "prompt", PROMPTS[1])
    record(page, "take_0004.wav")
    assert page.locator(".jp-CodeCell").count() == cells

    run_all(page, lab, NOTEBOOK)  # this loads the page again
    page.locator(".jp-OutputArea").get_by_text("holds 2 takes").wait_for()
    wait_for(page, "prompt", PROMPTS[2])
    minutes = sum(take.seconds for take in read_takes(FOLDER)) / 60
    wait_for(page, "total", f"2 recorded, {minutes:.1f} minutes")
    page.get_by_role("spinbutton", name="Prompt").fill("1")
    page.keyboard.press("Enter")
    wait_for(page, "status", "Saved as take_0002.wav")

    records = read_manifest(FOLDER)
    assert [record.texts[0] for record in records] == PROMPTS[:2]
    assert all(share_from(source, record.paths[0]) > 0.8 for record in records)

    page.get_by_role("link", name="make your voice").click()
    page.locator(".cm-line", has_text=str(FOLDER.absolute())).wait_for()


def test_reviewing_in_jupyterlab(lab, page):  # noqa: F811
    listed, stored = Path("course/my clips/metadata.csv"), Path(os.environ["MELBOOK_CORRECTIONS"])
    rows = [line.split("|")[:2] for line in listed.read_text().splitlines()]
    right, rows[0][1], rows[1][1] = rows[0][1], rows[1][1], f"<b>{rows[0][1]}</b>"
    listed.write_text("".join(f"{name}|{text}\n" for name, text in rows))
    copy_with("audit_corpus", {"corpus": "my clips"}, "course/audit.ipynb")
    page.set_viewport_size({"width": 1100, "height": 6000})
    try:
        run_all(page, lab, "audit.ipynb")
        first, second = (page.get_by_role("group", name=name) for name, _ in rows[:2])
        assert second.get_by_role("textbox").input_value() == rows[1][1]
        first.get_by_role("button", name="Play").click()
        first.get_by_role("button", name="Stop").wait_for()
        first.get_by_role("textbox").fill(right)
        first.get_by_text("Saved: kept").wait_for()
        second.get_by_role("button", name="Drop").click()
        second.get_by_text("Saved: dropped").wait_for()
        assert [each["keep"] for each in json.loads(stored.read_text())["corrections"]] == [True, False]

        run_all(page, lab, "audit.ipynb")
        page.locator(".jp-OutputArea").get_by_text("1 clip dropped, 1 text corrected").first.wait_for()
        second.get_by_text("Saved: dropped").wait_for()
        newest = max(Path("course/runs").glob("*/clean.jsonl"), key=os.path.getmtime)
        assert [each.texts[0] for each in read_manifest(newest)] == [right, *(text for _, text in rows[2:])]
    finally:
        stored.unlink(missing_ok=True)  # other tests have these recordings too
