"""The `melbook` command. Each command imports what it needs when it runs, so that help and errors are quick."""

import io
import sys
import warnings
from collections import UserDict
from importlib import import_module

import click

from melbook import __version__
from melbook.errors import MelbookError, MelbookWarning
from melbook.files.writing import explaining_full_disk
from melbook.secrecy import hide_secrets

__all__ = ["main"]

_COMMANDS = {
    "run": "running:run",
    "sweep": "sweeping:sweep",
    "runs": "sweeping:runs",
    "list": "running:list_notebooks",
    "speak": "speaking:speak",
    "serve": "serving:serve",
    "export": "exporting:export",
    "align": "aligning:align",
    "stylize": "stylizing:stylize",
    "checkpoint": "checkpoints:checkpoint",
    "init": "setting_up:init",
    "doctor": "setting_up:doctor",
}


class _OnDemand(UserDict):
    """Imports a command's module only when that command is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        module, _, attribute = self.data[name].partition(":")
        return getattr(import_module(f"melbook.cli.{module}"), attribute)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # it quotes what was typed
            message = error.format_message()
            if hide_secrets(message) == message:
                raise
            raise click.UsageError(hide_secrets(message), error.ctx) from None


@click.group(cls=_Commands, commands=_OnDemand(_COMMANDS), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="melbook")
def commands() -> None:
    """Run notebooks, and use the voices and styles that they train."""


def _let_any_text_be_printed() -> None:
    """Windows gives a pipe or a file its ANSI code page, which has no IPA and few of the world's scripts."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")


def main(arguments: list[str] | None = None) -> None:
    """Exits 0 on success, 1 when a notebook fails, 2 on a user's mistake and 130 when interrupted."""
    _let_any_text_be_printed()
    with warnings.catch_warnings():
        warnings.simplefilter("always", MelbookWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", err=True)
        try:
            with explaining_full_disk():
                commands(arguments, prog_name="melbook")
        except MelbookError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)
