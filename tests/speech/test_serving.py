"""The server, through the clients that people use: the `openai` and `wyoming` packages."""

import asyncio
import base64
import io
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openai
import pytest
import requests
import soundfile
from wyoming.client import AsyncTcpClient
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from exported import exportable_voice
from helpers import cli, wait_until
from melbook.cli.serving import _address
from melbook.media import read_audio
from melbook.speech import SourceFilter, load_voice
from melbook.speech.serving import service
from melbook.speech.serving.access import Access
from served import Gate, served

TEXT, LONG, TOKEN = "Good morning. I owe $4.", "Good morning, my friend. " * 100, "a-dummy-token"


@pytest.fixture(scope="module")
def voices():
    return {
        "runs/mine": exportable_voice(vocoder=SourceFilter(8, 1)),
        "mijn": exportable_voice("nl", ("an", "bé"), "melbook24k", SourceFilter(8, 1)),
    }


@pytest.fixture(scope="module")
def server(voices):
    with served(voices) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0, timeout=60) as client:
        yield client


@pytest.fixture
def gate(server, voices, monkeypatch):
    gate = Gate(voices["runs/mine"], monkeypatch)
    yield gate
    gate.allow()
    wait_until(lambda: not server.service.requests)


def say(client, text=TEXT, voice="runs/mine", response_format="wav", **options):
    return client.audio.speech.create(
        model="tts-1", input=text, voice=voice, response_format=response_format, **options
    )


def post(server, body, **headers):
    return requests.post(f"{server.url}/v1/audio/speech", json=body, headers=headers, timeout=60)


def is_sound_of(content, speech):
    samples = (
        np.frombuffer(content, "<i2") / 32768 if content[:4] != b"RIFF" else soundfile.read(io.BytesIO(content))[0]
    )
    return len(samples) == len(speech.audio.mono()) and np.allclose(samples, speech.audio.mono(), atol=1e-3)


@pytest.mark.parametrize("text", [TEXT, "Good morning, my friend."])
@pytest.mark.parametrize("ending", ["mp3", "opus", "aac", "flac", "wav", "pcm"])
def test_each_format_holds_the_voices_sound(client, voices, ending, text):
    wanted = voices["runs/mine"].speak(text, speed=0.8, quiet=True).audio
    say(client, text, response_format=ending, speed=0.8).write_to_file(f"a.{ending}")
    if ending == "pcm":
        soundfile.write("a.pcm", np.fromfile("a.pcm", "<i2"), 24_000, format="WAV")
    sound, length = read_audio(f"a.{ending}").mono(16_000), len(wanted.mono())
    assert -2 <= len(sound) - length < 2400
    delay = np.correlate(np.pad(sound, (0, 2400))[:6400], wanted.mono()[:4000]).argmax()  # an encoder's own
    assert np.corrcoef(np.pad(sound, (0, 2400))[delay : delay + length], wanted.mono())[0, 1] > 0.9


def test_voices_and_speakers_are_listed_and_found(client, server, voices):
    listed = requests.get(f"{server.url}/v1/audio/voices", timeout=60).json()["voices"]
    assert [(each["id"], each["language"]) for each in listed] == [
        ("runs/mine", "en_US"), ("mijn", "nl"), ("mijn:an", "nl"), ("mijn:bé", "nl"),
    ]  # fmt: skip
    assert [model.id for model in client.models.list()] == ["tts-1"]
    for name in ("runs/mine", "mine", "alloy", {"id": "runs/mine"}):
        assert is_sound_of(say(client, voice=name).content, voices["runs/mine"].speak(TEXT, quiet=True))
    for name, speaker in (("mijn", "an"), ("mijn:be\u0301", "bé")):
        assert is_sound_of(say(client, "Huis.", name).content, voices["mijn"].speak("Huis.", speaker=speaker))


def test_events_carry_the_same_sound_and_say_what_was_left_out(client):
    lines = say(client, f"{TEXT} ☃", stream_format="sse").text.split("\n\n")
    *deltas, done = (json.loads(line.removeprefix("data: ")) for line in lines[:-1])
    assert [each["type"] for each in deltas] == ["speech.audio.delta"] * 2
    assert b"".join(base64.b64decode(each["audio"]) for each in deltas) == say(client).content
    assert done["type"] == "speech.audio.done" and done["notes"][0].endswith("left out: ☃")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ""}, "empty"),
        ({"text": "?!"}, "Nothing in"),
        ({"text": "a " * 50_000}, "limit of 4,096"),
        ({"text": ["Hi."]}, "not a string"),
        ({"speed": 4.5}, "from 0.25 to 4"),
        ({"speed": "fast"}, "must be a number"),
        ({"response_format": "ogg"}, "must be one of"),
        ({"stream_format": "ws"}, "must be one of"),
        ({"voice": "bundled"}, "This server has: runs/mine, mijn"),
        ({"voice": "other.safetensors"}, "no voice"),
        ({"voice": "mijn:cas"}, "no voice or speaker"),
        ({"voice": 3}, "must be a name"),
    ],
)
def test_mistakes_come_back_as_openais_errors(client, voices, options, message):
    voices["mijn"].save("other.safetensors")
    with pytest.raises(openai.BadRequestError, match=message) as refusal:
        say(client, **options)
    assert refusal.value.type == "invalid_request_error"


def test_odd_bodies_and_addresses_are_answered_in_the_same_shape(server):
    for body in (b"", b"[1]", b"\xff", b"[" * 100_000, b'{"input": "Hi.", "speed": NaN}'):
        response = requests.post(f"{server.url}/v1/audio/speech", body, timeout=60)
        assert response.status_code == 400 and "must be" in response.json()["error"]["message"]
    for path, status in (("/v1/chat/completions", 404), ("/v1/audio/speech", 405)):
        response = requests.get(server.url + path, timeout=60)
        assert response.status_code == status and response.json()["error"]["message"]
    assert post(server, {"input": "Half an emoji \ud83d here.", "speed": None}).ok


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_sites_are_refused(server, headers, status):
    assert post(server, {"input": "Hi."}, **headers).status_code == status
    assert requests.get(f"{server.url}/phrases", headers=headers, timeout=60).status_code == status


def test_with_a_token_nothing_is_given_without_it(voices):
    with served(voices, Access("0.0.0.0", TOKEN, ("Voice.example",))) as server:
        for path in ("/", "/phrases", "/v1/audio/voices", "/v1/models"):
            response = requests.get(server.url + path, timeout=60)
            assert response.status_code == 401 and "mijn" not in response.text
        with pytest.raises(openai.AuthenticationError):
            say(openai.OpenAI(base_url=f"{server.url}/v1", api_key=TOKEN + "x"))
        for host, status in (("192.0.2.7:8880", 200), ("voice.example", 200), ("other.example", 403)):
            assert post(server, {"input": "Hi."}, Host=host, Authorization=f"Bearer {TOKEN}").status_code == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--allow-host", "voice.example"], "needs a token"),
        (["--token", "short"], "at least 8"),
        (["--wyoming-host", "0.0.0.0"], "--wyoming-port"),
        (["absent=other"], "Two voices"),
        ([], "absent is missing"),
    ],
)
def test_a_mistaken_command_opens_no_port(arguments, message, capsys, monkeypatch):
    monkeypatch.delenv("MELBOOK_TOKEN", raising=False)
    assert cli("serve", "absent", *arguments) == 2 and message in capsys.readouterr().err


def test_the_printed_address_is_one_that_can_be_opened():
    for host, shown in {"0.0.0.0": socket.gethostname(), "::1": "[::1]", "192.0.2.7": "192.0.2.7"}.items():
        assert _address(Mock(getsockname=Mock(return_value=(host, 8880)))) == f"{shown}:8880"


def test_a_port_that_is_taken_is_named(server, voices, capsys):
    assert cli("serve", voices["mijn"].save("v.safetensors"), "--port", server.port) == 2
    assert "Choose another --port" in capsys.readouterr().err


def test_phrases_are_kept_in_a_text_file(server):
    Path("phrases.txt").write_text("Café? \r\n\r\nNo.", "utf-16")
    for method, phrase in (("POST", "Yes,\nplease."), ("POST", "Café?"), ("DELETE", "No.")):
        listed = requests.request(method, f"{server.url}/phrases", json={"phrase": phrase}, timeout=60).json()
    assert listed["phrases"] == Path("phrases.txt").read_text("utf-8").splitlines() == ["Café?", "Yes, please."]


def connect(server, protocol, text):
    """A socket that has asked for `text`."""
    if protocol == "http":
        body = json.dumps({"input": text, "response_format": "pcm"})
        request = f"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        connection = socket.create_connection(("127.0.0.1", server.port), 60)
        connection.sendall(request.encode())
        return connection
    connection = socket.create_connection(("127.0.0.1", server.wyoming_port), 60)
    with connection.makefile("wb") as file:
        for each in [Synthesize(text)] if protocol == "wyoming" else [SynthesizeStart(), SynthesizeChunk(text)]:
            write_event(each.event(), file)
    return connection


@pytest.mark.parametrize("protocol", ["http", "wyoming", "streamed text"])
def test_sound_comes_before_the_rest_is_made_and_a_hang_up_stops_the_work(server, gate, protocol):
    with connect(server, protocol, LONG) as connection:
        gate.allow(1)
        assert connection.recv(100)
    gate.allow()
    wait_until(lambda: not server.service.requests)
    assert len(gate.begun) < 6


def test_a_long_request_does_not_hold_up_a_short_one(server, gate):
    with connect(server, "http", LONG), ThreadPoolExecutor() as pool:
        wait_until(lambda: gate.begun)
        short = pool.submit(post, server, {"input": "No."})
        wait_until(service._WORKER._work_queue.qsize)
        gate.allow(2)
        assert short.result().ok and gate.begun[1] < gate.begun[0]


def test_a_full_server_refuses_at_once(server, client, gate, monkeypatch):
    monkeypatch.setattr(service, "MAX_REQUESTS", 2)
    with connect(server, "http", LONG), connect(server, "wyoming", LONG):
        wait_until(lambda: server.service.requests == 2)
        with pytest.raises(openai.RateLimitError, match="busy"):
            say(client)
        with connect(server, "wyoming", TEXT) as third:
            assert "busy" in read_event(third.makefile("rb")).data["text"]


def test_a_client_that_stalls_gives_up_its_place(server, monkeypatch):
    monkeypatch.setattr("melbook.speech.serving.wyoming.PATIENCE_SECONDS", 1)
    with connect(server, "streamed text", "Good mor"):
        wait_until(lambda: server.service.requests == 1)
        wait_until(lambda: not server.service.requests)


def test_clients_at_once_each_get_their_own_sound(client, voices):
    texts = [f"Good {number}. Morning." for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for text, response in zip(texts, pool.map(lambda text: say(client, text), texts), strict=True):
            assert is_sound_of(response.content, voices["runs/mine"].speak(text, quiet=True))


def test_a_failure_breaks_the_response_off_and_logs_no_text(server, voices, monkeypatch, caplog):
    model = voices["runs/mine"].model
    synthesise = model.synthesise

    def fail_on_long_ones(sentences, **options):
        return synthesise(sentences, **options) if len(sentences[0]) < 8 else float(LONG)

    monkeypatch.setattr(model, "synthesise", fail_on_long_ones)
    assert post(server, {"input": LONG}).json()["error"]["type"] == "server_error"
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        post(server, {"input": f"No. {LONG}", "response_format": "wav"})
    assert wyoming(server, [Synthesize(LONG), "error"])
    assert "ValueError" in caplog.text and "my friend" not in caplog.text


def wyoming(server, steps):
    """Send each event of `steps`, and at each name among them read up to an event of that type."""

    async def talk():
        events = []
        async with asyncio.timeout(60), AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            for step in steps:
                if not isinstance(step, str):
                    await client.write_event(step.event())
                    continue
                events.append(await client.read_event())
                while events[-1].type != step:
                    events.append(await client.read_event())
        return events

    return asyncio.run(talk())


def samples_of(events):
    return b"".join(each.payload for each in events if each.type == "audio-chunk")


def test_wyoming_lists_languages_and_speakers(server):
    (program,) = Info.from_event(*wyoming(server, [Describe(), "info"])).tts
    listed = {each.name: (each.languages, [one.name for one in each.speakers or ()]) for each in program.voices}
    assert listed == {"runs/mine": (["en_US"], []), "mijn": (["nl"], ["an", "bé"])}
    assert program.supports_synthesize_streaming


@pytest.mark.parametrize(
    ("asked", "name", "speaker"),
    [
        (None, "runs/mine", None),
        (SynthesizeVoice("mijn", speaker="bé"), "mijn", "bé"),
        (SynthesizeVoice(language="nl-BE"), "mijn", "an"),
    ],
)
def test_wyoming_gives_the_sound_of_speak(server, voices, asked, name, speaker):
    wanted = voices[name].speak(TEXT, speaker=speaker, quiet=True)
    events = wyoming(server, [Synthesize(TEXT, asked), "audio-stop"] * 2)
    assert (events[0].type, events[0].data["rate"]) == ("audio-start", wanted.audio.sample_rate)
    assert is_sound_of(samples_of(events[: len(events) // 2]), wanted)


def test_wyoming_finds_a_speaker_in_the_voice_of_a_language(server, voices):
    asked = Event("synthesize", {"text": TEXT, "voice": {"language": "nl", "speaker": "bé"}})
    events = wyoming(server, [Mock(event=lambda: asked), "audio-stop"])
    assert is_sound_of(samples_of(events), voices["mijn"].speak(TEXT, speaker="bé", quiet=True))


def test_wyoming_offers_each_speakers_language():
    voice = load_voice("bundled")
    with served({"bundled": voice}) as server:
        (program,) = Info.from_event(*wyoming(server, [Describe(), "info"])).tts
        events = wyoming(server, [Synthesize("Es ist 3 Uhr.", SynthesizeVoice(language="de-DE")), "audio-stop"])
    assert program.voices[0].languages == ["en_US", "de", "nl"]
    assert is_sound_of(samples_of(events), voice.speak("Es ist 3 Uhr.", speaker="linde"))


def test_wyoming_speaks_streamed_text_as_it_comes(server, voices):
    first, rest = [*map(SynthesizeChunk, ["Good mor", "ning. I owe $"])], SynthesizeChunk("4.")
    ending = [rest, Synthesize(TEXT), SynthesizeStop(), "synthesize-stopped"]
    events = wyoming(server, [SynthesizeStart(), *first, "audio-chunk", *ending])
    assert is_sound_of(samples_of(events), voices["runs/mine"].speak(TEXT, quiet=True))
    assert [each.type for each in events if not each.payload] == ["audio-start", "audio-stop", "synthesize-stopped"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Synthesize("Hi.", SynthesizeVoice("bundled"))], "no voice"),
        ([Synthesize("Hi.", SynthesizeVoice(language="fi"))], "speaks 'fi'"),
        ([Synthesize("<speak>Hi.", text_format="ssml")], "SSML is malformed"),
        ([Synthesize("")], "empty"),
        ([Synthesize("a" * 5000)], "limit of 4,096"),
        ([Synthesize("a" * 500_000)], "limit of 65,536"),
        ([SynthesizeStart(), SynthesizeChunk("Hi"), SynthesizeChunk("a" * 4095)], "limit of 4,096"),
    ],
)
def test_wyoming_says_what_was_wrong(server, steps, message):
    assert message in wyoming(server, [*steps, "error"])[-1].data["text"]
    wait_until(lambda: not server.service.requests)


def test_a_web_page_cannot_speak_through_wyomings_port(server, gate):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 60) as connection:
        connection.sendall(b'POST / HTTP/1.1\r\n\r\n{"type": "synthesize", "data": {"text": "Hi."}}\n')
        assert not connection.recv(100) and not gate.begun


@pytest.mark.slow
def test_the_command_serves_with_a_lexicon_prints_no_text_and_stops_in_mid_request(voices):
    voice = voices["runs/mine"]
    voice.save("v.safetensors"), Path("words.txt").write_text("Nguyen = friend")
    options = ["--port", "0", "--wyoming-port", "0", "--lexicon", "words.txt", "--phrases", "phrases.txt"]
    command = [sys.executable, "-m", "melbook", "serve", "ann=v.safetensors", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            started = "".join(process.stdout.readline() for _ in range(6))
            port, _, wyoming_port = map(int, re.findall(r"//127\.0\.0\.1:(\d+)", started))
            server = type("Server", (), {"port": port, "wyoming_port": wyoming_port})
            events = wyoming(server, [Synthesize("Nguyen.", SynthesizeVoice("ann")), "audio-stop"])
            assert is_sound_of(samples_of(events), voice.speak("Friend."))
            with connect(server, "http", LONG) as first, connect(server, "streamed text", TEXT) as second:
                assert first.recv(1) and second.recv(1)
                process.send_signal(signal.SIGINT)
                assert (process.communicate(timeout=60)[0], process.returncode) == ("", 130)
        finally:
            process.kill()
