"""`melbook speak`."""

import signal
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from melbook.cli.outputs import path_to_write
from melbook.errors import MelbookError, MelbookWarning, warn
from melbook.files.sources import fetch_text, source_name
from melbook.files.writing import protect_inputs, write_text

if TYPE_CHECKING:
    from melbook.speech.voice import Voice
    from melbook.text.books.book import Book

Jobs = dict[Path, tuple[str, str]]
"""For each file to write: its place in the input, for messages, and its text."""


def _lines(path: str) -> dict[int, str]:
    """The lines that are not blank, by line number."""
    numbered = enumerate(fetch_text(path).split("\n"), 1)
    lines = {number: line for number, line in numbered if line.replace("\u200b", "").strip()}
    if not lines:
        raise MelbookError(f"{path} is empty: there is nothing to say.")
    return lines


def _check_outputs(out: Path, wanted: Collection[Path], inputs: list[str], *, is_folder: bool, force: bool) -> None:
    from melbook.media.audio_writer import audio_format, protect_recording
    from melbook.media.kinds import kind_of

    if is_folder and kind_of(out.name) == "audio":
        raise MelbookError(f"With --file, --out is a folder for one WAV per line, not a file such as {out}.")
    if is_folder and (others := sorted(path for path in out.glob("*.wav") if path not in wanted)):
        raise MelbookError(f"{out} holds other audio ({others[0].name}), to be kept apart. Name a new folder.")
    for path in wanted:
        protect_inputs(path, *inputs)
        audio_format(path)
        if not force:
            protect_recording(path, "add --force to replace it")


def _check_subtitles(path: Path, inputs: list[str], *, is_one_sound: bool, force: bool) -> None:
    if not is_one_sound:
        raise MelbookError("--subtitles needs a TEXT and --out, and cannot go with --file, --document or --show.")
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise MelbookError(f"--subtitles is {path}, but must end in .srt or .vtt.")
    protect_inputs(path, *inputs)
    if path.exists() and not force:
        raise MelbookError(f"{path} exists. Name another file, or add --force to replace it.")


def _line_jobs(lines_file: str, out: Path) -> Jobs:
    lines = _lines(lines_file)
    width = max(4, len(str(max(lines))))
    return {out / f"{n:0{width}d}.wav": (f"{source_name(lines_file)}, line {n}: ", line) for n, line in lines.items()}


def _check_lines(voice: "Voice", jobs: Jobs, *, show: bool) -> None:
    for place, line in jobs.values():
        try:
            click.echo(voice.show(line)) if show else voice.read(line)
        except MelbookError as error:
            raise MelbookError(f"{place}{error}") from None


def _write_lines(voice: "Voice", jobs: Jobs, subtitles: Path | None, **options: Any) -> float:
    """Write a file for each job, and return the seconds of speech."""
    from tqdm import tqdm

    from melbook.media import write_audio

    seconds = 0.0
    for path, (place, line) in tqdm(jobs.items(), unit="line", disable=None if len(jobs) > 1 else True):
        speech = voice.speak(line, quiet=True, **options)
        for problem in speech.problems():
            warn(place + problem)
        write_audio(path, speech.audio)
        if subtitles:
            write_text(subtitles, speech.subtitles(webvtt=subtitles.suffix.lower() == ".vtt"))
        options["speaker"] = options["speaker"] or voice.model.spec.speakers[0]  # so that the choice is noted once
        seconds += speech.audio.seconds
    return seconds


def _show_book(voice: "Voice", book: "Book") -> None:
    for note in book.notes:
        warn(note)
    for chapter in book.chapters:
        if len(book.chapters) > 1:
            click.echo(f"=== {chapter.title} ===\n")
        for block in (block for block in chapter.blocks if block.text):
            try:
                click.echo(voice.show(block.text) + "\n")
            except MelbookError as error:  # it would not stop the speaking either
                warn(f"{book.name}, {book.place([block.line])}: {error}")


@contextmanager
def _stopping_cleanly(message: str) -> Iterator[None]:
    """`kill` and a closed terminal act as Ctrl-C does, so that no partial file stays."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # nohup ignores one
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        click.echo(f"\n{message}", err=True)
        sys.exit(130)
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@click.command()
@click.argument("voice_file", metavar="VOICE")
@click.argument("text", required=False)
@click.option("--file", "lines_file", metavar="LINES", help="Speak each line into a WAV of its own.")
@click.option("--document", "document_file", metavar="FILE", help="Text, Markdown, EPUB or DOCX; - is standard input.")
@click.option(
    "--out",
    type=path_to_write,
    metavar="PATH",
    help="An audio file, or a folder for --file. Without it, the sound plays.",
)
@click.option("--subtitles", type=path_to_write, metavar="FILE", help="Also write TEXT's subtitles, as .srt or .vtt.")
@click.option("--force", is_flag=True, help="Replace subtitles, or a file at --out that melbook did not make.")
@click.option("--show", is_flag=True, help="Print the words, sounds and directions, and write no audio.")
@click.option("--lexicon", metavar="FILE", help="Words with their respellings or IPA.")
@click.option("--speed", default=1.0, show_default=True, help="From 0.25 to 4; 2 is twice as fast.")
@click.option("--pitch", default=0.0, show_default=True, help="Semitones higher, from -12 to 12.")
@click.option("--vocoder", help="bundled, griffin-lim, a file or a URL, in place of the voice's own.")
@click.option("--speaker", help="A name, for a voice with several speakers.")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**63 - 1))
@click.option("--model", "model_code", metavar="FILE.py:Class", help="The code of a model of your own, which is run.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or mps.")
def speak(
    voice_file: str,
    text: str | None,
    lines_file: str | None,
    document_file: str | None,
    out: Path | None,
    subtitles: Path | None,
    force: bool,
    show: bool,
    lexicon: str | None,
    vocoder: str | None,
    model_code: str | None,
    device: str,
    **options: Any,  # speed, pitch, speaker and seed
) -> None:
    """Speak TEXT, the lines of a file or a document with VOICE: a voice's file, run folder or URL, or bundled."""
    if sum(source is not None for source in (text, lines_file, document_file)) != 1:
        raise MelbookError("Give either a text, --file LINES or --document FILE.")
    warnings.simplefilter("default", MelbookWarning)  # a voice may give the same note for every sentence

    # Whatever can be refused without the voice comes first, since loading it takes seconds.
    jobs = _line_jobs(lines_file, out or Path()) if lines_file else {out or Path(): ("", text or "")}
    named = (voice_file, lines_file, document_file, lexicon, vocoder, (model_code or "").rpartition(":")[0])
    inputs = [each for each in named if each]
    if out and not show:
        _check_outputs(out, jobs, inputs, is_folder=bool(lines_file), force=force)
    if subtitles:
        _check_subtitles(subtitles, inputs, is_one_sound=bool(out) and text is not None and not show, force=force)
    book = None
    if document_file is not None:
        from melbook.text.books.book import read_book

        book = read_book(document_file)
    if not out and not show:
        from melbook.media.playback import find_player, play

        player = find_player()

    from melbook.speech.voice import load_voice

    voice = load_voice(voice_file, device=device, vocoder=vocoder, model_class=model_code, lexicon=lexicon)
    voice = voice.for_speaker(options["speaker"])
    if show:
        return _show_book(voice, book) if book else _check_lines(voice, jobs, show=True)
    if book:
        from melbook.speech.documents import record_book, stream_book
    else:
        _check_lines(voice, jobs, show=False)  # all of them, before any is spoken
    with _stopping_cleanly("Stopped. Give the same command again to go on from here." if book and out else "Stopped."):
        if not out:
            lines = chain.from_iterable(voice.stream(line, **options) for _, line in jobs.values())
            return play(stream_book(voice, book, **options) if book else lines, player)
        seconds = record_book(voice, book, out, **options) if book else _write_lines(voice, jobs, subtitles, **options)
    click.echo(f"Wrote {seconds:.1f} s of speech to {out}")
