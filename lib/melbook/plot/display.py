"""Put figures, sounds and progress into a notebook. Users' text is always escaped."""

import base64
import io
import sys
from collections.abc import Mapping, Sequence
from html import escape
from itertools import chain
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from melbook.files.rounding import rounded
from melbook.files.writing import PathLike, atomic_path, write_bytes
from melbook.media.audio import Audio
from melbook.plot.style import STYLE

_DPI = 90
_LONGEST_PLAYER = 600  # seconds


def publish(bundle: dict[str, str], display_id: Any = None, update: bool = False, metadata: Any = None) -> Any:
    """Does nothing outside IPython."""
    if "IPython" not in sys.modules or sys.modules["IPython"].get_ipython() is None:
        return None
    from IPython.display import display

    return display(bundle, raw=True, display_id=display_id, update=update, metadata=metadata)


def html_bundle(html: str, text: str) -> dict[str, str]:
    # The classes keep MathJax from reading "$5 and $6" as a formula.
    return {"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>', "text/plain": text}


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def jpeg_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=85)
    return data_uri("image/jpeg", buffer.getvalue())


def render(figure: Figure | Axes) -> Image.Image:
    whole: Any = figure.get_figure(root=True)
    buffer = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        whole.savefig(buffer, format="png", dpi=_DPI, pil_kwargs={"compress_level": 1})
    return Image.open(buffer).convert("RGB")


def _figure_bundle(figure: Figure | Axes, save_to: PathLike | None, photo: bool) -> dict[str, str]:
    """Photos go in as JPEG and plots as 256 colours, which keeps a notebook to a third of the size."""
    image, buffer = render(figure), io.BytesIO()
    if photo:
        image.save(buffer, "JPEG", quality=85)
    else:
        image.quantize(256, dither=Image.Dither.NONE, kmeans=0).save(buffer, "PNG")
    if save_to is not None:
        with atomic_path(save_to) as partial:
            image.save(partial, "PNG")
    return {
        "image/jpeg" if photo else "image/png": base64.b64encode(buffer.getvalue()).decode(),
        "text/plain": "<Figure>",
    }


def show(figure: Figure | Axes, save_to: PathLike | None = None, *, photo: bool = False) -> None:
    """Display a figure in the notebook, and also write it as a PNG file if `save_to` is given.

    Set `photo` for a figure of photographs. It is then displayed as a JPEG, and not reduced to 256 colours.
    """
    publish(_figure_bundle(figure, save_to, photo))


def player(audio: Audio) -> str:
    shown = Audio(audio.samples[:, : _LONGEST_PLAYER * audio.sample_rate], audio.sample_rate)
    return f'<div style="width:15em;max-width:100%">{shown._repr_html_() or "(no sound)"}</div>'


def _cell(name: str, value: Any, digits: int) -> str:
    if isinstance(value, Audio):  # a narrow report puts players below one another, each with its column's name
        return f'<td data-name="{escape(name)}">{player(value)}</td>'
    if isinstance(value, np.ndarray) and value.ndim == 3:
        thumbnail = Image.fromarray(value)
        thumbnail.thumbnail((160, 120))
        return f'<td><img alt="thumbnail" src="{jpeg_uri(thumbnail)}"></td>'
    return f'<td style="text-align:left">{escape(rounded(value, digits))}</td>'


def table_html(rows: Sequence[Mapping[str, Any]], digits: int = 3) -> str:
    """A column with no values is left out."""
    names = [name for name in dict.fromkeys(chain(*rows)) if any(row.get(name) is not None for row in rows)]
    head = "".join(f'<th style="text-align:left">{escape(str(name))}</th>' for name in names)
    body = ("".join(_cell(str(name), row.get(name), digits) for name in names) for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(f'<tr>{row}</tr>' for row in body)}</tbody></table>"


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Display a list of dicts as a table. An `Audio` becomes a player, and an RGB array becomes a thumbnail.

    A float is shown to three digits. To show more, give it as text.
    """
    publish(html_bundle(table_html(rows) if rows else "(none)", f"<Table of {len(rows)} rows>"))


def show_animation(
    figures: Sequence[Figure | Axes], save_to: PathLike | None = None, *, seconds_each: float = 0.5
) -> None:
    """Display figures of one size as a looping GIF, for `seconds_each` each, and write it to `save_to` if given."""
    first, *rest = (render(figure) for figure in figures)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=round(1000 * seconds_each), loop=0)
    if save_to is not None:
        write_bytes(save_to, buffer.getvalue())
    publish(html_bundle(f'<img alt="animation" src="{data_uri("image/gif", buffer.getvalue())}">', "<Animation>"))


class Live:
    """A notebook output that each call replaces, so that the saved notebook holds only its last state."""

    def __init__(self) -> None:
        self._id: str | None = None

    def _replace(self, bundle: dict[str, str], metadata: Any = None) -> None:
        handle = publish(bundle, self._id or True, update=self._id is not None, metadata=metadata)
        self._id = self._id or (handle and handle.display_id)

    def show(self, figure: Figure | Axes, save_to: PathLike | None = None, *, photo: bool = False) -> None:
        """Replace the output with a figure. The arguments are those of the function `show`."""
        self._replace(_figure_bundle(figure, save_to, photo))

    def progress(self, share: float, text: str) -> None:
        """Replace the output with a progress bar that is filled to `share`, from 0 to 1, and has `text` beside it."""
        bar = f'<progress value="{share:.3f}" style="width:20em"></progress> {escape(text)}'
        self._replace(html_bundle(bar, text), {"melbook_progress": float(share)})  # which `melbook run` draws too
