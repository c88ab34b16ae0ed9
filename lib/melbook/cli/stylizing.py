"""`melbook stylize`."""

import sys
from pathlib import Path
from typing import Any

import click

from melbook.cli.outputs import path_to_write
from melbook.errors import counted
from melbook.files.sources import source_name


@click.command()
@click.argument("source", metavar="INPUT")
@click.option(
    "--weights", default="demo", show_default=True, help="A file, run folder, URL or release such as hayao:v2."
)
@click.option("--out", type=path_to_write, metavar="PATH", required=True, help="A file, or a folder for a folder.")
@click.option("--strength", default=1.0, show_default=True, help="0 is the original; 1 is the full style.")
@click.option("--keep-colours", "--keep-colors", "keep_colours", is_flag=True, help="Change only the brightness.")
@click.option("--longest-side", type=int, help="Shrink larger input to this many pixels.")
@click.option("--start", type=float, help="Seconds into a video.")
@click.option("--end", type=float, help="Seconds into a video.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or mps.")
@click.option("--zero-padding", is_flag=True, help="For v2 weights that were trained before May 2024.")
@click.option("--force", is_flag=True, help="Replace a file that melbook did not make.")
def stylize(source: str, weights: str, out: Path, **options: Any) -> None:
    """Stylise INPUT: a photo, URL, GIF, video or folder. Exits 1 if some files of a folder failed."""
    from melbook.anime import stylize as run

    result = run(source, out, weights, **options)
    failures = f"; {len(result.failed)} could not be done" if result.failed else ""
    click.echo(
        f"Wrote {counted(len(result.written), 'file')} to {out} with the weights {source_name(weights)}{failures}."
    )
    sys.exit(1 if result.failed else 0)
