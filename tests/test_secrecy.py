"""A URL's password and token appear in no message and no file that melbook writes."""

import html
import json
import string
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, quote, urlsplit

import numpy as np
import pytest
from hypothesis import given, strategies as st

from helpers import cli, serving
from melbook import MelbookError, MelbookWarning
from melbook.corpus import read_manifest, write_manifest
from melbook.files.spreadsheets import write_csv
from melbook.media import Audio, read_audio
from melbook.plot import plot_waveform
from melbook.runs import start_run
from melbook.runs.credentials import shareable
from melbook.secrecy import hide_in_values, hide_plain_secrets, hide_secrets, lacks_secret


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("https://me:pw@host:8/a.wav", "https://***@host:8/a.wav"),
        ("https://token@host/a@b.wav", "https://***@host/a@b.wav"),
        ("https://me@work.org:p@ss@host/a", "https://***@host/a"),
        ("s3://KEY:se/cr+et@bucket/a", "s3://***@bucket/a"),
        ("https://host/a?download=1&X-Amz-Signature=ab%2F&t=x", "https://host/a?download=1&X-Amz-Signature=***&t=***"),
        ("https://host/s/aB3dE5fG7hI9jK1/download", "https://host/s/***/download"),
        ("https://host/file/bot123:AAHdqTcvCH1vGWJx/a.wav.", "https://host/file/***/a.wav."),
        ("https://host/123e4567-e89b-12d3-a456-426614174000.wav", "https://host/***.wav"),
        ("https://host/hunter2/wavs/speaker1.wav", "https://host/***/wavs/speaker1.wav"),
        ("https://host/my-secret/xKqZpw", "https://host/***/***"),
        ("https://github.com.example.org/s3cr3t/a.wav", "https://github.com.example.org/***/a.wav"),
        ("https://host/a.wav#aB3dE5fG7hI9jK1", "https://host/a.wav#***"),
        ("https://host/token/short/a.wav", "https://host/token/***/a.wav"),
        (r"PosixPath('https:/host/0f3a9c0f3a9c')", "PosixPath('https:/host/***')"),
        ("https://host/a?c2VjcmV0==", "https://host/a?***"),
        ("https://host/a#access_token=x", "https://host/a#access_token=***"),
        ("(see https://host/a?t=x), then", "(see https://host/a?t=***), then"),
        ("PosixPath('https:/me:pw@host/a?t=x')", "PosixPath('https:/***@host/a?t=***')"),
        (r"https:\me:pw@host\a", r"https:\***@host\a"),
        ("0  https://me:a_long_passw...  3", "0  https://***...  3"),
        (
            "Row 1: a.opus?t=x, and https://host/my clips/b?v=1&t=x.",
            "Row 1: a.opus?t=***, and https://host/my clips/b?v=1&t=***.",
        ),
        ("can't contain control characters. '/a b?token=x'", "can't contain control characters. '/a b?token=***'"),
    ],
)
def test_secrets_are_hidden(text, hidden):
    assert hide_secrets(text) == hidden == hide_secrets(hidden) == str(MelbookError(text))


@pytest.mark.parametrize(
    "text",
    [
        "https://host:80/@me/a.wav?v=2",
        "http://[::1]:80/a@b",
        "https://host/LibriSpeech/train-clean-100/2086-149220-0033.flac",
        "https://host/VCTK-Corpus-0.92/my%20own%20clips/common_voice_en_19773611.mp3",
        f"https://huggingface.co/facebook/wav2vec2-base-960h/resolve/{'a1' * 20}/GeneratorV2_live_action.pt",
        "https://host/LJSpeech-1.1/wav48/p225/149220/v1.0/",
        "https://host/keys/key/piano.wav",
        "Is it? a=b",
        "me@host",
        r"C:\a\b@c",
        "*** https://a.org/b",
    ],
)
def test_anything_else_is_left_alone(text):
    assert hide_secrets(text) == hide_in_values(text) == text and not lacks_secret(text)


def test_code_and_prose_keep_their_links_and_templates():
    kept = 'f"https://{user}:{password}@host/a?token={token}"  # https://ssrn.com/p?abstract_id=12'
    assert hide_plain_secrets(kept) == kept
    assert (
        hide_plain_secrets("get('https://me:pw@host/a?api_key=k&q=1')") == "get('https://***@host/a?api_key=***&q=1')"
    )


@given(
    st.text(min_size=1), st.text(), st.sampled_from([str, repr, json.dumps, html.escape, lambda url: repr(Path(url))])
)
def test_no_secret_survives_however_the_url_is_shown(password, token, show):
    url = f"https://me:Q{quote(password, safe='')}Q@host/a.wav?v=2&t=Q{quote(token, safe='')}Q"
    parts = urlsplit(hide_in_values(url))
    assert (parts.hostname, parts.path, parse_qsl(parts.query)) == ("host", "/a.wav", [("v", "2"), ("t", "***")])
    assert "Q" not in hide_secrets(f"Cannot read {show(url)}.") and lacks_secret(parts.geturl())


def test_random_tokens_are_known_in_a_path():
    random, letters = Random(0), string.ascii_letters + string.digits
    for alphabet, length in ((string.hexdigits[:16], 32), (letters + "-_", 43), (letters, 22), (letters, 32)):
        for _ in range(300):
            url = f"https://host/d/{''.join(random.choices(alphabet, k=length))}/a.wav"
            assert hide_in_values(url) == "https://host/d/***/a.wav" and lacks_secret(hide_secrets(url))


def test_nearly_all_short_tokens_are_known_in_a_path():
    random = Random(0)
    tokens = ["".join(random.choices(string.ascii_letters + string.digits, k=8)) for _ in range(1000)]
    assert sum(token in hide_secrets(f"https://host/s/{token}/a.wav") for token in tokens) < 30


def test_a_code_cell_keeps_no_secret_but_prose_keeps_its_links():
    link = "https://host/paper/3f5ee243547dee91/a.pdf?t=9"
    cells = [{"cell_type": kind, "source": f"get('{link}')"} for kind in ("markdown", "code")]
    cells.append({"cell_type": "code", "source": "f'https://{me}:{word}@host/3f5ee243547dee91/{name}?t={token}'"})
    assert [cell["source"] for cell in shareable({"cells": cells})["cells"]] == [
        f"get('{link}')",
        "get('https://host/paper/***/a.pdf?t=***')",
        "f'https://{me}:{word}@host/***/{name}?t={token}'",
    ]


def test_a_run_folders_manifests_and_tables_hold_none():
    spoken = "Go to https://example.org/?q=cats now."
    Path("list.csv").write_text(f"path,text\na.wav?t=hunter2,{spoken}\n")
    run = start_run("trial", out="o")
    with serving(SimpleHTTPRequestHandler) as server:
        records = read_manifest("list.csv", root=server.replace("://", "://me:hunter2@"))
        with pytest.warns(MelbookWarning, match=r"\*\*\* for the password or token in 1 row"):
            write_manifest(run.file("lists/out.jsonl"), records)
        (kept,) = read_manifest("o/lists/out.jsonl")
        with pytest.raises(MelbookError, match="Give the whole address"):
            read_audio(kept.paths[0])
    write_csv("out.csv", [{"id": records[0].id, "path": records[0].paths[0]}])
    assert "hunter2" not in Path("o/lists/out.jsonl").read_text() + Path("out.csv").read_text()
    assert list(kept.texts) == [spoken]

    write_manifest("mine.jsonl", records)  # the user's own list, which must go on working
    assert read_manifest("mine.jsonl")[0].paths == records[0].paths


def test_a_figures_title_holds_none():
    assert (
        plot_waveform(Audio(np.zeros((1, 99), np.float32), 8000), title="a.wav?t=hunter2").get_title("left")
        == "a.wav?t=***"
    )


def test_a_notebooks_scripts_and_pictures_are_left_whole():
    shown = {
        "text/html": "<script>a?b=1:c&&d.key==e</script>",
        "application/javascript": "a?key=1:c",
        "image/png": "AA",
    }
    cell = {"cell_type": "code", "source": "a&b.key==c", "outputs": [{"data": shown}]}
    assert shareable({"cells": [cell]})["cells"] == [cell]


def test_a_mistyped_command_does_not_repeat_one(capsys):
    assert cli("doctor", "http://me:hunter2@127.0.0.1/a") == 2
    assert "http://***@127.0.0.1/a" in capsys.readouterr().err
