"""Wyoming, the protocol by which Home Assistant talks to speech services."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice, TtsVoiceSpeaker
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from melbook import __version__
from melbook.errors import MelbookError
from melbook.speech.serving.service import FAILURE, PATIENCE_SECONDS, Service, Speaker, check_text, log_failure

MAX_EVENT_BYTES = 1 << 16
_CHUNK_BYTES = 8192
_PARTING_SECONDS = 5


class _LimitedReader(asyncio.StreamReader):
    """An event declares its own size, and the `wyoming` package would read however much that is."""

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_EVENT_BYTES:
            raise MelbookError(f"The event is larger than the limit of {MAX_EVENT_BYTES:,} bytes. Send less text.")
        return await super().readexactly(n)


def _info(service: Service) -> Event:
    common: dict[str, Any] = {"attribution": Attribution("melbook", ""), "installed": True, "version": __version__}
    voices = []
    for name, voice in service.voices.items():
        speakers = [TtsVoiceSpeaker(each) for each in voice.model.spec.speakers if each] or None
        languages = list(dict.fromkeys(service.find(each).locale for each in service.names(name)))
        voices.append(TtsVoice(name=name, description=name, languages=languages, speakers=speakers, **common))
    program = TtsProgram("melbook", description="melbook", voices=voices, supports_synthesize_streaming=True, **common)
    return Info(tts=[program]).event()


def _speaker(service: Service, request: Event) -> Speaker:
    if request.data.get("text_format") not in (None, "text", "ssml"):
        raise MelbookError("text_format must be text or ssml.")
    voice = request.data.get("voice") or {}
    if not isinstance(voice, dict):
        raise MelbookError("voice must be an object, with a name, a speaker or a language.")
    name, speaker, language = (str(voice.get(key) or "") for key in ("name", "speaker", "language"))
    if language and (not name or name in service.voices):
        wanted = language.replace("-", "_").lower()
        names = [name] if name else list(service.voices)
        names = names if speaker else [each for voice in names for each in service.names(voice)]
        locales = {each: service.find(each).locale.lower() for each in names}
        near = [each for each, locale in locales.items() if locale.split("_")[0] == wanted.split("_")[0]]
        if not (near or name):
            raise MelbookError(f"No voice here speaks {language[:20]!r}.")
        name = max(near, key=lambda each: locales[each] == wanted, default=name)
    return service.find(f"{name or next(iter(service.voices))}:{speaker}" if speaker else name)


def _send_sound(speaker: Speaker, text: Iterable[str], send: Callable[[list[Event]], None]) -> None:
    for number, sound in enumerate(speaker.stream(text)):
        shape, content = (sound.sample_rate, 2, 1), sound.to_bytes("pcm")  # the rate, bytes a sample, and channels
        starts = range(0, len(content), _CHUNK_BYTES)
        chunks = [AudioChunk(*shape, content[start : start + _CHUNK_BYTES]).event() for start in starts]
        send(chunks if number else [AudioStart(*shape).event(), *chunks])
    send([AudioStop().event()])


class _Connection:
    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.service, self.reader, self.writer = service, reader, writer

    async def _read(self) -> Event:
        try:
            event = await asyncio.wait_for(async_read_event(self.reader), PATIENCE_SECONDS)
        except (KeyError, TypeError, AttributeError, RecursionError):
            raise MelbookError("This is not a Wyoming event.") from None
        if event is None or not isinstance(event.data, dict):
            raise ConnectionError("The client has hung up, or does not speak Wyoming.")
        return event

    async def _write(self, events: list[Event]) -> None:
        for event in events:
            await async_write_event(event, self.writer)

    async def _speak_streamed_text(self, speaker: Speaker) -> None:
        pieces: SimpleQueue[str | None] = SimpleQueue()
        speaking = self.service.run(partial(_send_sound, speaker, iter(pieces.get, None)), self._write)

        async def collect() -> None:
            length = 0
            while not SynthesizeStop.is_type((event := await self._read()).type):
                if SynthesizeChunk.is_type(event.type):  # the whole text follows for older servers, and is ignored
                    pieces.put(piece := check_text(event.data.get("text"), length))
                    length += len(piece)
            pieces.put(None)

        collecting = asyncio.create_task(collect())
        try:
            await asyncio.gather(collecting, speaking)
        finally:  # if either fails, the other must end too
            collecting.cancel()
            speaking.cancel()
            pieces.put(None)
        await self._write([SynthesizeStopped().event()])

    async def _answer(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self._write([_info(self.service)])
        elif Synthesize.is_type(event.type):
            speaker, text = _speaker(self.service, event), check_text(event.data.get("text"))
            await self.service.run(partial(_send_sound, speaker, text), self._write)
        elif SynthesizeStart.is_type(event.type):
            await self._speak_streamed_text(_speaker(self.service, event))

    async def _refuse(self, message: str) -> None:
        """Say why, and end the connection, since a client waits for sound until then."""
        with suppress(OSError):
            async with asyncio.timeout(_PARTING_SECONDS):
                await self._write([Error(message).event()])
                self.writer.write_eof()
                while await self.reader.read(MAX_EVENT_BYTES):  # closing with input unread could lose the message
                    pass

    async def run(self) -> None:
        try:
            while True:
                await self._answer(await self._read())
        except (TimeoutError, asyncio.CancelledError):  # the client has stalled, or the server is stopping
            self.writer.transport.abort()
        except (OSError, EOFError):  # the client has hung up
            pass
        except MelbookError as error:
            await self._refuse(str(error))
        except Exception as error:
            log_failure(error)
            await self._refuse(FAILURE)
        finally:
            self.writer.close()


def protocol(service: Service) -> asyncio.Protocol:
    """What `loop.create_server` needs for each connection."""
    reader = _LimitedReader(MAX_EVENT_BYTES)
    return asyncio.StreamReaderProtocol(reader, lambda reader, writer: _Connection(service, reader, writer).run())
