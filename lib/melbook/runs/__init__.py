"""Run notebooks, and keep what they make. Nothing here imports torch."""

from melbook.runs.record import read_record
from melbook.runs.run import Run, start_run
from melbook.runs.runner import repeat_run, resume_run, run_notebook

__all__ = ["Run", "read_record", "repeat_run", "resume_run", "run_notebook", "start_run"]
