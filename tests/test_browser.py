"""JupyterLab and the report, in a real browser."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest

from helpers import ROOT, cli, wait_until
from melbook.runs import run_notebook

pytestmark = pytest.mark.slow
PATIENCE = 180_000


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("chromium is not on PATH: run scripts/install_test_programs.sh")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_page(viewport={"width": 1200, "height": 9000})
        browser.close()


def listening_addresses(server):
    return {
        each.laddr.ip
        for child in psutil.Process(server.pid).children(recursive=True)
        for each in child.net_connections()
        if each.status == "LISTEN"
    }


@pytest.fixture
def lab(small_folder):
    """`make lab`, on a copy of the course in which the training is short."""
    assert cli("init", "course") == 0
    notebook = Path("course/01_train_voice.ipynb")
    changes = {
        "corpus: Path | None = None": f"corpus: Path | None = Path('{small_folder}')",
        "minutes: float = 5.0": "minutes: float = 0.2",
        json.dumps('= "facebook/wav2vec2-base-960h"')[1:-1]: "= None",
    }
    for old, new in changes.items():
        notebook.write_text(notebook.read_text().replace(old, new))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--no-browser --allow-root --port={port} --notebook-dir={Path('course').absolute()}"
    flags += " --LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    flags += " --LabApp.extension_manager=readonly"
    private = {
        f"JUPYTER{name}_DIR": str(Path(name).absolute())
        for name in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES", "LAB_SETTINGS")
    }
    with Path("log").open("w") as log:
        server = subprocess.Popen(
            ["make", "-C", ROOT, "-o", ".venv/.ready", "lab", f"ARGS={flags}"],
            stderr=log,
            env=os.environ | private,
            start_new_session=True,
        )
    try:
        wait_until(lambda: "token=" in Path("log").read_text() or server.poll() is not None)
        wait_until(lambda: server.poll() is not None or listening_addresses(server))  # the token is logged first
        assert listening_addresses(server) == {"127.0.0.1"}
        yield f"http://127.0.0.1:{port}", re.search(r"token=(\w+)", Path("log").read_text())[1]
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def run_all(page, lab, name):
    page.goto(f"{lab[0]}/doc/tree/{name}?token={lab[1]}")
    # The notebook's own indicator says idle before there is a kernel, and Run All is then ignored.
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for(timeout=PATIENCE)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Run All Cells", exact=True).click()


def test_the_course_in_jupyterlab(lab, page):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{lab[0]}/api/contents")

    run_all(page, lab, "01_train_voice.ipynb")
    page.wait_for_function(
        "(bar => bar && bar.value > 0 && bar.value < 1)(document.querySelector('.jp-OutputArea progress'))",
        timeout=PATIENCE,
    )
    page.locator(".jp-OutputArea").get_by_text("Try it: melbook speak").wait_for(timeout=PATIENCE)
    assert page.locator(".jp-OutputArea img").count() == 3 and page.locator(".jp-OutputArea audio").count() == 4
    assert page.locator(".jp-OutputArea progress").evaluate_all("bars => bars.map(bar => bar.value)") == [1]

    run_all(page, lab, "02_spectrograms.ipynb")
    page.locator(".jp-OutputArea th", has_text="resynthesis_error").wait_for(timeout=PATIENCE)
    assert page.locator(".widget-slider").count() == 3
    before = page.locator(".widget-output img").get_attribute("src")
    page.locator(".widget-slider .noUi-base").last.click(position={"x": 10, "y": 2})
    page.wait_for_function(
        "old => (document.querySelector('.widget-output img')?.src ?? old) !== old", arg=before, timeout=PATIENCE
    )


def test_a_report_needs_no_network_and_shows_markup_as_text(page, small_folder):
    shutil.copytree(small_folder, "corpus")
    lines = Path("corpus/metadata.csv").read_text().splitlines()[:3]
    Path("corpus/metadata.csv").write_text("\n".join([*lines, "<img src=x onerror=alert(1)>|<b>Hi</b>"]))
    folder = run_notebook(
        "train_voice", {"corpus": "corpus", "steps": 2, "recogniser": None, "text_mode": "characters"}
    )
    audit = run_notebook("audit_corpus", {"corpus": "corpus"})
    requests = []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))
    for run in (audit, folder):
        page.goto((run / "report.html").as_uri())
        assert (
            "<img src=x onerror=alert(1)>" in page.inner_text("body") and page.locator("img[src=x], td b").count() == 0
        )
    page.wait_for_function("[...document.querySelectorAll('audio')].every(player => player.duration > 0.1)")
    assert (
        page.locator("audio").count() == 4
        and page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 3
    )
    assert [url for url in requests if not url.startswith(("data:", "file:"))] == []
