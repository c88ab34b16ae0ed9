"""`melbook sweep` and `melbook runs`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from melbook.cli.running import unique_parameters
from melbook.errors import MelbookError
from melbook.files.commands import command_line


@click.command()
@click.argument("name")
@click.option("-g", "--grid", "axes", nargs=2, multiple=True, metavar="KEY V1,V2", help="Try each of these values.")
@click.option("-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="KEY VALUE", help="Set for every run.")
@click.option("-f", "--file", "files", type=Path, multiple=True, metavar="YAML", help="Parameters for every run.")
@click.option("--out", type=Path, required=True, metavar="DIR", help="Gets one run folder per combination.")
@click.option("-j", "--jobs", type=int, help="Runs at a time. Default: one per GPU, or one.")
@click.option("--slurm", is_flag=True, help="Submit the runs as a job array, and wait for it.")
@click.option("--partition", help="For --slurm.")
@click.option("--time", "minutes", type=click.IntRange(1), help="For --slurm: minutes before a requeue. Default: 60.")
@click.option("--gpus", type=click.IntRange(0), help="For --slurm: per run. Default: 0.")
@click.option("--cpus", type=click.IntRange(1), help="For --slurm: per run. Default: 2.")
def sweep(
    name: str,
    axes: tuple[tuple[str, str], ...],
    pairs: tuple[tuple[str, str], ...],
    files: tuple[Path, ...],
    out: Path,
    jobs: int | None,
    slurm: bool,
    **wishes: Any,
) -> None:
    """Run the notebook NAME, or the sweep file NAME.yaml, for every combination. Run it again to go on.

    A KEY may be dotted, such as options.width. Flags override files.
    """
    from melbook.runs.parameter_files import not_overridden, read_parameter_files, read_sweep_file, split_values
    from melbook.runs.sweeping import sweep as run

    is_file = name.lower().endswith((".yaml", ".yml"))
    stored: dict[str, Any] = read_sweep_file(name) if is_file else {"notebook": name, "grid": {}, "parameters": {}}
    if not (notebook := stored["notebook"]):
        raise MelbookError(f"{name} names no notebook. Add a line such as notebook: train_voice.")
    wishes = {key: value for key, value in wishes.items() if value is not None}
    if wishes and not slurm:
        raise MelbookError("--partition, --time, --gpus and --cpus need --slurm.")
    grid = {key: split_values(text) for key, text in unique_parameters(axes).items()}
    flags = unique_parameters(pairs)
    fixed = not_overridden(read_parameter_files(files, {}), grid | flags) | flags
    kept_grid, kept_fixed = (not_overridden(stored[part], grid | fixed) for part in ("grid", "parameters"))
    try:
        ended = run(notebook, kept_grid | grid, kept_fixed | fixed, out=out, jobs=jobs, slurm=wishes if slurm else None)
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
