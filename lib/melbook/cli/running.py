"""`melbook run` and `melbook list`."""

import sys
from collections import Counter
from pathlib import Path

import click

from melbook.errors import MelbookError
from melbook.files.commands import as_typed
from melbook.secrecy import hide_in_code


def unique_parameters(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise MelbookError(f"Parameter {name} is given more than once.")
    return dict(pairs)


@click.command()
@click.argument("name", required=False)
@click.option("-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="KEY VALUE", help="Set a parameter.")
@click.option("-f", "--file", "files", type=Path, multiple=True, metavar="YAML", help="Parameters. -p overrides them.")
@click.option("--out", type=Path, metavar="DIR", help="A new run folder. Default: runs/NAME-DATE-TIME.")
@click.option("--resume", type=Path, metavar="DIR", help="Continue a run that stopped.")
@click.option("--like", type=Path, metavar="DIR", help="Repeat a run exactly, in a new folder.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def run(
    name: str | None,
    pairs: tuple[tuple[str, str], ...],
    files: tuple[Path, ...],
    out: Path | None,
    resume: Path | None,
    like: Path | None,
    quiet: bool,
) -> None:
    """Execute the notebook NAME: a path, or a name from `melbook list`.

    A dotted KEY, such as options.width, sets one entry of a parameter that is a dict.
    """
    from melbook.runs import read_record, repeat_run, resume_run, run_notebook
    from melbook.runs.credentials import command_to_go_on
    from melbook.runs.parameter_files import read_parameter_files

    if [name, resume, like].count(None) != 2:
        raise MelbookError("Give exactly one of a notebook's name, --resume DIR and --like DIR.")
    parameters = read_parameter_files(files, unique_parameters(pairs))
    if resume is not None:
        if out:
            raise MelbookError("--resume keeps the run's folder, so it takes no --out.")
        folder = resume_run(resume, parameters, quiet=quiet)
    elif like is not None:
        folder = repeat_run(like, parameters, out=out, quiet=quiet)
    else:
        folder = run_notebook(str(name), parameters, out=out, quiet=quiet)

    record = read_record(folder)
    shown = as_typed(folder)
    if record["status"] == "failed":
        click.echo(f"Failed. {record['error']}\nWhat was made is kept in {shown}", err=True)
        sys.exit(1)
    if record["status"] == "interrupted":
        click.echo(f"Interrupted. Continue with: {command_to_go_on('--resume', folder, record)}", err=True)
        sys.exit(130)
    click.echo(f"Completed in {record['seconds']:.0f} s. Open {as_typed(folder / 'report.html')}")


@click.command("list")
@click.argument("name", required=False)
def list_notebooks(name: str | None) -> None:
    """Show the bundled notebooks, or the notebook NAME, with their parameters."""
    from melbook.runs.notebooks import cell_source, course_notebooks, read_notebook

    for each in [name] if name else course_notebooks():
        notebook = read_notebook(each)
        title = "".join(cell_source(cell) for cell in notebook.content["cells"][:1]).partition("\n")[0]
        click.echo(f"{click.style(each, bold=True)}: {title.lstrip('# ')}")
        for parameter in notebook.parameters.values():
            default = hide_in_code(parameter.default)
            click.echo(f"    {parameter.name}: {parameter.type} = {default}  # {parameter.help}".rstrip("# "))
