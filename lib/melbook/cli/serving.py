"""`melbook serve`."""

import asyncio
import re
import socket
import sys
from functools import partial
from pathlib import Path

import click
import platformdirs

from melbook.errors import MelbookError, warn
from melbook.files.sources import source_name
from melbook.speech.serving.access import Access, is_loopback

_PORT = click.IntRange(0, 65535)


def _by_name(arguments: tuple[str, ...]) -> dict[str, str]:
    """A voice is called what was typed for it, less any secret in an address, or else the NAME of `NAME=VOICE`."""
    sources = {}
    for argument in arguments:
        named = None if Path(argument).exists() else re.fullmatch(r"([\w -]+)=(.+)", argument)
        name, source = named.groups() if named else (source_name(argument), argument)
        if name in sources:
            raise MelbookError(f"Two voices are called {name!r}. Give each its own name, as NAME=VOICE.")
        sources[name] = source
    return sources


def _address(listening: socket.socket) -> str:
    host, port, *_ = listening.getsockname()
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host  # which no browser or phone can open
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@click.command()
@click.argument("voices", metavar="[NAME=]VOICE...", nargs=-1, required=True)
@click.option("--port", type=_PORT, default=8880, show_default=True, help="For the page and OpenAI's API.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but this machine's needs a token.")
@click.option("--token", envvar="MELBOOK_TOKEN", show_envvar=True, help="The API key that HTTP clients must send.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="One more name by which HTTP clients reach it.")
@click.option("--wyoming-port", type=_PORT, help="Also speak Wyoming, for Home Assistant, usually on 10200.")
@click.option("--wyoming-host", default="127.0.0.1", show_default=True, help="Wyoming has no token: see the manual.")
@click.option("--lexicon", metavar="FILE", help="Words with their respellings or IPA.")
@click.option("--phrases", type=click.Path(dir_okay=False, path_type=Path), help="The file of saved phrases.")
@click.option("--model", "model_code", metavar="FILE.py:Class", help="The code of a model of your own, which is run.")
@click.option("--device", default="cpu", show_default=True, help="auto, cpu, cuda or mps.")
def serve(
    voices: tuple[str, ...],
    port: int,
    host: str,
    token: str | None,
    allow_host: tuple[str, ...],
    wyoming_port: int | None,
    wyoming_host: str,
    lexicon: str | None,
    phrases: Path | None,
    model_code: str | None,
    device: str,
) -> None:
    """Serve each VOICE through a page to type in, OpenAI's speech API and Wyoming, until Ctrl-C."""
    access, sources = Access(host, token, allow_host), _by_name(voices)
    if not wyoming_host or (wyoming_port is None and not is_loopback(wyoming_host)):
        raise MelbookError("--wyoming-host needs an address, and a --wyoming-port such as 10200.")
    phrases = phrases or platformdirs.user_data_path("melbook") / "phrases.txt"

    import torch

    from melbook.speech.serving import server
    from melbook.speech.serving.service import Service
    from melbook.speech.voice import load_voice

    torch.set_num_threads(1)  # more would give the first sound a little sooner, but the memory keeps growing
    load = partial(load_voice, device=device, lexicon=lexicon, model_class=model_code)
    service = Service({name: load(source) for name, source in sources.items()})
    http = server.listen(host, port, "--port")
    wyoming = [] if wyoming_port is None else server.listen(wyoming_host, wyoming_port, "--wyoming-port")
    click.echo(f"Voices: {', '.join(sources)}\nPage: http://{_address(http[0])}/")
    click.echo(f"OpenAI's API: http://{_address(http[0])}/v1")
    if wyoming:
        click.echo(f"Wyoming: tcp://{_address(wyoming[0])}")
        if not is_loopback(wyoming_host):
            warn("Wyoming has no password, so anyone who can reach that port can speak in these voices.")
    click.echo(f"Saved phrases: {phrases}\nPress Ctrl-C to stop.")
    try:
        asyncio.run(server.serve(service, access, phrases, http, wyoming))
    except KeyboardInterrupt:
        sys.exit(130)
