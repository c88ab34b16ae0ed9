"""`melbook checkpoint ...`."""

import json
import sys
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from melbook import checkpoint as library  # lazy: torch is imported when a command uses it
from melbook.cli.outputs import path_to_write
from melbook.errors import MelbookError
from melbook.files.reading import parse_json, read_text
from melbook.files.sources import local_file
from melbook.files.writing import protect_inputs, to_json_value


def _new_file(context: click.Context, _: object, path: Path | None) -> Path | None:
    if path is not None and path.is_file() and not context.meta.get("force"):
        raise MelbookError(f"{path} exists. Name another file, or add --force to replace it.")
    return path


def _out(command: Any, required: bool = True) -> Any:
    force = click.option(
        "--force",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=lambda context, _, value: context.meta.update(force=value),
        help="Replace --out if it exists, unless it is an input.",
    )
    out = click.option(
        "--out", type=path_to_write, callback=_new_file, metavar="PATH", required=required, help="The file to write."
    )
    return out(force(command))


_key = click.option("--key", help="The entry that holds the model, in a file with several.")
_prefix = click.option("--prefix", help="Take only the keys that begin with this, such as ema_model, and drop it.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _print(report: Any, as_json: bool) -> None:
    click.echo(json.dumps(to_json_value(asdict(report)), indent=1) if as_json else report)


@click.group()
def checkpoint() -> None:
    """Explain, check and convert anyone's checkpoint, without running anything in it.

    A FILE is a path or a URL. Of a checkpoint in shards, give the index or its folder.
    """


@checkpoint.command()
@click.argument("file")
@click.option("--scan", is_flag=True, help="Read the data, and count NaN and infinite values.")
@click.option("--depth", default=2, show_default=True, help="Levels of modules to show.")
@_key
@_prefix
@_json
def inspect(file: str, scan: bool, depth: int, key: str | None, prefix: str | None, as_json: bool) -> None:
    """Show FILE's dialect, metadata and modules."""
    _print(library.inspect_checkpoint(file, scan=scan, depth=depth, key=key, prefix=prefix), as_json)


@checkpoint.command()
@click.argument("file")
def verify(file: str) -> None:
    """Read all of FILE. Exits 2 if it is damaged, and 1 if it holds NaN or infinite values."""
    result = library.verify_checkpoint(file)
    click.echo(result)
    sys.exit(0 if result.ok else 1)


@checkpoint.command()
@click.argument("first")
@click.argument("second")
@click.option("--plot", type=path_to_write, metavar="PNG", help="Draw the drift of each tensor.")
@_key
@_prefix
@_json
def diff(first: str, second: str, plot: Path | None, key: str | None, prefix: str | None, as_json: bool) -> None:
    """Compare the keys and the numbers of two checkpoints."""
    difference = library.diff_checkpoints(first, second, key=key, prefix=prefix)
    if plot is not None:
        from melbook.plot import plot_drift, show

        protect_inputs(plot, first, second)
        show(plot_drift(difference.drift), plot)
    _print(difference, as_json)


@checkpoint.command()
@click.argument("file")
@_out
@click.option("--to", help="safetensors, torch, melbook, animegan or rvc-training. Default: by the ending of --out.")
@click.option("--strip-optimizer", "--strip-optimiser", "strip", is_flag=True, help="Leave the training state out.")
@click.option("--fp16", is_flag=True, help="Halve the model's floats. Overflow is refused.")
@_key
@_prefix
def convert(file: str, out: Path, to: str | None, strip: bool, fp16: bool, key: str | None, prefix: str | None) -> None:
    """Write FILE in another dialect."""
    click.echo(library.convert_checkpoint(file, out, to=to, strip_optimizer=strip, fp16=fp16, key=key, prefix=prefix))


@checkpoint.command()
@click.argument("files", nargs=-1, required=True)
@_out
@click.option("--weight", "weights", type=float, multiple=True, help="Once per file. Default: equal.")
@_key
@_prefix
def average(files: tuple[str, ...], out: Path, weights: tuple[float, ...], key: str | None, prefix: str | None) -> None:
    """Average the weights of FILES."""
    click.echo(library.average_checkpoints(files, out, weights=weights or None, key=key, prefix=prefix))


@checkpoint.command("export-rvc")
@click.argument("file")
@_out
@click.option("--sample-rate", "--sr", help="32k, 40k or 48k. Needed only where the shapes cannot tell.")
@click.option("--info", help="The voice's description. Default: its epoch.")
@_prefix
def export_rvc(file: str, out: Path, sample_rate: str | None, info: str | None, prefix: str | None) -> None:
    """Turn an RVC training FILE (G_*.pth) into a voice."""
    click.echo(library.export_rvc(file, out, sample_rate=sample_rate, info=info, prefix=prefix))


@checkpoint.command("blend-rvc")
@click.argument("first")
@click.argument("second")
@_out
@click.option("--ratio", default=0.5, show_default=True, help="The share of FIRST.")
@click.option("--info", help="The blend's description.")
def blend_rvc(first: str, second: str, out: Path, ratio: float, info: str | None) -> None:
    """Blend two compatible RVC voices."""
    click.echo(library.blend_rvc(first, second, out, ratio=ratio, info=info))


@checkpoint.command("rvc-info")
@click.argument("file")
@click.option("--info", help="A new description, written to a copy.")
@partial(_out, required=False)
def rvc_info(file: str, info: str | None, out: Path | None) -> None:
    """Show an RVC voice's description, or write a copy with another."""
    if info is not None and out is not None:
        click.echo(library.edit_rvc_info(file, out, info=info))
    elif info is None and out is None:
        click.echo(library.read_rvc_voice(file))
    else:
        raise MelbookError("--info and --out go together: the input is never changed.")


def _read_symbols(path: Path) -> list[str]:
    text = read_text(path)
    if path.suffix.lower() != ".json":
        return [line.strip() or " " for line in text.split("\n") if line]
    symbols = parse_json(text, path)
    if not isinstance(symbols, list) or not all(isinstance(symbol, str) for symbol in symbols):
        raise MelbookError(f"{path} must be a JSON list of strings.")
    return symbols


@checkpoint.command("import-mozilla")
@click.argument("file")
@click.option("--config", metavar="PATH", required=True, help="The config.json that it was trained with.")
@click.option("--symbols", metavar="PATH", help="Its symbols in id order: one per line, or a list in a .json file.")
@_out
def import_mozilla(file: str, config: str, symbols: str | None, out: Path) -> None:
    """Turn a Mozilla TTS TensorFlow Tacotron 2 FILE into a melbook voice."""
    from melbook.speech import import_mozilla as convert_voice, read_mozilla_config

    weights, settings = local_file(file), local_file(config)
    table = local_file(symbols) if symbols else None
    protect_inputs(out, weights, settings, table or settings)
    convert_voice(weights, settings, symbols=_read_symbols(table) if table else None).save(out)
    with warnings.catch_warnings(action="ignore"):  # the config's notes have been given
        ignored = read_mozilla_config(settings).ignored
    click.echo(f"Wrote {out}. Config keys without effect: {', '.join(ignored) or 'none'}.")
