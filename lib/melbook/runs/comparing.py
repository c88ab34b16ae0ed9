"""Many runs as a table: whether a difference between them is more than their seeds', and the table for a paper."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from melbook.errors import MelbookError, first_few, missing, suggestion, warn
from melbook.files.writing import PathLike, write_text
from melbook.runs.notebooks import code_digests, has_tag, read_notebook
from melbook.runs.parameters import differing_keys, flattened
from melbook.runs.record import METRICS_LOG, RECORD, SOURCE_COPY, read_log, read_record

if TYPE_CHECKING:
    import pandas as pd

OWN_COLUMNS = ("run", "notebook", "status", "started", "seconds", "device", "folder")
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # at the start of a row, they would be an argument of the row before
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "'": r"\textquotesingle{}"}
    | {'"': r"\texttt{\char34}"}  # the default text font has no straight double quote
)
_RULES = "".join(rf"\providecommand{{\{rule}}}{{\hline}}" for rule in ("toprule", "midrule", "bottomrule"))


def _run_folders(top: Path) -> list[Path]:
    if not top.is_dir():
        raise MelbookError(f"{top} is not a folder.") if top.exists() else missing(top, "folder")
    found = []
    for parent, children, names in os.walk(top):
        if RECORD in names:
            found.append(Path(parent))
        children[:] = [] if RECORD in names else sorted(name for name in children if not name.startswith("."))
    return found


def _sort_key(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def run_rows(
    folder: PathLike, sort: str | None = None, descending: bool = False
) -> tuple[list[dict[str, Any]], list[str]]:
    """A flat row per run under `folder`, and the names of the parameters' columns.

    Each entry of a dict also has a column, such as `options.width`.
    A parameter or metric whose name is taken gets the prefix `parameter.` or `metric.`.
    """
    top, records = Path(folder).expanduser(), {}
    for path in _run_folders(top):
        try:
            records[path] = read_record(path)
        except MelbookError as error:
            warn(f"{error} It is left out.")
    names = {
        key: f"parameter.{key}" if key in OWN_COLUMNS else key
        for record in records.values()
        for key in record["parameters"]
    }
    rows = []
    for path, record in records.items():
        row = {"run": path.relative_to(top).as_posix()} | {key: record.get(key) for key in OWN_COLUMNS[1:-1]}
        parameters = {names[key]: value for key, value in record["parameters"].items()}
        row |= parameters | flattened(parameters)
        row |= {
            f"metric.{key}" if key in names or key in OWN_COLUMNS else key: value
            for key, value in record.get("metrics", {}).items()
        }
        rows.append(row | {"folder": str(path)})
    if sort is not None and rows:
        known = dict.fromkeys(key for row in rows for key in row)
        if sort not in known:
            metrics = dict.fromkeys(key for record in records.values() for key in record.get("metrics", {}))
            listed = f" The runs' metrics are: {first_few(metrics, 20)}." if metrics else ""
            raise MelbookError(f"There is no column {sort!r} to sort by.{suggestion(sort, known)}{listed}")
        absent = [row for row in rows if row.get(sort) in (None, "nan")]
        present = [row for row in rows if row.get(sort) not in (None, "nan")]
        rows = sorted(present, key=lambda row: _sort_key(row[sort]), reverse=descending) + absent
    return rows, list(names.values())


def list_runs(folder: PathLike, *, sort: str | None = None, descending: bool = False) -> "pd.DataFrame":
    """A row for each run under `folder`, at any depth. `attrs["parameters"]` names the columns that are parameters."""
    import pandas as pd

    rows, parameters = run_rows(folder, sort, descending)
    table = pd.DataFrame(rows or None, columns=None if rows else OWN_COLUMNS)
    table.attrs["parameters"] = parameters
    return table


def read_history(folder: PathLike) -> list[dict[str, Any]]:
    """The rows of a run's metrics log."""
    read_record(folder)
    return read_log(Path(folder)) if (Path(folder) / METRICS_LOG).exists() else []


def _text(value: Any) -> str:
    if isinstance(value, float):  # in a column with a None, pandas turns it into NaN and whole numbers into floats
        return "None" if value != value else str(value).removesuffix(".0")
    return json.dumps(value, sort_keys=True) if isinstance(value, dict | list) else str(value)


def differing_parameters(runs: "pd.DataFrame") -> list[str]:
    """The parameters that are not the same in all rows of a `list_runs` table."""
    return [name for name in runs.attrs["parameters"] if runs[name].map(_text).nunique() > 1]


def settings_of(runs: "pd.DataFrame") -> list[str]:
    """A label for each run, such as `options.width=24`, from its differing parameters other than the seed."""
    names = [name for name in differing_parameters(runs) if name != "seed"]
    settings = [flattened({name: row[name] for name in names}) for row in runs.to_dict("records")]
    keys = differing_keys(settings)
    labels = [", ".join(f"{key}={_text(each[key])}" for key in keys if key in each) for each in settings]
    return [label or ("defaults" if keys else "all runs") for label in labels]


def compare_groups(runs: "pd.DataFrame", metric: str, *, higher_is_better: bool = False) -> list[dict[str, Any]]:
    """A row per setting, the best first: the mean and spread of `metric` over seeds, and a verdict against the best.

    A gap exceeds the spread when Welch's t-test gives p under 0.05, after Bonferroni's correction for all the pairs.
    """
    import pandas as pd
    from scipy import stats

    if metric not in runs:
        raise MelbookError(f"No run has the metric {metric!r}.{suggestion(metric, runs.columns)}")
    values = pd.to_numeric(runs[metric], errors="coerce").where(runs["status"] == "completed")
    groups = values.groupby(pd.Series(settings_of(runs), index=runs.index)).agg(["count", "mean", "std", "size"])
    groups = groups.sort_values("mean", ascending=not higher_is_better)
    best, pairs, rows = groups.iloc[0], max(1, len(groups) * (len(groups) - 1) // 2), []
    for setting, group in groups.iterrows():
        gap = abs(group["mean"] - best["mean"])
        if not group["count"]:
            verdict = "no completed run"
        elif setting == groups.index[0]:
            verdict = "best"
        elif min(group["count"], best["count"]) < 2:
            verdict = f"{gap:.3g} behind; one seed cannot show the spread"
        else:
            summaries = (each[name] for each in (group, best) for name in ("mean", "std", "count"))
            has_spread = group["std"] or best["std"]
            p = stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue if has_spread else float(not gap)
            relation = "exceeds" if p * pairs < 0.05 else "within"
            verdict = f"{gap:.3g} behind; {relation} the spread between seeds (p = {p:.2g})"
        counts = {"runs": int(group["count"]), "left out": int(group["size"] - group["count"])}
        figures = {"mean": float(group["mean"]), "spread": float(group["std"])}
        rows.append({"setting": setting, **counts, **figures, "verdict": verdict})
    return rows


def comparison_warnings(runs: "pd.DataFrame", groups: list[dict[str, Any]]) -> list[str]:
    """Sentences on what makes a comparison unfair. `runs` is from `list_runs`, and `groups` from `compare_groups`.

    They tell of runs that were left out, of a seed that counts twice, and of runs that were made by different code.
    """
    found, completed = [], (runs["status"] == "completed").tolist()
    if left_out := sum(group["left out"] for group in groups):
        found.append(f"{left_out} of the {len(runs)} runs are left out, as they are unfinished or lack the metric.")
    if "seed" in runs.attrs["parameters"]:
        pairs = zip(settings_of(runs), runs["seed"].map(_text), completed, strict=True)
        counts = Counter(f"{setting} with seed {seed}" for setting, seed, is_done in pairs if is_done)
        if repeated := [pair for pair, count in counts.items() if count > 1]:
            found.append(
                f"Some runs repeat a seed, which makes the spread look too small: {first_few(repeated)}. "
                "Move the repeats out of the folder."
            )
    versions: dict[tuple[int, ...], str] = {}
    for name, folder in runs.loc[completed, ["run", "folder"]].to_numpy():
        with suppress(MelbookError):  # a run from a script has no notebook
            cells = read_notebook(Path(folder) / SOURCE_COPY).content["cells"]
            code = [cell for cell in cells if not has_tag(cell, "parameters")]  # JupyterLab's runs differ in that cell
            versions.setdefault(tuple(code_digests({"cells": code})), name)
    if len(versions) > 1:
        found.append(
            f"The runs come from {len(versions)} versions of the code, so more may differ than their parameters. "
            f"Compare {SOURCE_COPY} in {first_few(versions.values())}."
        )
    return found


def escape_latex(text: str) -> str:
    """One line that LaTeX prints as it was typed. Doubled dashes and commas are parted, or they would be joined."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return re.sub(r"([-,])(?=\1)", r"\1\\kern0pt", line.translate(_ESCAPES))


def _decimals(groups: Sequence[dict[str, Any]]) -> int:
    """Enough for two digits of the largest spread, or else for four of the largest mean."""
    for key, digits in (("spread", 2), ("mean", 4)):
        if size := max((abs(group[key]) for group in groups if math.isfinite(group[key])), default=0):
            return min(12, max(0, digits - 1 - math.floor(math.log10(size))))
    return 0


def _figure(group: dict[str, Any], decimals: int, seeds: int, is_best: bool) -> str:
    if not group["runs"]:
        return "--"
    text = f"{group['mean']:.{decimals}f}".replace("inf", r"\infty")
    text = rf"\mathbf{{{text}}}" if is_best else text
    spread = rf" \pm {group['spread']:.{decimals}f}" if math.isfinite(group["spread"]) else ""
    return f"${text}{spread}$" + ("" if group["runs"] == seeds else f" ($n = {group['runs']}$)")


def write_latex_table(
    path: PathLike, runs: "pd.DataFrame", metrics: str | Sequence[str], *, higher_is_better: bool = False
) -> str:
    r"""Write a LaTeX `tabular` of the runs from `list_runs`, and return its text.

    It has a row for each setting, with its number of completed runs and, for each of `metrics`, the mean and the sample
    standard deviation over them. The first metric orders the rows, and its best mean is bold. A setting with one run
    has no deviation. The table needs no package, and uses the rules of `booktabs` in a document that loads it.
    """
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not names:
        raise MelbookError("metrics is empty. Name at least one, such as validation_loss.")
    columns = [compare_groups(runs, name, higher_is_better=higher_is_better) for name in names]
    rows = {group["setting"]: [escape_latex(group["setting"]), str(group["runs"])] for group in columns[0]}
    seeds = {group["setting"]: group["runs"] for group in columns[0]}
    for groups in columns:
        decimals = _decimals(groups)
        for group in groups:
            is_best = groups is columns[0] and len(groups) > 1 and group["mean"] == groups[0]["mean"]
            rows[group["setting"]].append(_figure(group, decimals, seeds[group["setting"]], is_best))
    head, *body = (" & ".join(row) + r" \\" for row in (["Setting", "Runs", *map(escape_latex, names)], *rows.values()))
    lines = ["% The mean and the sample standard deviation over each setting's runs.", _RULES + "%"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (1 + len(names))}}}", r"\toprule", head, r"\midrule", *body]
    text = "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
    write_text(path, text)
    return text
