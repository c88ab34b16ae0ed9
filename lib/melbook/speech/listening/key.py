"""The key of a listening test, which says what each question played. Listeners never see it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from melbook.errors import MelbookError, check_version
from melbook.files.places import cache_folder
from melbook.files.reading import read_json
from melbook.files.writing import PathLike, write_json
from melbook.speech.evaluate.systems import RECORDINGS

VERSION = 1
KEY_FILE = "key.json"
ANCHOR = "anchor"
CHOICES = {"practice": (1, 2, 3, 4, 5), "mos": (1, 2, 3, 4, 5), "ab": (-1, 0, 1), "likeness": (1, 2, 3, 4, 5)}
"""The parts of a test in their order, and the answers to each. In `ab`, 1 prefers the system to its rival."""


@dataclass(frozen=True)
class Question:
    part: str
    sentence: str
    """The id of the test clip."""
    system: str
    rival: str | None = None
    sign: int = 1
    """-1 if the page holds the system's sound before its rival's, so that a sound's place tells nothing."""
    loudness: float | None = None
    """In LUFS, before it was levelled. None is silence."""
    estimate: float | None = None
    """The rater's MOS for the sound as it is played."""


@dataclass(frozen=True, repr=False)
class ListeningTest:
    """The key of a listening test: what each question plays. `write_listening_test` makes one."""

    systems: list[str]
    """Their names. The first is the baseline."""
    questions: list[Question]
    """In the order of the page's source, which is not the order in which anyone hears them."""
    loudness: float
    """That of every sound, in LUFS."""
    minutes: float
    """About how long a listener needs."""

    def __repr__(self) -> str:
        return f"ListeningTest({self.name}: {', '.join(self.systems)})"

    @property
    def name(self) -> str:
        """A checksum of the key. Each answers file bears it, and so fits no other key, nor this one once altered."""
        return _checksum(asdict(self))


def _checksum(fields: dict[str, object]) -> str:
    return "t" + hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:9]


def pairs(systems: list[str]) -> list[tuple[str, str]]:
    """Each system with its rival: the first, or for a lone one the recordings. All pairs would tire the listeners."""
    return [(name, systems[0]) for name in systems[1:]] or [(systems[0], RECORDINGS)]


def spare_key(name: str) -> Path:
    return cache_folder("listening") / f"{name}.json"


def write_key(folder: Path, test: ListeningTest) -> None:
    for path in (folder / KEY_FILE, spare_key(test.name)):
        write_json(path, {"format_version": VERSION, "test": test.name} | asdict(test))


def read_key(path: PathLike) -> ListeningTest:
    """From the file, or from the folder that holds it."""
    path = Path(path, KEY_FILE) if Path(path).is_dir() else Path(path)
    stored = read_json(path) if path.suffix == ".json" and path.is_file() else None
    if not isinstance(stored, dict) or not {"test", "questions"} <= stored.keys():
        raise MelbookError(f"{path} is not a listening test's key. Set key to the run folder that wrote the page.")
    check_version(path, stored.pop("format_version", None), VERSION)
    if stored.pop("test") != _checksum(stored):
        raise MelbookError(f"{path} was changed after its page was written. Restore it from a copy.")
    questions = [Question(**each) for each in stored.pop("questions")]
    return ListeningTest(questions=questions, **stored)
