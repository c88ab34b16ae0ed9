"""`melbook sweep` and `melbook runs`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from melbook.cli.running import unique_parameters
from melbook.errors import MelbookError
from melbook.files.commands import command_line


def _slurm_minutes(text: str) -> int:
    """Minutes, or Slurm's [DAYS-]HOURS:MINUTES:SECONDS."""
    days, _, clock = text.rpartition("-")
    parts = clock.split(":")
    if not all(part.isdigit() for part in (days or "0", *parts)) or len(parts) not in ((3,) if days else (1, 3)):
        raise MelbookError(f"--time is {text!r}, but must be minutes, or [DAYS-]HOURS:MINUTES:SECONDS.")
    if len(parts) == 1:
        return int(clock)
    return 1440 * int(days or 0) + 60 * int(parts[0]) + int(parts[1]) + (int(parts[2]) > 0)


@click.command()
@click.argument("name", required=False)
@click.option("-g", "--grid", "axes", nargs=2, multiple=True, metavar="KEY V1,V2", help="Try each of these values.")
@click.option("-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="KEY VALUE", help="Set for every run.")
@click.option("-f", "--file", "files", type=Path, multiple=True, metavar="YAML", help="A sweep, or parameters.")
@click.option("--out", type=Path, required=True, metavar="DIR", help="Gets one run folder per combination.")
@click.option("-j", "--jobs", type=int, help="Runs at a time. Default: one per GPU, or one.")
@click.option("--slurm", is_flag=True, help="Submit the runs as a job array, and wait for it.")
@click.option("--partition", help="For --slurm.")
@click.option("--time", help="For --slurm: minutes per job, after which it is saved and requeued. Default: 60.")
@click.option("--gpus", type=click.IntRange(0), help="For --slurm: per run. Default: 0.")
@click.option("--cpus", type=click.IntRange(1), help="For --slurm: per run. Default: 2.")
def sweep(
    name: str | None,
    axes: tuple[tuple[str, str], ...],
    pairs: tuple[tuple[str, str], ...],
    files: tuple[Path, ...],
    out: Path,
    jobs: int | None,
    slurm: bool,
    time: str | None,
    **wishes: Any,
) -> None:
    """Run the notebook NAME, or the sweep file NAME.yaml, for every combination. Run it again to go on.

    A KEY may be dotted, such as options.width. Flags override files.
    """
    from melbook.runs.parameter_files import (
        is_sweep_file,
        not_overridden,
        read_parameter_files,
        read_sweep_file,
        split_values,
    )
    from melbook.runs.sweeping import sweep as run

    sweep_files = [file for file in files if is_sweep_file(file)]
    if name and name.lower().endswith((".yaml", ".yml")):
        sweep_files, name = [Path(name), *sweep_files], None
    if len(sweep_files) > 1:
        raise MelbookError(f"{sweep_files[0]} and {sweep_files[1]} each describe a sweep. Give one.")
    stored = read_sweep_file(sweep_files[0]) if sweep_files else {"notebook": None, "grid": {}, "parameters": {}}
    if not (name := name or stored["notebook"]):
        raise MelbookError("Name a notebook, or a sweep file that has one.")
    wishes = {
        key: value for key, value in (wishes | {"minutes": time and _slurm_minutes(time)}).items() if value is not None
    }
    if wishes and not slurm:
        raise MelbookError("--partition, --time, --gpus and --cpus need --slurm.")
    grid = {key: split_values(text) for key, text in unique_parameters(axes).items()}
    from_files = read_parameter_files([file for file in files if file not in sweep_files], {})
    flags = unique_parameters(pairs)
    fixed = not_overridden(from_files, grid | flags) | flags
    kept_grid, kept_fixed = (not_overridden(stored[part], grid | fixed) for part in ("grid", "parameters"))
    try:
        ended = run(name, kept_grid | grid, kept_fixed | fixed, out=out, jobs=jobs, slurm=wishes if slurm else None)
    except KeyboardInterrupt:
        click.echo("Interrupted. The same command goes on from here.", err=True)
        sys.exit(130)
    statuses = Counter(ended.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    click.echo(f"{counts}. See: {command_line('melbook', 'runs', out)}")
    sys.exit(0 if set(statuses) == {"completed"} else 1)


def _cell(value: Any) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
    return "".join(char if char.isprintable() else " " for char in text)


@click.command()
@click.argument("folder", metavar="DIR", type=Path, default="runs")
@click.option("--sort", metavar="COLUMN", help="A parameter, a metric, or status, started or seconds.")
@click.option("--descending", is_flag=True)
@click.option("--csv", "csv_file", type=Path, metavar="FILE", help="Also write every column.")
@click.option("--tensorboard", type=Path, metavar="LOGDIR", help="Also write the curves for TensorBoard.")
def runs(folder: Path, sort: str | None, descending: bool, csv_file: Path | None, tensorboard: Path | None) -> None:
    """List the runs under DIR, with the parameters that differ and the metrics."""
    from melbook.files.spreadsheets import write_csv
    from melbook.runs.comparing import OWN_COLUMNS, run_rows
    from melbook.runs.parameters import differing_keys, flattened

    rows, parameters = run_rows(folder, sort, descending)
    if not rows:
        raise MelbookError(f"There are no runs under {folder}.")
    settings = [flattened({name: row[name] for name in parameters if name in row}) for row in rows]
    shown = differing_keys(settings)
    hidden = {*OWN_COLUMNS, *parameters, *(name for each in settings for name in each)}
    metrics = dict.fromkeys(name for row in rows for name in row if name not in hidden)
    names = ["run", "status", "seconds", *shown, *metrics]
    cells = [list(map(_cell, names)), *([_cell(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells))
    if csv_file is not None:
        if csv_file.suffix.lower() != ".csv":
            raise MelbookError(f"--csv is {csv_file}, but must end in .csv, so that no run's own file is overwritten.")
        write_csv(csv_file, rows)
    if tensorboard is not None:
        from melbook.runs.tensorboard import write_tensorboard

        write_tensorboard(folder, tensorboard)
