"""The HTTP side: the page, its saved phrases, and OpenAI's speech API."""

import base64
import hashlib
import io
import json
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from importlib.resources import files
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from tornado.iostream import StreamClosedError
from tornado.web import Application, HTTPError, RequestHandler

from melbook.errors import MelbookError, check_choice
from melbook.files.reading import read_text
from melbook.files.writing import write_text
from melbook.media.audio_writer import encode
from melbook.speech.serving.access import Access
from melbook.speech.serving.service import FAILURE, BusyError, Service, Speaker, check_text, log_failure
from melbook.speech.spoken import reading_problems
from melbook.text.directions import read_sentences

MAX_PHRASES = 1000
MEDIA_TYPES = {
    "mp3": "audio/mpeg", "opus": "audio/ogg", "aac": "audio/aac", "flac": "audio/flac", "wav": "audio/wav",
    "pcm": "audio/pcm",
}  # fmt: skip
_PCM_RATE = 24_000  # bare samples have no header, so the API fixes their rate
# Many programs offer no names but these. They stand for the server's first voice.
_OPENAI_VOICES = (
    "alloy", "ash", "ballad", "cedar", "coral", "echo", "fable", "marin", "nova", "onyx", "sage", "shimmer", "verse",
)  # fmt: skip

# The script goes inside the page, so that a browser that has no token yet can load both.
_SCRIPT = files(__package__).joinpath("page.js").read_text("utf-8")
_PAGE = files(__package__).joinpath("page.html").read_text("utf-8").replace("</script>", f"{_SCRIPT}</script>")
_POLICY = (
    f"default-src 'none'; script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'; "
    "style-src 'unsafe-inline'; connect-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'"
)


class _Handler(RequestHandler):
    """Guards every address, and gives errors OpenAI's shape."""

    is_page = False

    def initialize(self, service: Service, access: Access, phrases: Path) -> None:
        self.service, self.access, self.phrases = service, access, phrases

    def set_default_headers(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

    def prepare(self) -> None:
        if refusal := self.access.refusal(self.request.headers, is_page=self.is_page):
            raise HTTPError(403, refusal)
        if not self.access.admits(self.request.headers.get("Authorization", "")):
            raise HTTPError(401, "This server needs its token, as the API key: `Authorization: Bearer TOKEN`.")

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details["exc_info"][1]
        if isinstance(error, MelbookError):
            status_code, message = 429 if isinstance(error, BusyError) else 400, str(error)
        else:
            message = (error.log_message or self._reason) if isinstance(error, HTTPError) else FAILURE
        self.set_status(status_code)
        if status_code == 401:
            self.set_header("WWW-Authenticate", "Bearer")
        kind = "server_error" if status_code >= 500 else "invalid_request_error"
        code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status_code)
        body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
        self.finish(_PAGE if self.is_page and status_code == 401 else body)  # the page asks for the token

    def log_exception(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if error and not isinstance(error, MelbookError | HTTPError):
            log_failure(error)

    def fields(self) -> dict[str, Any]:
        """The body's JSON object, less its nulls."""
        try:
            return {name: value for name, value in json.loads(self.request.body).items() if value is not None}
        except (ValueError, AttributeError, RecursionError):
            raise MelbookError('The body must be a JSON object, such as {"input": "Good morning."}.') from None


class _Unknown(_Handler):
    def prepare(self) -> None:
        super().prepare()
        raise HTTPError(404, "There is nothing at this address. Speech is at POST /v1/audio/speech.")


class _Page(_Handler):
    is_page = True

    def get(self) -> None:
        self.finish(_PAGE)


class _Phrases(_Handler):
    """They are kept in a text file, one to a line, so that every browser sees the same ones."""

    def _read(self) -> list[str]:
        lines = read_text(self.phrases).split("\n") if self.phrases.exists() else []
        return [" ".join(line.split()) for line in lines if line.strip()]

    def get(self) -> None:
        self.finish({"phrases": self._read()})

    def post(self) -> None:
        phrase = " ".join(check_text(self.fields().get("phrase")).split())
        phrases = [*dict.fromkeys([*self._read(), phrase])]
        if len(phrases) > MAX_PHRASES:
            raise MelbookError(f"There is room for {MAX_PHRASES:,} saved phrases. Remove one first.")
        self._save(phrases)

    def delete(self) -> None:
        phrase = self.fields().get("phrase")
        self._save([each for each in self._read() if each != phrase])

    def _save(self, phrases: list[str]) -> None:
        write_text(self.phrases, "".join(f"{phrase}\n" for phrase in phrases if phrase))
        self.get()


class _Voices(_Handler):
    def get(self) -> None:
        names = [each for name in self.service.voices for each in self.service.names(name)]
        listed = [{"id": name, "name": name, "language": self.service.find(name).locale} for name in names]
        self.finish({"voices": listed})


class _Models(_Handler):
    """Programs ask for this to see that the server is there. A request's `model` changes nothing."""

    def get(self) -> None:
        self.finish({"object": "list", "data": [{"id": "tts-1", "object": "model", "created": 0, "owned_by": "you"}]})


def _send_sound(speaker: Speaker, text: str, speed: float, ending: str, send: Callable[[bytes], None]) -> None:
    """Encode each sentence, and send its bytes before the next is begun."""
    sounds = speaker.stream(text, speed)
    first = next(sounds)  # before any byte goes out, so that a text with nothing to say can still be refused
    rate, buffer = _PCM_RATE if ending == "pcm" else first.sample_rate, io.BytesIO()
    # An encoder that can seek puts the length in the header. That costs one sentence no time, and FLAC needs it.
    is_whole = ending == "flac" or len(list(read_sentences(text, speaker.language))) == 1

    def pieces() -> Iterator[np.ndarray]:
        for sound in chain([first], sounds):
            yield sound.mono(rate)[:, None]
            send(b"" if is_whole else buffer.getvalue())  # even with nothing to send, it tells of a hang-up
            if not is_whole:
                buffer.truncate(buffer.seek(0))

    file: Any = buffer if is_whole else SimpleNamespace(write=buffer.write)
    encode(file, pieces(), rate, ending)
    send(buffer.getvalue())


def _event(**fields: object) -> bytes:
    return f"data: {json.dumps(fields)}\n\n".encode()


class _Speech(_Handler):
    has_hung_up = False

    def on_connection_close(self) -> None:
        self.has_hung_up = True

    def _speaker(self, voice: object) -> Speaker:
        name = voice.get("id") if isinstance(voice, dict) else voice
        if not isinstance(name, str):
            raise MelbookError("voice must be a name. GET /v1/audio/voices lists them.")
        return self.service.find(None if name in _OPENAI_VOICES and name not in self.service else name)

    async def post(self) -> None:
        fields = {"voice": "", "speed": 1.0, "response_format": "mp3", "stream_format": "audio"} | self.fields()
        text, speaker, speed = check_text(fields.get("input")), self._speaker(fields["voice"]), fields["speed"]
        ending, as_events = str(fields["response_format"])[:20], fields["stream_format"] == "sse"
        check_choice("response_format", ending, MEDIA_TYPES)
        check_choice("stream_format", str(fields["stream_format"])[:20], ("audio", "sse"))
        if not isinstance(speed, int | float) or isinstance(speed, bool):
            raise MelbookError("speed must be a number, such as 1.25.")

        def work(send: Callable[[bytes], None]) -> None:
            def send_event(content: bytes) -> None:
                send(content and _event(type="speech.audio.delta", audio=base64.b64encode(content).decode()))

            _send_sound(speaker, text, speed, ending, send_event if as_events else send)
            if as_events:
                sentences, unspoken = speaker.voice.read(text)
                read = sum(len(tokens.ids) for tokens in sentences)
                usage = {"input_tokens": read, "output_tokens": 0, "total_tokens": read}
                send(_event(type="speech.audio.done", usage=usage, notes=reading_problems(sentences, unspoken)))

        self.set_header("Content-Type", "text/event-stream" if as_events else MEDIA_TYPES[ending])
        try:
            await self.service.run(work, self._write)
        except (ConnectionError, StreamClosedError, TimeoutError, CancelledError):  # the last, as the server stops
            self._break_off()
        except Exception:
            if self._headers_written:
                self._break_off()
            raise

    async def _write(self, content: bytes) -> None:
        if self.has_hung_up:
            raise ConnectionError("The client has hung up.")
        if content:
            self.write(content)
            await self.flush()

    def _break_off(self) -> None:
        """Close without the mark that ends a response, so that a part of the sound cannot pass for the whole."""
        self.request.connection.close()  # type: ignore[union-attr]


def application(service: Service, access: Access, phrases: Path) -> Application:
    shared = {"service": service, "access": access, "phrases": phrases}
    routes = {
        "/": _Page, "/phrases": _Phrases, "/v1/audio/speech": _Speech, "/v1/audio/voices": _Voices,
        "/v1/models": _Models, ".*": _Unknown,
    }  # fmt: skip
    return Application([(path, handler, shared) for path, handler in routes.items()], log_function=lambda _: None)
