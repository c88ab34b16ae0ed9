"""Moved."""

from melbook.files.sources import local_file as local_file
