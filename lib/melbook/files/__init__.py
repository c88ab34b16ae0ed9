"""Reading, writing and fetching files."""

from melbook.files.reading import read_text
from melbook.files.writing import atomic_path

__all__ = ["atomic_path", "read_text"]
