from .comparing import (
    compare_groups as compare_groups,
    comparison_note as comparison_note,
    comparison_warnings as comparison_warnings,
    differing_parameters as differing_parameters,
    heading_of as heading_of,
    list_runs as list_runs,
    metrics_to_compare as metrics_to_compare,
    read_history as read_history,
    settings_of as settings_of,
    write_latex_table as write_latex_table,
)
from .record import read_record as read_record
from .run import Run as Run, start_run as start_run
from .runner import repeat_run as repeat_run, resume_run as resume_run, run_notebook as run_notebook
from .sweeping import sweep as sweep
from .timing import median_seconds as median_seconds, peak_bytes as peak_bytes
