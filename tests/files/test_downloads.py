import base64
import hashlib
import random
import traceback
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import cli, serving, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import fetch_weights
from melbook.files.places import bundled, cache_folder
from melbook.files.remote import cached_path, download
from melbook.speech import Voice, load_base

STEP = 1 << 16  # what a dropped connection delivers
CONTENT = random.Random(0).randbytes(5 * STEP)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between tries, which are noted and not made. Ports are reused, so each test has its own cache."""
    monkeypatch.setenv("MELBOOK_CACHE", str(Path("cache").absolute()))
    monkeypatch.setattr("melbook.files.remote.time", SimpleNamespace(sleep=(waits := []).append))
    return waits


def flaky(requests, *, ranges=True, drops=3, status=None, changes=False):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Range"]))
            if status:
                return self.send_error(status)
            version = f'"{int(changes and len(requests) > 1)}"'
            content = (CONTENT[::-1] if changes and len(requests) == 1 else CONTENT) + self.path.encode()
            resuming = ranges and self.headers["Range"] and self.headers["If-Range"] == version
            start = int(self.headers["Range"][6:-1]) if resuming else 0
            self.send_response(206 if start else 200)
            self.send_header("ETag", version)
            self.send_header("Content-Length", str(len(content) - start))
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
            self.end_headers()
            self.wfile.write(content[start : start + STEP] if len(requests) <= drops else content[start:])

    return Handler


def test_a_dropped_download_resumes_and_is_cached_by_url(capsys):
    requests = []
    with serving(flaky(requests)) as server:
        first, again, other = (download(f"{server}/{folder}/w.pt") for folder in "aab")
    assert [span for _, span in requests] == [None, *(f"bytes={STEP * n}-" for n in (1, 2, 3)), None, None]
    assert first == again and (first.read_bytes(), other.read_bytes()) == (
        CONTENT + b"/a/w.pt",
        CONTENT + b"/b/w.pt",
    )
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("server_kind", [{"ranges": False}, {"changes": True}])
def test_pieces_that_do_not_belong_together_are_never_joined(server_kind):
    with serving(flaky([], drops=1, **server_kind)) as server:
        assert (
            download(f"{server}/w", sha256=hashlib.sha256(CONTENT + b"/w").hexdigest()).read_bytes() == CONTENT + b"/w"
        )


@pytest.mark.parametrize(
    ("server_kind", "tries", "message"),
    [({"status": 404}, 1, "404"), ({"status": 503}, 4, "503"), ({"drops": 0}, 1, "SHA-256")],
)
def test_a_failure_leaves_no_file(server_kind, tries, message):
    requests = []
    with serving(flaky(requests, **server_kind)) as server, pytest.raises(MelbookError, match=message):
        download(f"{server}/failing", sha256="0" * 64)
    assert len(requests) == tries and not cached_path(f"{server}/failing").exists()


def test_release_names_and_the_offline_message(monkeypatch):
    with serving(flaky([], drops=0)) as server:
        monkeypatch.setenv("MELBOOK_RELEASES", server)
        assert fetch_weights("Hayao:V2").read_bytes().endswith(b"/v1.1/GeneratorV2_gldv2_Hayao.pt")
        assert fetch_weights("hayao:v2.1") != fetch_weights("hayao:v2")
    with pytest.raises(MelbookError, match=rf"{server}/v1.0/generator_shinkai.pth.*put it at .*generator_shinkai.pth"):
        fetch_weights("shinkai")
    with pytest.raises(MelbookError, match="Did you mean 'hayao'"):
        fetch_weights("hayau")


NOON, LATER = "Mon, 02 Mar 2026 12:00:00 GMT", "Mon, 02 Mar 2026 12:00:30 GMT"


def scripted(requests, *answers):
    """Each answer is a status, its headers, and a slice of CONTENT."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, part = answers[len(requests)]
            requests.append(self.headers)
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(CONTENT[part])

    return Handler


@pytest.mark.parametrize(
    ("headers", "validator"),
    [
        ({"ETag": '"a"'}, '"a"'),
        ({"Last-Modified": NOON, "Date": LATER}, NOON),
        ({"Last-Modified": NOON, "Date": NOON}, None),
        ({"ETag": 'W/"a"', "Last-Modified": NOON, "Date": LATER}, None),
        ({}, None),
    ],
)
def test_only_a_strong_validator_lets_a_download_resume(headers, validator):
    requests, headers = [], headers | {"Content-Length": len(CONTENT)}
    with serving(scripted(requests, (200, headers, slice(STEP)), (200, headers, slice(None)))) as server:
        assert download(f"{server}/validated").read_bytes() == CONTENT
    assert (requests[1]["If-Range"], requests[1]["Range"]) == (validator, validator and f"bytes={STEP}-")


@pytest.mark.parametrize(
    ("before", "after", "is_fetched_again"),
    [
        ({"ETag": '"a"'}, {"ETag": '"a"'}, False),
        ({"ETag": '"a"'}, {"ETag": '"b"'}, True),
        ({"Last-Modified": NOON, "Date": LATER}, {"Last-Modified": NOON, "Date": LATER}, False),
        ({"Last-Modified": NOON, "Date": LATER}, {"Last-Modified": NOON.replace("12:", "11:"), "Date": LATER}, True),
        ({"Last-Modified": NOON, "Date": NOON}, {"Last-Modified": NOON, "Date": LATER}, True),
        ({}, {}, True),
    ],
)
def test_a_kept_copy_is_used_only_if_the_server_vouches_for_it(before, after, is_fetched_again):
    with serving(scripted([], (200, before, slice(9)), (200, after, slice(9, 18)))) as server:
        assert download(f"{server}/w").read_bytes() == CONTENT[:9]
        assert download(f"{server}/w").read_bytes() == (CONTENT[9:18] if is_fetched_again else CONTENT[:9])


def test_a_copy_serves_offline_with_a_note_but_not_once_it_is_withdrawn_or_known_to_be_old():
    first, broken = (200, {"ETag": '"a"'}, slice(9)), (200, {"ETag": '"b"', "Content-Length": 99}, slice(9))
    with serving(scripted([], first, (503, {}, slice(0)), (404, {}, slice(0)), *[broken] * 4)) as server:
        kept = download(f"{server}/w")
        assert download(f"{server}/w", sha256=hashlib.sha256(CONTENT[:9]).hexdigest()) == kept  # with no request
        with pytest.warns(MelbookWarning, match="cannot be checked for changes"):
            assert download(f"{server}/w").read_bytes() == CONTENT[:9]
        for cause in ("404", "connection dropped"):
            with pytest.raises(MelbookError, match=cause):
                download(f"{server}/w")
    kept.write_bytes(b"put here by hand")
    with pytest.warns(MelbookWarning, match="cannot be reached"):
        assert download(f"{server}/w").read_bytes() == b"put here by hand"


def test_a_part_of_a_newer_file_is_refused_where_the_server_ignores_if_range():
    old = (200, {"ETag": '"old"', "Content-Length": 5 * STEP}, slice(STEP, 2 * STEP))
    part = (206, {"ETag": '"new"', "Content-Range": f"bytes {STEP}-{5 * STEP - 1}/{5 * STEP}"}, slice(STEP, None))
    with serving(scripted([], old, part, (200, {"ETag": '"new"'}, slice(None)))) as server:
        assert download(f"{server}/replaced").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": 30}, 30), ({"Retry-After": LATER, "Date": NOON}, 30), ({"Retry-After": "soon"}, 0.2)],
)
@pytest.mark.filterwarnings("ignore:.*is busy")
def test_retry_after_is_honoured(headers, seconds, waits):
    with serving(scripted([], (429, headers, slice(0)), (200, {}, slice(None)))) as server:
        assert download(f"{server}/busy{seconds}{len(headers)}").read_bytes() == CONTENT
    assert waits == [seconds]


def test_a_long_wait_is_left_to_the_user():
    away = scripted([], (503, {"Retry-After": 3600}, slice(0)))
    with serving(away) as server, pytest.raises(MelbookError, match="again in 60 minutes"):
        download(f"{server}/away")


@pytest.mark.parametrize(("login", "sent"), [("me:p%40ss", b"me:p@ss"), ("me:a/b#c", b"me:a/b#c"), ("tok", b"tok:")])
def test_credentials_in_the_url_are_sent_and_never_kept(login, sent):
    requests = []
    with serving(scripted(requests, (200, {}, slice(None)), (401, {}, slice(0)))) as server:
        address = server.replace("://", f"://{login}@")
        assert download(f"{address}/w.pt?token=hunter2").name == "w.pt"
        with pytest.raises(MelbookError, match="401") as error:
            download(f"{address}/other.pt?token=hunter2")
    assert requests[0]["Authorization"] == f"Basic {base64.b64encode(sent).decode()}"
    kept = "".join(traceback.format_exception_only(error.value)) + str(list(cache_folder("downloads").rglob("*")))
    assert "hunter2" not in kept and f"{login}@" not in kept


def test_voices_vocoders_and_bases_come_from_urls(capsys):
    Voice(tiny_model()).save("voice.safetensors")
    Path("vocoder.safetensors").write_bytes(bundled("data/vocoder.safetensors").read_bytes())
    with serving(SimpleHTTPRequestHandler) as server:
        voice, vocoder, lost = (
            f"{server.replace('://', '://me:hunter2@')}/{name}.safetensors?token=hunter2"
            for name in ("voice", "vocoder", "lost")
        )
        assert cli("speak", voice, "Hello.", "--vocoder", vocoder, "--out", "a.wav") == 0
        assert load_base(voice).name == f"{server}/voice.safetensors"
        assert cli("speak", lost, "Hello.", "--out", "b.wav") == cli("export", lost, "--out", "a.onnx") == 2
    shown = capsys.readouterr()
    assert Path("a.wav").exists() and "404" in shown.err
    assert "hunter2" not in shown.out + shown.err
