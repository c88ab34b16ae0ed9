"""The voices on offer, and how many requests share them."""

import asyncio
import logging
import traceback
import unicodedata
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from melbook.errors import MelbookError, first_few
from melbook.speech.names import locale_of, short_name
from melbook.speech.spoken import SpokenSentence
from melbook.speech.voice import Voice

MAX_CHARACTERS = 4096  # as in OpenAI's API
MAX_REQUESTS = 64
PATIENCE_SECONDS = 300
"""How long a client may take to send more text, or to accept more sound."""
FAILURE = "The server failed to speak this. Its terminal says where."

Item = TypeVar("Item")

# One thread makes all sound, and a request asks it for one sentence at a time. So requests take turns, and memory is
# needed for one sentence only.
_WORKER = ThreadPoolExecutor(1, "melbook-voice")


class BusyError(MelbookError):
    """Too many requests are under way."""


class _SharedVoice(Voice):
    def _say(self, *arguments: Any) -> SpokenSentence:
        return _WORKER.submit(super()._say, *arguments).result()


class Speaker(NamedTuple):
    """One speaker of one voice."""

    voice: Voice
    name: str

    @property
    def language(self) -> str:
        return self.voice.model.spec.tokenizer.language

    @property
    def locale(self) -> str:
        return locale_of(self.language)

    def stream(self, text: str | Iterable[str], speed: float = 1.0) -> Iterator[SpokenSentence]:
        return self.voice.stream(text, speed=speed, speaker=self.name, quiet=True)


def check_text(text: object, before: int = 0) -> str:
    """A request's text, or the piece of it that follows `before` characters."""
    if not isinstance(text, str):
        raise MelbookError("The text to speak is missing, or is not a string.")
    if before + len(text) > MAX_CHARACTERS:
        raise MelbookError(
            f"The text is longer than the limit of {MAX_CHARACTERS:,} characters. "
            "Send it in parts, or use `melbook speak --document`."
        )
    return text.encode(errors="replace").decode()  # JSON can hold half an emoji, which eSpeak cannot take


def log_failure(error: BaseException) -> None:
    """Log where it happened. The message is left out, since it may quote someone's text."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("A request failed with %s:\n%s", type(error).__name__, where)


class Service:
    """Voices by name. A request can only look a name up here, so it can never reach a file."""

    def __init__(self, voices: Mapping[str, Voice]) -> None:
        self.voices = {
            name: _SharedVoice(voice.model, contrast=voice.contrast, vocoder=voice.vocoder)
            for name, voice in voices.items()
        }
        self.requests = 0
        self._speakers: dict[str, Speaker] = {}
        # The names that were given come first, so that no short form can take the place of one.
        for form in (str, short_name):
            for name, voice in self.voices.items():
                speakers = voice.model.spec.speakers
                for key, speaker in ((form(name), speakers[0]), *((f"{form(name)}:{each}", each) for each in speakers)):
                    self._speakers.setdefault(
                        unicodedata.normalize("NFC", key), Speaker(voice.for_speaker(speaker), speaker)
                    )
        for name in self.voices:  # the first sentence is slow, so it should not be a client's
            with suppress(MelbookError):
                next(self.find(name).stream("1 a."))

    def __contains__(self, name: str) -> bool:
        return unicodedata.normalize("NFC", name) in self._speakers

    def find(self, name: str | None = None) -> Speaker:
        """The speaker that `VOICE` or `VOICE:SPEAKER` names. Where there is a choice, it is the first."""
        name = name or next(iter(self.voices))
        if name not in self:
            raise MelbookError(
                f"There is no voice or speaker {name[:100]!r}. This server has: {first_few(self.voices, 10)}. "
                "A speaker is named as VOICE:SPEAKER."
            )
        return self._speakers[unicodedata.normalize("NFC", name)]

    def names(self, name: str) -> list[str]:
        """What a voice can be asked for as: its own name, and then that of each speaker if it has several."""
        speakers = self.voices[name].model.spec.speakers
        return [name, *(f"{name}:{speaker}" for speaker in speakers if len(speakers) > 1)]

    def run(
        self, work: Callable[[Callable[[Item], None]], None], write: Callable[[Item], Awaitable[None]]
    ) -> "asyncio.Future[None]":
        """Start `work(send)` in a thread, unless the server is full.

        `send(item)` waits until `write(item)` is done. So work keeps pace with its client, and ends with an error
        if that has hung up.
        """
        if self.requests >= MAX_REQUESTS:
            raise BusyError(f"The server is busy with its limit of {MAX_REQUESTS} requests. Try again in a moment.")
        loop = asyncio.get_running_loop()

        async def deliver(item: Item) -> None:
            if running.cancelled():
                raise ConnectionError("The server is stopping.")
            await asyncio.wait_for(write(item), PATIENCE_SECONDS)

        def release(_: object) -> None:
            self.requests -= 1

        running = loop.run_in_executor(
            None, work, lambda item: asyncio.run_coroutine_threadsafe(deliver(item), loop).result()
        )
        self.requests += 1
        running.add_done_callback(release)
        return running
