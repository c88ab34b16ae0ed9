"""Reading, writing and fetching files."""

from melbook.files.downloads import download
from melbook.files.reading import read_text
from melbook.files.writing import atomic_path

__all__ = ["atomic_path", "download", "read_text"]
