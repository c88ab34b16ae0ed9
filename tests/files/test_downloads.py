import hashlib
import random
from http.server import BaseHTTPRequestHandler

import pytest

from helpers import serving
from melbook import MelbookError
from melbook.checkpoint import fetch_weights
from melbook.files.downloads import cached_path, download

CONTENT = random.Random(0).randbytes(50_000)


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
            self.wfile.write(content[start : start + 10_000] if len(requests) <= drops else content[start:])

    return Handler


def test_a_dropped_download_resumes_and_is_cached_by_url(capsys):
    requests = []
    with serving(flaky(requests)) as server:
        first, again, other = (download(f"{server}/{folder}/w.pt", retries=0) for folder in "aab")
    assert [span for _, span in requests] == [None, "bytes=10000-", "bytes=20000-", "bytes=30000-", None]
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
    [({"status": 404}, 1, "404"), ({"status": 503}, 2, "503"), ({"drops": 0}, 1, "SHA-256")],
)
def test_a_failure_leaves_no_file(server_kind, tries, message):
    requests = []
    with serving(flaky(requests, **server_kind)) as server, pytest.raises(MelbookError, match=message):
        download(f"{server}/failing", retries=1, sha256="0" * 64)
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
