"""The server's page, used by keyboard in a real browser."""

from pathlib import Path

import numpy as np
import pytest

from exported import exportable_voice
from helpers import wait_until
from melbook.media import read_audio
from melbook.speech import SourceFilter
from melbook.speech.serving.access import Access
from served import Gate, served
from test_browser import page  # noqa: F401

pytestmark = pytest.mark.slow

LISTENER = """
window.played = []; window.stops = 0;
const { start, stop } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function (at) { played.push(this.buffer); start.call(this, at); };
AudioBufferSourceNode.prototype.stop = function () { stops++; stop.call(this); };
"""
TEXT = "<b>Good</b> morning. My friend ☃"


def test_the_page_speaks_stops_saves_and_downloads_by_keyboard(page, monkeypatch):  # noqa: F811
    voice, addresses, errors = exportable_voice(vocoder=SourceFilter(8, 1)), [], []
    page.set_viewport_size({"width": 320, "height": 640})
    page.add_init_script(LISTENER)
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    keys, status = page.keyboard, page.get_by_role("status")
    with served({"mine": voice}, Access(token="a-dummy-token")) as server:
        page.goto(server.url)
        page.get_by_label("token").press_sequentially("a-dummy-token\n")
        page.get_by_role("option", name="mine").wait_for(state="attached")
        page.get_by_label("Speed").select_option("2")
        keys.type(TEXT + "\n")
        status.get_by_text("left out").wait_for()
        wanted = list(voice.stream(TEXT, speed=2, quiet=True))
        played = page.evaluate("played.flatMap((buffer) => [...buffer.getChannelData(0)])")
        np.testing.assert_allclose(played, np.concatenate([each.mono(24_000) for each in wanted]), atol=1e-3)

        keys.press("Tab"), keys.press("Tab"), keys.press("Tab"), keys.press("Enter")
        status.get_by_text("Saved").wait_for()
        with page.expect_download() as download:
            keys.press("Tab"), keys.press("Enter")
        seconds = read_audio(download.value.path()).seconds
        assert seconds == pytest.approx(sum(each.seconds for each in wanted), abs=0.2)
        assert page.get_by_role("list", name="History").get_by_role("button").first.inner_text() == TEXT
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert all(min(box["width"], box["height"]) >= 44 for box in boxes(page))

        gate = Gate(voice, monkeypatch)
        gate.allow(1)
        page.get_by_label("What to say").fill("Good morning. " * 50)
        keys.press("Enter")
        wait_until(lambda: page.evaluate("played.length") > len(wanted))
        stops = page.evaluate("stops")
        with page.expect_event("requestfailed"):
            keys.press("Escape")
        gate.allow()
        wait_until(lambda: not server.service.requests)
        assert page.evaluate("stops") > stops and len(gate.begun) < 25
        assert all(address.startswith(server.url) for address in addresses)

    with served({"mine": voice}) as server:
        page.goto(server.url)
        page.get_by_role("button", name=f"Remove: {TEXT}").press("Enter")
        status.get_by_text("Removed").wait_for()
    assert not Path("phrases.txt").read_text() and not errors


def boxes(page):  # noqa: F811
    return [each.bounding_box() for each in page.locator("button:visible, select, textarea").all()]
