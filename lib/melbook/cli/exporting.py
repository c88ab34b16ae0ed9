"""`melbook export`."""

from pathlib import Path

import click

from melbook.cli.outputs import path_to_write
from melbook.files.commands import command_line


@click.command()
@click.argument("voice", metavar="VOICE")
@click.option("--to", type=click.Choice(["piper"]), default="piper", show_default=True, expose_value=False)
@click.option("--out", type=path_to_write, required=True, metavar="PATH", help="A folder, or a file DIR/NAME.onnx.")
@click.option("--name", help="For the files in a folder, as in en_US-NAME-medium.onnx; by default the run's.")
@click.option("--model", "model_code", metavar="FILE.py:Class", help="The code of a model of your own, which is run.")
def export(voice: str, out: Path, name: str | None, model_code: str | None) -> None:
    """Write VOICE, a voice's file, run folder or URL, or bundled, for Piper, Home Assistant and sherpa-onnx."""
    from melbook.speech.export.piper import export_piper

    out = export_piper(voice, out, name=name, model_class=model_code)
    click.echo(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), with {out.name}.json and tokens.txt beside it.")
    click.echo("There, eSpeak alone reads the text: melbook's rules for English and its lexicon stay behind.")
    click.echo("Try it: " + command_line("piper", "-m", out, "-f", "hello.wav", "--", "Hello."))
