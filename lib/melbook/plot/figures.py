"""Training curves, the drift between checkpoints and contact sheets, and any figure as a PDF."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from melbook.errors import MelbookError
from melbook.files.writing import PathLike, atomic_path
from melbook.plot.style import STYLE, WIDTH, axes_or_new, label, set_title, subplots

_NOT_LOSSES = {"stage", "step", "epoch", "seconds", "progress", "learning_rate", "grad_norm"}
_MOST_BARS = 40


def loss_names(history: Sequence[Mapping[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for row in history for name in row)
    return [name for name in names if name not in _NOT_LOSSES and not name.endswith("_per_second")]


class _PlainLog(LogFormatter):
    def _num_to_string(self, x: float, vmin: float, vmax: float) -> str:
        return f"{x:.3g}"


def plot_history(
    history: Sequence[Mapping[str, Any]],
    names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    title: str = "",
) -> Axes:
    """Draw training curves: the columns `names` of a metrics log against the step. By default, every loss.

    `history` is `fit(...).history`, or the result of `read_history`. The scale is logarithmic if all values are
    positive.
    """
    ax, positive = axes_or_new(ax), True
    for name in names or loss_names(history):
        rows = [row for row in history if isinstance(row.get(name), int | float)]
        values, is_sparse = [row[name] for row in rows], len(rows) < max(2, len(history) // 2)
        steps, style = [row["step"] for row in rows], "o-" if is_sparse else "-"
        ax.plot(steps, values, style, markersize=3, label=label(name.replace("_", " "), 24))
        positive = positive and min(values, default=1) > 0
    if positive and history:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(_PlainLog())
        ax.yaxis.set_minor_formatter(_PlainLog(minor_thresholds=(1.5, 0.4)))
    ax.set(
        xlabel="Step",
        ylabel=label(names[0].replace("_", " ").capitalize()) if names and len(names) == 1 else "Loss",
    )
    set_title(ax, title)
    if len(ax.lines) > 1:
        ax.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    return ax


def plot_drift(drift: Mapping[str, float], *, ax: Axes | None = None, title: str = "") -> Axes:
    """Draw a bar for how much each tensor differs between two checkpoints, from `diff_checkpoints(...).drift`.

    The bars are in the model's order. If there are more than forty, only the forty largest are drawn.
    """
    largest = set(sorted(drift, key=lambda name: -drift[name])[:_MOST_BARS])
    names = [name for name in drift if name in largest]
    ax = axes_or_new(ax, 1.2 + 0.16 * len(names))
    ax.barh(range(len(names)), [100 * drift[name] if math.isfinite(drift[name]) else 0 for name in names])
    labels = [label(name[-50:] + ("" if math.isfinite(drift[name]) else " (not finite)")) for name in names]
    ax.set_yticks(range(len(names)), labels, fontsize=7)
    ax.set(xlabel="Change (% of the tensor's norm)", ylabel="Tensor", ylim=(len(names) - 0.4, -0.6))
    if not any(drift.values()):
        reason = "No tensor has changed." if drift else "The two share no tensor of the same name and shape."
        ax.text(0.5, 0.5, reason, ha="center", va="center", transform=ax.transAxes)
    set_title(ax, title or (f"The {_MOST_BARS} largest of {len(drift)}" if len(drift) > _MOST_BARS else ""))
    return ax


def plot_images(images: Sequence[np.ndarray], titles: Sequence[object] = (), *, columns: int = 4) -> Figure:
    """Draw `(height, width, 3 or 4)` images in a grid, with `titles` above them, and return the new figure."""
    if len(images) == 0:
        raise MelbookError("There are no images to show.")
    shape = min(1.3, max(image.shape[0] / image.shape[1] for image in images))
    figure, axes = subplots(-(-len(images) // columns), columns, height=WIDTH / columns * shape + 0.3, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, image in zip(axes.flat, images, strict=False):
        ax.imshow(image)
    for ax, title in zip(axes.flat, titles, strict=False):
        ax.set_title(label(title, 120 // columns), fontsize=9)
    return figure


def save_pdf(figure: Figure | Axes, path: PathLike) -> None:
    """Write a figure as a PDF that stays sharp at any size. Its fonts are embedded TrueType, as publishers ask."""
    whole: Any = figure.get_figure(root=True)
    with matplotlib.rc_context(STYLE | {"pdf.fonttype": 42}), atomic_path(path) as partial:
        whole.savefig(partial, format="pdf", metadata={"CreationDate": None})  # so that a repeat gives the same file
