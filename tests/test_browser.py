"""JupyterLab and the report, in a real browser."""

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

from helpers import ROOT, TINY, cli, wait_until
from live_kernels import contents, copy_with
from melbook.runs import read_record, run_notebook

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
        opened = browser.new_page(viewport={"width": 1200, "height": 9000})
        opened.set_default_timeout(PATIENCE)
        yield opened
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
    shutil.copytree(small_folder, "course/my clips")
    Path("course/deeper").mkdir()  # paths must start where JupyterLab did, and not at the notebook
    tiny = {"corpus": "my clips", "steps": 60, "options": TINY["duration"] | {"batch_frames": 600}, "recogniser": None}
    copy_with("train_voice", tiny | {"test_sentences": 1}, "course/deeper/copy.ipynb")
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


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.get_by_role("menuitem", name=re.compile(f"^{item}")).first.click()


def open_notebook(page, lab, name):
    page.goto(f"{lab[0]}/doc/tree/{name}?token={lab[1]}")
    # The notebook's own indicator says idle before there is a kernel, and Run All is then ignored.
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for(timeout=PATIENCE)


def run_all(page, lab, name):
    open_notebook(page, lab, name)
    choose(page, "Run", "Run All Cells$")


def wait_for_output(page, text):
    page.locator(".jp-OutputArea").get_by_text(text).first.wait_for(timeout=PATIENCE)


def select_cell(page, text):
    cell = page.locator(".jp-CodeCell").filter(has=page.locator(".cm-content", has_text=text))
    cell.locator(".jp-InputPrompt").click()
    return cell


def test_a_voice_is_stopped_carried_on_and_made_again_in_jupyterlab(lab, page):
    open_notebook(page, lab, "deeper/copy.ipynb")
    choose(page, "File", "Rename")  # the kernel has started, and is not told
    page.locator(".jp-Dialog input").fill("my_voice.ipynb")
    page.keyboard.press("Enter")
    wait_until(Path("course/deeper/my_voice.ipynb").exists)
    choose(page, "Run", "Run All Cells$")
    page.wait_for_function(
        "(bar => bar && bar.value > 0 && bar.value < 1)(document.querySelector('.jp-OutputArea progress'))",
        timeout=PATIENCE,
    )
    choose(page, "Kernel", "Interrupt Kernel")
    wait_for_output(page, "stopped and saved")
    (first,) = Path("course/runs").absolute().iterdir()
    wait_until((first / "report.html").exists)
    assert read_record(first)["status"] == "interrupted" and read_record(first)["notebook"] == "my_voice"
    assert "KeyboardInterrupt" not in page.inner_text(".jp-Notebook")

    select_cell(page, "training = fit(")
    choose(page, "Run", "Run Selected Cell and All Below")
    wait_for_output(page, "Try it")
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for(timeout=PATIENCE)
    assert read_record(first)["status"] == "completed" and "<audio" in (first / "report.html").read_text()
    assert page.locator(".jp-OutputArea progress").evaluate_all("bars => bars.map(bar => bar.value)") == [1]
    command = page.locator(".jp-OutputArea code", has_text="speak").inner_text()
    subprocess.run(command, shell=True, check=True)  # pasted into a shell in another folder
    assert Path("hello.wav").exists()

    before = contents(first)
    select_cell(page, "steps: Optional[int] = 60").locator(".cm-line", has_text="seed: int = 0").click()
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")
    page.keyboard.type("seed: int = 7")
    page.keyboard.press("Control+Enter")
    select_cell(page, "training = fit(")
    choose(page, "Run", "Run Selected Cell and All Below")
    wait_for_output(page, "seed is now 7")
    assert list(first.parent.iterdir()) == [first]
    select_cell(page, "run = start_run(")
    choose(page, "Run", "Run Selected Cell and All Below")
    wait_until(lambda: len(list(first.parent.glob("*/report.html"))) == 2, seconds=PATIENCE / 1000)
    (second,) = set(first.parent.iterdir()) - {first}
    assert (read_record(second)["status"], read_record(second)["parameters"]["seed"]) == ("completed", 7)
    assert (second / "voice.safetensors").exists() and contents(first) == before


def test_sliders_work_in_jupyterlab_and_strangers_are_kept_out(lab, page):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{lab[0]}/api/contents")

    run_all(page, lab, "02_spectrograms.ipynb")
    wait_until(lambda: list(Path("course/runs").glob("*/report.html")), seconds=PATIENCE / 1000)
    page.locator(".widget-output img").wait_for(timeout=PATIENCE)
    assert page.locator(".widget-slider").count() == 3
    before = page.locator(".widget-output img").get_attribute("src")
    page.locator(".widget-slider .noUi-base").last.click(position={"x": 10, "y": 2})
    page.wait_for_function(
        "old => (document.querySelector('.widget-output img')?.src ?? old) !== old", arg=before, timeout=PATIENCE
    )


def test_a_word_is_directed_in_jupyterlab(lab, page):
    run_all(page, lab, "22_direct_voice.ipynb")
    wait_until(lambda: list(Path("course/runs").glob("*/report.html")), seconds=PATIENCE / 1000)
    result = page.locator(".widget-output")
    result.get_by_text('volume="+3dB">never<').wait_for()
    before = result.locator("img").get_attribute("src")
    page.locator(".widget-toggle-button", has_text="took").click()
    page.locator(".widget-readout").first.get_by_text("0.00").wait_for()
    page.locator(".widget-slider .noUi-base").last.click()
    result.get_by_text(re.compile(r'>never<.* took <break time="\d+ms"/> the')).wait_for()
    assert result.locator("img").get_attribute("src") != before and result.locator("audio").count() == 2
    page.locator(".widget-text input").fill("Tea & cake?")
    page.keyboard.press("Enter")
    result.get_by_text("<speak>Tea &amp; cake?</speak>").wait_for()
    assert page.locator(".widget-toggle-button").count() == 3


def test_a_report_needs_no_network_and_shows_markup_as_text(page, small_folder):
    shutil.copytree(small_folder, "corpus")
    lines = Path("corpus/metadata.csv").read_text().splitlines()[:3]
    Path("corpus/metadata.csv").write_text("\n".join([*lines, "<img src=x onerror=alert(1)>|<b>Hi</b>"]))
    folder = run_notebook(
        "train_voice",
        {"corpus": "corpus", "steps": 2, "recogniser": None, "text_mode": "characters", "test_sentences": 1},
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
    assert page.locator("header audio").count() == 2 and page.locator("audio").count() > 2
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 3
    page.set_viewport_size({"width": 390, "height": 844})  # a phone
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    edges = page.locator("audio").evaluate_all("players => players.map(each => each.getBoundingClientRect().right)")
    assert 0 < min(edges) <= max(edges) <= 390
    assert (
        page.locator("header audio").first.bounding_box()["y"] < 844
        and not page.locator(".input_area").first.is_visible()
    )
    assert [url for url in requests if not url.startswith(("data:", "file:"))] == []
