"""Controls in JupyterLab that direct a sentence word by word."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
from IPython.display import display

from melbook.errors import MelbookError
from melbook.plot.interactive import has_a_reader
from melbook.text.directions import Direction

_SLIDERS = {  # each one's label, least, most and step
    "pitch": ("Pitch (semitones)", -12, 12, 0.5),
    "length": ("Length (times)", 0.25, 4, 0.05),
    "loudness": ("Loudness (dB)", -20, 20, 1),
    "pause": ("Pause after (s)", 0, 2, 0.05),
}
_Draw = Callable[[list[str], list[Direction]], object]


class _Editor(ipywidgets.VBox):
    def __init__(self, words: list[str], directions: list[Direction], draw: _Draw) -> None:
        self.words, self.directions, self.draw, self.is_loading = words, directions, draw, False
        look = {
            "continuous_update": False,
            "layout": {"width": "min(44em, 98%)"},
            "style": {"description_width": "9em"},
        }
        self.box = ipywidgets.Text(" ".join(words), description="Sentence", **look)
        self.choice = ipywidgets.ToggleButtons(style={"button_width": "auto"})
        self.sliders = {
            name: ipywidgets.FloatSlider(description=label, min=least, max=most, step=step, **look)
            for name, (label, least, most, step) in _SLIDERS.items()
        }
        self.result, undo = ipywidgets.Output(), ipywidgets.Button(description="Undo all")
        super().__init__([self.box, self.choice, *self.sliders.values(), undo, self.result])
        self.choice.observe(self._load, "value")
        self.box.observe(self._start_again, "value")
        undo.on_click(self._start_again)
        for slider in self.sliders.values():
            slider.observe(self._change, "value")
        self._offer_words()

    def __repr__(self) -> str:
        return "(These controls work only in JupyterLab, once this cell has been run.)"

    def _start_again(self, _: Any) -> None:
        self.words = self.box.value.split() or self.words
        self.directions = [Direction()] * len(self.words)
        self._offer_words()

    def _offer_words(self) -> None:
        self.choice.options = [(word, place) for place, word in enumerate(self.words)]
        self.choice.value = next((at for at, each in enumerate(self.directions) if each != Direction()), 0)
        self._load()
        self._show()

    def _load(self, _: Any = None) -> None:
        """Set the sliders to the chosen word's values, which is no change."""
        self.is_loading = True
        for name, slider in self.sliders.items():
            slider.value = getattr(self.directions[self.choice.value or 0], name) or 0
        self.is_loading = False

    def _change(self, _: Any) -> None:
        if not self.is_loading:
            pitch, length, loudness, pause = (round(slider.value, 2) for slider in self.sliders.values())
            self.directions[self.choice.value] = Direction(0, pitch, length, loudness, pause or None)
            self._show()

    def _show(self) -> None:
        with self.result:
            self.result.clear_output(wait=True)
            try:
                self.draw(self.words, self.directions)
            except MelbookError as error:
                print(error)


def direct_words(words: Sequence[str], directions: Sequence[Direction], draw: _Draw) -> None:
    """Show a box for a sentence, a button for each word, and sliders for its pitch, length, loudness and pause.

    They start from `words` and their `directions`. `draw` is called with both lists now, and after every change. Where
    nobody is there to use the controls, as under `melbook run`, it is only called once.
    """
    if has_a_reader():
        display(_Editor(list(words), list(directions), draw))
    else:
        draw(list(words), list(directions))
