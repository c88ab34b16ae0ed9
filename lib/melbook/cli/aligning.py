"""`melbook align`."""

import sys
from pathlib import Path
from typing import Any

import click

from melbook.cli.outputs import path_to_write
from melbook.errors import MelbookError, counted
from melbook.files.commands import as_typed

_REASONS_SHOWN = 10


@click.command()
@click.argument("corpus", metavar="CORPUS")
@click.option("--out", type=path_to_write, required=True, metavar="DIR", help="A new folder for the results.")
@click.option("--voice", metavar="VOICE", help="Start from this voice's aligner. Default: the bundled base's.")
@click.option("--from-scratch", is_flag=True, help="Learn from the corpus alone, which needs a few minutes of it.")
@click.option("--language", help="An eSpeak language, such as nl. Default: the voice's, or en-us.")
@click.option("--lexicon", type=Path, metavar="FILE", help="Words, each with a respelling or its IPA.")
@click.option(
    "--text-mode",
    type=click.Choice(["phonemes", "characters", "cmudict"]),
    default="phonemes",
    help="What to time in a word.",
)
@click.option("--layout", default="auto", help="How the corpus is laid out, if it is misread.")
@click.option("--columns", default="", help="Of a list with no header, such as path,speaker,text.")
@click.option("--encoding", default="auto", help="Of the transcripts, such as cp1252.")
@click.option("--max-seconds", type=float, default=60.0, show_default=True, help="Longer clips are left out.")
@click.option("--check/--no-check", default=True, help="Leave out the clips that do not say their text.")
def align(corpus: str, out: Path, voice: str | None, from_scratch: bool, **reading: Any) -> None:
    """Write when each word and phone of CORPUS is said, as Praat's TextGrids and as tables of durations."""
    if voice and from_scratch:
        raise MelbookError("Give --voice or --from-scratch, but not both.")
    from melbook.alignment.aligning import align_corpus
    from melbook.alignment.timings import check_empty
    from melbook.files.sources import source_name

    check_empty(out)
    alignment = align_corpus(corpus, voice=None if from_scratch else voice or "bundled", **reading)
    folder = alignment.save(out)
    words = sum(len(clip.words) for clip in alignment.clips)
    click.echo(alignment.method["corpus"])
    click.echo(
        f"Timed {counted(words, 'word')} in {counted(len(alignment.clips), 'clip')}. They are in {as_typed(folder)}"
    )
    if alignment.rejected:
        click.echo(f"{counted(len(alignment.rejected), 'clip')} left out, as alignment.json records:", err=True)
        for each in alignment.rejected[:_REASONS_SHOWN]:
            click.echo(f"  {source_name(each.name)}: {each.reason}", err=True)
        sys.exit(1)
