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
from melbook.runs.tables import MEASURES, Measure, corrected_threshold, escape_latex, tabular

if TYPE_CHECKING:
    import pandas as pd

OWN_COLUMNS = ("run", "notebook", "status", "started", "seconds", "device", "folder")
_RANKED_BY = ("wer_voice", "mcd_voice", "mos_voice", "validation_loss")
_BESIDE = ("wer_voice", "mos_voice", "similarity_voice", "mcd_voice")
_DEFINE_THE_LOSS = ("notebook", "model", "base", "mel", "sample_rate", "text_mode")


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


def _settings(runs: "pd.DataFrame") -> list[dict[str, Any]]:
    """For each run, what sets it apart from the others, except its seed."""
    names = ["notebook", *(name for name in differing_parameters(runs) if name != "seed")]
    settings = [flattened({name: row[name] for name in names}) for row in runs.to_dict("records")]
    keys = differing_keys(settings)
    return [{key: each[key] for key in keys if key in each} for each in settings]


def settings_of(runs: "pd.DataFrame") -> list[str]:
    """A label for each run, such as `options.width=24`, from its differing parameters other than the seed."""
    labels = [", ".join(f"{key}={_text(value)}" for key, value in each.items()) for each in _settings(runs)]
    return [label or ("defaults" if any(labels) else "all runs") for label in labels]


def _values(runs: "pd.DataFrame", metric: str) -> "pd.Series":
    import pandas as pd

    if metric not in runs:
        raise MelbookError(f"No run has the metric {metric!r}.{suggestion(metric, runs.columns)}")
    return pd.to_numeric(runs[metric], errors="coerce").where(runs["status"] == "completed")


def metrics_to_compare(runs: "pd.DataFrame", metric: str = "", more: Sequence[str] = ()) -> list[str]:
    """The metric by which to rank a `list_runs` table, and then those to show beside it.

    Without `metric`, the first is whichever of `wer_voice`, `mcd_voice` and `mos_voice` the most runs have. Only if no
    run has any is it `validation_loss`. Without `more`, the others are the main measures of speech that the runs have.
    """
    counts = {name: _values(runs, name).count() for name in (*_RANKED_BY, *_BESIDE) if name in runs}
    found = [name for name in _RANKED_BY if counts.get(name)]
    if not (metric or found):
        raise MelbookError(f"No completed run has any of {', '.join(_RANKED_BY)}. Set metric to one of their results.")
    first = metric or max(found, key=lambda name: 0 if "loss" in name else counts[name])
    if not _values(runs, first).count():
        raise MelbookError(f"No completed run has a number for {first}. Choose another metric.")
    return list(dict.fromkeys([first, *(more or (name for name in _BESIDE if counts.get(name)))]))


def _measure(metric: str, higher_is_better: bool | None = None) -> Measure:
    named = (each for name, each in MEASURES.items() if re.fullmatch(rf"{name}(_(?!.*(loss|error)).*)?", metric))
    known = next(named, Measure(metric))
    return known if higher_is_better is None else Measure(metric, best="highest" if higher_is_better else "lowest")


def heading_of(metric: str) -> str:
    """How a table or an axis names a metric, such as `WER (%) ↓` for `wer_voice`. Your own keep their names."""
    return (
        _measure(metric).heading if metric.endswith("_voice") and metric.removesuffix("_voice") in MEASURES else metric
    )


def _refuse_unshared_loss(runs: "pd.DataFrame", metric: str) -> None:
    ranked = runs[_values(runs, metric).notna()]
    apart = [name for name in _DEFINE_THE_LOSS if name in runs and ranked[name].map(_text).nunique() > 1]
    if apart and "loss" in metric:
        raise MelbookError(
            f"The runs differ in {apart[0]} ({first_few(ranked[apart[0]].map(_text).unique())}), so {metric} is "
            "not the same sum in each, and cannot rank them. Set metric to a measure that `judge` has recorded, "
            "such as wer_voice or mcd_voice, or compare their voices with the notebook evaluate."
        )


def _groups(runs: "pd.DataFrame", metric: str) -> "pd.DataFrame":
    import pandas as pd

    settings = pd.Series(settings_of(runs), index=runs.index)
    return _values(runs, metric).groupby(settings).agg(["count", "mean", "std", "size"])


def compare_groups(runs: "pd.DataFrame", metric: str, *, higher_is_better: bool | None = None) -> list[dict[str, Any]]:
    """A row per setting, the best first: the mean and spread of `metric` over seeds, and a verdict against the best.

    A gap exceeds the spread when Welch's t-test gives p under 0.05, after Bonferroni's correction for all the pairs.
    The measures of speech know their better end, and for any other metric it is the lower. A loss is refused if the
    runs' models, bases or mels differ.
    """
    from scipy import stats

    _refuse_unshared_loss(runs, metric)
    badness = _measure(metric, higher_is_better).badness
    groups = _groups(runs, metric).sort_values("mean", key=lambda means: means.map(badness))
    best, threshold, rows = groups.iloc[0], corrected_threshold(groups["count"].gt(0).sum())[0], []
    for setting, group in groups.iterrows():
        gap, p = abs(group["mean"] - best["mean"]), None
        if not group["count"]:
            verdict = "no completed run"
        elif setting == groups.index[0]:
            verdict = "best"
        elif min(group["count"], best["count"]) < 2:
            verdict = f"{gap:.3g} behind; one seed cannot show the spread"
        else:
            summaries = (each[name] for each in (group, best) for name in ("mean", "std", "count"))
            has_spread = group["std"] or best["std"]
            p = float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue if has_spread else not gap)
            verdict = f"{gap:.3g} behind; {'exceeds' if p < threshold else 'within'} the spread between seeds"
        counts = {"runs": int(group["count"]), "left out": int(group["size"] - group["count"])}
        figures = {"mean": float(group["mean"]), "spread": float(group["std"]), "p": p}
        rows.append({"setting": setting, **counts, **figures, "verdict": verdict})
    return rows


def comparison_note(runs: "pd.DataFrame", metric: str) -> str:
    """Say in which parameters the runs differ, and how small p must be for a gap in `metric` to count."""
    if not (keys := dict.fromkeys(key for each in _settings(runs) for key in each)):
        return "The runs have the same settings."
    limit = corrected_threshold(_groups(runs, metric)["count"].gt(0).sum())[1]
    return f"The settings differ in {', '.join(keys)}. A gap counts when Welch's t-test gives {limit}."


def comparison_warnings(runs: "pd.DataFrame", groups: list[dict[str, Any]], metric: str = "") -> list[str]:
    """Sentences on what makes a comparison unfair. `runs` is from `list_runs`, and `groups` from `compare_groups`.

    They tell of runs that were left out, of a seed that counts twice, of runs that were made by different code, and of
    options that may change the meaning of a `metric` that is a loss.
    """
    found, completed = [], (runs["status"] == "completed").tolist()
    if left_out := sum(group["left out"] for group in groups):
        found.append(f"{left_out} of the {len(runs)} runs are left out, as they are unfinished or lack the metric.")
    if "loss" in metric and (options := [name for name in differing_parameters(runs) if name in ("options", "preset")]):
        found.append(f"The runs differ in {options[0]}. If that changes a term of {metric}, rank by another metric.")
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
    return found + _edited_models(runs.loc[completed])


def _edited_models(runs: "pd.DataFrame") -> list[str]:
    files: dict[str, dict[str, str]] = {}
    for name, folder in runs[["run", "folder"]].to_numpy():
        if model := read_record(folder).get("inputs", {}).get("model"):
            files.setdefault(model["path"], {}).setdefault(model["sha256"], name)
    return [
        f"{path} was edited between runs, so one name stands for several models. Compare {first_few(runs.values())}."
        for path, runs in files.items()
        if len(runs) > 1
    ]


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


def _p_value(p: float | None) -> str:
    return "--" if p is None else "$<0.0001$" if p < 0.0001 else f"${p:.2g}$"


def write_latex_table(
    path: PathLike, runs: "pd.DataFrame", metrics: str | Sequence[str], *, higher_is_better: bool | None = None
) -> str:
    r"""Write a LaTeX `tabular` of the runs from `list_runs`, and return its text.

    It has a row for each setting, with its number of completed runs and, for each of `metrics`, the mean and the sample
    standard deviation over them. The first metric orders the rows, its best mean is bold, and p tests each other mean
    against that one. A note under the table gives the settings that differ, and the threshold for p. The table needs no
    package, and uses the rules of `booktabs` in a document that loads it.
    """
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not names:
        raise MelbookError("metrics is empty. Name at least one, such as wer_voice.")
    ranked, headings = compare_groups(runs, names[0], higher_is_better=higher_is_better), ["Setting", "Runs"]
    rows = [[escape_latex(group["setting"]), str(group["runs"])] for group in ranked]
    for name in names:
        found = _groups(runs, name).rename(columns={"count": "runs", "std": "spread"}).to_dict("index")
        decimals, has_p = _decimals([*found.values()]), name == names[0] and any(g["p"] is not None for g in ranked)
        headings += [escape_latex(heading_of(name)), *["$p$"] * has_p]
        for row, group in zip(rows, ranked, strict=True):
            is_best = name == names[0] and len(ranked) > 1 and group["mean"] == ranked[0]["mean"]
            row.append(_figure(found[group["setting"]], decimals, group["runs"], is_best))
            row += [_p_value(group["p"])] * has_p
    note = f"The mean and the sample standard deviation over seeds. {comparison_note(runs, names[0])}"
    write_text(path, text := tabular([[headings], rows], note, compact=len(names) > 3))
    return text
