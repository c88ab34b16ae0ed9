"""Read a whole document aloud into one file.

A book is spoken in parts of a few minutes. Each is encoded into the cache, under a name that stands for everything
that decides its sound, so a part that is there already is never spoken again. The parts are joined at the end.
"""

import hashlib
import inspect
import os
import tempfile
import threading
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm

from melbook import __version__
from melbook.errors import MelbookError, first_few, warn
from melbook.files.places import cache_folder
from melbook.files.writing import PathLike, protect_inputs, write_error, write_text
from melbook.media.audio import Audio
from melbook.media.audio_writer import audio_format, check_room, protect_recording, write_pieces
from melbook.media.audiobook import join_parts, part_format
from melbook.speech.voice import PAUSE_SECONDS, Voice
from melbook.text.blocks import Block
from melbook.text.books.book import Book, read_book
from melbook.text.directions import is_ssml
from melbook.text.sentences import split_sentences

# Seconds of silence before and after each kind of block. Where two meet, the longer one counts.
_PAUSES = {"heading": (1.4, 0.9), "paragraph": (0.7, 0.7), "item": (0.45, 0.45), "rule": (1.4, 1.4)}
_CHAPTER_PAUSE = 1.4
_LAST_PAUSE = 0.3  # some players cut the very end off

_LEVEL = 10 ** (-21 / 20)  # the RMS of speech, 21 dB under full scale
_PEAK = 10 ** (-1 / 20)  # lossy formats overshoot a little
_MOST_GAIN = 30.0  # more would turn near silence into hiss
_FAST_CHARACTERS_PER_SECOND = 20

_MOST_DOUBTS = 10
_PART_CHARACTERS = 3000
_MOST_THREADS = 4
_KEPT_BYTES, _KEPT_SECONDS = 2 * 10**9, 30 * 24 * 3600


class _Sentence(NamedTuple):
    text: str
    line: int
    sounds: bytes  # a hash of its text, which holds any directions, and of its tokens
    pause: float  # seconds after it


def _sentences(blocks: Sequence[Block], language: str) -> Iterator[tuple[str, list[int], float]]:
    """Each sentence, the line of each of its words, and the pause before it."""
    pause = 0.0
    for block in blocks:
        before, after = _PAUSES[block.kind]
        pause = max(pause, before)
        # A sentence's line is found by counting words, since splitting does not keep the line breaks.
        word_lines = (number for number, row in enumerate(block.text.split("\n"), block.line) for _ in row.split())
        line = block.line
        # Voices learn from whole sentences, and trail off oddly on a heading or an item that has no stop.
        closed = block.text + "." * block.text.rstrip("*")[-1:].isalnum()
        for text in [block.text] if is_ssml(block.text) else split_sentences(closed, language):
            lines = [next(word_lines, line) for _ in text.split()]
            yield text, lines, pause
            line, pause = lines[-1], 0.0 if text.endswith(",") else PAUSE_SECONDS
        pause = max(pause, after)


def _is_refused(voice: Voice, text: str) -> bool:
    with suppress(MelbookError):
        return not voice.read(text)
    return True


def _script(voice: Voice, book: Book) -> list[tuple[str, list[_Sentence]]]:
    """Each chapter's title and what the voice can say of it. The notes on the rest come now, before the long wait."""
    chapters, reason = [], ""
    silent: list[int] = []
    near: dict[str, str] = {}
    doubts: dict[str, list[int]] = defaultdict(list)
    places: dict[str, list[int]] = defaultdict(list)
    for chapter in book.chapters:
        said: list[_Sentence] = []
        for text, lines, pause in _sentences(chapter.blocks, voice.model.spec.tokenizer.language):
            if said:
                said[-1] = said[-1]._replace(pause=max(pause, said[-1].pause))
            try:
                tokens, unspoken = voice.read(text)
                near.update(pair for each in tokens for pair in each.substituted)
                for doubt in (doubt for each in tokens for doubt in each.doubts):
                    doubts[doubt].append(lines[0])
                said.append(_Sentence(text, lines[0], _digest(text, [each.ids for each in tokens]), 0.0))
            except MelbookError as error:
                signs = [each for each in dict.fromkeys(text) if unicodedata.category(each)[0] not in "PZ"]
                unspoken = tuple(each for each in signs if _is_refused(voice, each))
                silent += lines[:1] if signs else []  # punctuation alone is no loss
                reason = reason or (str(error) if signs else "")
            for sign in unspoken:
                found = [line for word, line in zip(text.split(), lines, strict=True) if sign in word]
                places[sign] += found or lines[:1]
        if said:
            said[-1] = said[-1]._replace(pause=_CHAPTER_PAUSE if len(book.chapters) > 1 else _LAST_PAUSE)
            chapters.append((chapter.title, said))
    if not chapters:
        raise MelbookError(f"{book.name} has nothing that this voice can say. {reason}".strip())
    for note in book.notes:
        warn(note)
    if places:
        listed = first_few((f"{sign} ({book.place(lines)})" for sign, lines in places.items()), 20)
        warn(f"{book.name}: this voice cannot speak, and leaves out: {listed}.")
    if silent:
        warn(f"{book.name}, {book.place(silent)}: a whole sentence is left out. {reason}")
    for doubt, lines in list(doubts.items())[:_MOST_DOUBTS]:
        warn(f"{book.name}, {book.place(lines)}: {doubt}")
    if len(doubts) > _MOST_DOUBTS:
        warn(f"{book.name} has more such doubts. `melbook speak --show` lists them all.")
    if near:
        warn(f"This voice never learned some sounds, and says {first_few(map(' as '.join, near.items()))}.")
    return chapters


def _checked(voice: Voice, options: dict[str, Any]) -> dict[str, Any]:
    """Refuse wrong options, and name the speaker, so that the choice of one is noted once."""
    voice.stream("", **options)
    return options | {"speaker": options["speaker"] or voice.model.spec.speakers[0]}


def _levelled(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """A sentence at the common loudness. It gets one gain from start to end, so that nothing pumps."""
    window = sample_rate // 20
    power = np.square(np.pad(samples, (0, window - len(samples) % window))).reshape(-1, window).mean(axis=1)
    if not power.any():
        return samples
    level = np.sqrt(power[power >= power.mean() / 10].mean())  # the pauses inside it do not count
    return samples * float(min(_LEVEL / level, _PEAK / np.abs(samples).max(), _MOST_GAIN))


def _say(voice: Voice, sentence: _Sentence, options: dict[str, Any]) -> tuple[Audio, bool]:
    """The sound with its pause, and whether it was cut off."""
    sounds = list(voice.stream(sentence.text, quiet=True, **options))
    rate = sounds[0].sample_rate
    samples = _levelled(np.concatenate([sound.mono() for sound in sounds]), rate)
    silence = round(sentence.pause / options["speed"] * rate)
    return Audio(np.pad(samples, (0, silence)), rate), any(sound.synthesis.ended == "limit" for sound in sounds)


def stream_book(voice: Voice, book: Book, **options: Any) -> Iterator[Audio]:
    """The sound of each sentence of a book, with its pause. The `options` are all four of `speak_document`'s."""
    options = _checked(voice, options)
    for sentence in (sentence for _, sentences in _script(voice, book) for sentence in sentences):
        sound, is_cut_off = _say(voice, sentence, options)
        if is_cut_off:
            warn(f"{book.name}, {book.place([sentence.line])}: a sentence ran to the step limit, and was cut off.")
        yield sound


def _digest(*values: object) -> bytes:
    return hashlib.sha256(repr(values).encode()).digest()[:16]


def _fingerprint(voice: Voice) -> bytes:
    """Stands for all that turns tokens into sound. That includes the model's code, which may be the user's own."""
    model, vocoder = voice.model, voice.vocoder
    digest = hashlib.sha256(_digest(__version__, model.options, model.spec.mel, model.spec.speakers, voice.contrast))
    digest.update(_digest(vocoder.name, vocoder.options))
    for tensor in (*model.state_dict().values(), *vocoder.state_dict().values()):
        digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    methods = map(inspect.unwrap, [model.infer, *(layer.forward for layer in model.modules())])
    for source in sorted({Path(each.__code__.co_filename) for each in methods if hasattr(each, "__code__")}):
        digest.update(source.read_bytes() if source.is_file() else _digest(source))  # a cell's name is its code's hash
    return digest.digest()


def _parts(sentences: list[_Sentence]) -> Iterator[list[_Sentence]]:
    """Parts end only at a pause, since an encoder adds a moment of silence to each."""
    start = characters = 0
    for end, sentence in enumerate(sentences, 1):
        characters += len(sentence.text)
        if end == len(sentences) or (characters >= _PART_CHARACTERS and sentence.pause):
            yield sentences[start:end]
            start, characters = end, 0


def _characters(sentences: Sequence[_Sentence]) -> int:
    return sum(len(sentence.text) for sentence in sentences)


def _record(voice: Voice, parts: dict[Path, list[_Sentence]], options: dict[str, Any], bar: tqdm) -> None:
    """Speak and encode `parts`, one on each core. That is faster than sharing a small model's sentence among them."""
    stopped = threading.Event()

    def pieces(path: Path) -> Iterator[np.ndarray]:
        cut_off = []
        for index, sentence in enumerate(parts[path]):
            if stopped.is_set():
                raise KeyboardInterrupt
            sound, is_cut_off = _say(voice, sentence, options)
            cut_off += [str(index)] * is_cut_off
            bar.update(len(sentence.text))
            yield sound.samples.T
        if cut_off:  # kept, so that a reading which uses this part again says so too
            write_text(path.with_suffix(".cut"), " ".join(cut_off))

    threads, rate = torch.get_num_threads(), voice.model.spec.mel.sample_rate
    # Another model may keep its place in a sentence on itself, or draw from the one stream of random numbers.
    is_stateless = voice.model.name == "duration" and not voice.model.has_own_code
    workers = min(threads, _MOST_THREADS) if is_stateless else 1
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        for job in as_completed([pool.submit(write_pieces, path, pieces(path), rate) for path in parts]):
            job.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _tidy(folder: Path, wanted: Sequence[Path]) -> None:
    """Remove the parts of other readings, once they are a month old or take too much room, the oldest first."""
    names, total = {path.stem for path in wanted}, 0
    with suppress(OSError):  # another reading may be tidying too
        others = {path: path.stat() for path in folder.glob("[!.]*") if path.stem not in names}
        for path in sorted(others, key=lambda path: -others[path].st_mtime):
            total += others[path].st_size
            if total > _KEPT_BYTES or others[path].st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def _prepare(out: PathLike) -> Path:
    """Find out now, and not after an hour, whether `out` can be written. Returns the folder for the parts."""
    place = folder = cache_folder("books")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # the text may be private
        place = Path(out)
        place.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=place.parent).close()
    except OSError as error:
        raise write_error(place, error) from error
    return folder.absolute()


def record_book(voice: Voice, book: Book, out: PathLike, *, progress: bool = True, **options: Any) -> float:
    """`speak_document` for a book that is already parsed."""
    options = _checked(voice, options)
    script, rate = _script(voice, book), voice.model.spec.mel.sample_rate
    if audio_format(out) == "wav":
        characters = sum(_characters(sentences) for _, sentences in script)
        check_room(characters / _FAST_CHARACTERS_PER_SECOND / options["speed"] * rate, rate)
    folder, ending = _prepare(out), part_format(out)
    manner = _fingerprint(voice), float(options["speed"]), float(options["pitch"]), options["speaker"], options["seed"]

    def path_of(part: list[_Sentence]) -> Path:
        return folder / f"{_digest(manner, [(each.sounds, each.pause) for each in part]).hex()}.{ending}"

    chapters = [(title, [(path_of(part), part) for part in _parts(sentences)]) for title, sentences in script]
    parts = dict(pair for _, pairs in chapters for pair in pairs)
    missing = {path: part for path, part in parts.items() if not path.exists()}
    for path in parts.keys() - missing:
        os.utime(path)
    _tidy(folder, list(parts))
    total, left = (sum(map(_characters, each.values())) for each in (parts, missing))
    bar_options: dict[str, Any] = {"unit": "char", "unit_scale": True, "delay": 1, "mininterval": 1}
    with tqdm(total=total, initial=total - left, disable=not progress, **bar_options) as bar:
        _record(voice, missing, options, bar)
    cut_off = [
        part[int(index)].line
        for path, part in parts.items()
        if path.with_suffix(".cut").exists()
        for index in path.with_suffix(".cut").read_text().split()
    ]
    if cut_off:
        warn(f"{book.name}, {book.place(cut_off)}: a sentence ran to the step limit, and was cut off.")
    paths = [(title, [path for path, _ in pairs]) for title, pairs in chapters]
    return join_parts(out, paths, book.title, book.author, book.cover)


def speak_document(
    voice: Voice,
    document: PathLike,
    out: PathLike,
    *,
    speed: float = 1.0,
    pitch: float = 0.0,
    speaker: str | None = None,
    seed: int = 0,
    force: bool = False,
    progress: bool = True,
) -> float:
    """Read a text, Markdown, EPUB or DOCX file aloud into one audio file, and return its length in seconds.

    What is left out, such as contents pages or characters that the voice lacks, is listed in warnings. What was spoken
    stays in the cache, so a stopped reading resumes, and only the chapters that changed are spoken again.

    `document` is a path, a URL, or `-` for standard input. `out` ends in `.m4b`, `.m4a`, `.mp3` or `.opus`, which get
    chapters, a title, an author and a cover, or in `.wav`, `.flac` or `.ogg`. It is replaced only once the new file is
    whole, and only with `force` if melbook did not make it. `speed` runs from 0.25 to 4, where 2 is twice as fast,
    pauses included. `pitch` raises the voice by -12 to 12 semitones. `speaker` is a name, for a voice that has several.
    `seed` decides the noise. `progress` shows a bar on standard error.

    >>> from pathlib import Path
    >>> from melbook.speech import Voice, VoiceSpec, build_model
    >>> _ = Path("tea.md").write_text("# Tea\\n\\nWarm the *pot* first.")
    >>> speak_document(Voice(build_model("duration", VoiceSpec())), "tea.md", "tea.mp3") > 1
    True
    """
    audio_format(out)
    protect_inputs(out, document)
    if not force:
        protect_recording(out, "pass force=True to replace it")
    book = read_book(document)
    voice = voice.for_speaker(speaker)
    return record_book(voice, book, out, speed=speed, pitch=pitch, speaker=speaker, seed=seed, progress=progress)
