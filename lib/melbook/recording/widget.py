"""What the recorder and the review share. The page asks, the kernel answers from files, and neither keeps a copy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from melbook.errors import MelbookError
from melbook.media.audio import Audio

Message = dict[str, Any]


def source(*paths: Path) -> str:
    """`widget.js` and the other files as one text, since anywidget loads a single module."""
    return "".join(path.read_text("utf-8") for path in (Path(__file__).with_name("widget.js"), *paths))


def playable(audio: Audio) -> Message:
    return {"rate": audio.sample_rate, "buffers": [audio.mono().astype("<f4").tobytes()]}


class AnsweringWidget(anywidget.AnyWidget):
    _css = Path(__file__).with_name("widget.css").read_text("utf-8")
    language = traitlets.Unicode().tag(sync=True)
    patience = traitlets.Float().tag(sync=True)
    """The seconds that the page waits for its first answer, before it asks for a `restart`."""
    restart: Callable[[], None]

    def __init__(self, **traits: object) -> None:
        super().__init__(**traits)
        self.on_msg(self._receive)

    def answer(self, request: Message, buffers: Sequence[bytes]) -> Message:
        raise NotImplementedError

    def _receive(self, _widget: object, request: Message, buffers: Sequence[bytes]) -> None:
        if request["action"] == "restart":
            self.restart()
            return
        try:
            reply = self.answer(request, buffers)
        except Exception as error:  # the page waits for an answer, and Jupyter would only log this
            reply = {"error": str(error) if isinstance(error, MelbookError) else repr(error)}
        sound = reply.pop("buffers", [])
        self.send({"id": request["id"], **reply}, sound)


class Restarting(ipywidgets.VBox):
    """Holds a widget, and makes it anew if the page never hears from it. `stand_in` shows where no widget can."""

    def __init__(self, make: Callable[..., AnsweringWidget], stand_in: str) -> None:
        self._make, self._stand_in = make, stand_in
        super().__init__()
        self._start(4.0)

    def __repr__(self) -> str:
        return self._stand_in

    def _start(self, patience: float) -> None:
        widget = self._make(patience=patience)  # in its first state, since a deaf page hears no change
        widget.restart = lambda: self._start(1.5 * patience)
        self.children = (widget,)


def show_widget(make: Callable[..., AnsweringWidget], stand_in: str) -> None:
    display(Restarting(make, stand_in))
