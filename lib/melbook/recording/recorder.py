"""The recording widget's half in the kernel. Its half in the browser is `recorder.js`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import traitlets

from melbook.errors import MelbookError, check_range
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.plot.interactive import has_a_reader
from melbook.recording.checks import MAX_RATE, MAX_SECONDS, NO_WORDS, why_unusable
from melbook.recording.takes import SET_ASIDE, Take, read_takes, save_take, undo_take
from melbook.recording.widget import AnsweringWidget, Message, playable, show_widget, source

NEEDS_JUPYTERLAB = "Recording needs JupyterLab: open this notebook there, and choose Run All Cells."
_HERE = Path(__file__).parent


class Recorder(AnsweringWidget):
    _esm = source(_HERE / "microphone.js", _HERE / "recorder.js")
    worklet = traitlets.Unicode((_HERE / "capture.js").read_text("utf-8")).tag(sync=True)
    max_seconds = traitlets.Int(MAX_SECONDS).tag(sync=True)
    max_rate = traitlets.Int(MAX_RATE).tag(sync=True)

    def __init__(self, folder: Path, prompts: Sequence[str], **traits: object) -> None:
        super().__init__(**traits)
        self.folder, self.prompts = folder, list(prompts)

    def answer(self, request: Message, buffers: Sequence[bytes]) -> Message:
        """The actions are resume, and for the prompt at `index`: show, save, undo and play."""
        if request["action"] == "resume":
            return self._view(self._next_to_read())
        index = request["index"]
        check_range("The prompt's number", index + 1, 1, len(self.prompts))
        if request["action"] == "save":
            audio = Audio(np.frombuffer(buffers[0], "<f4"), request["rate"])
            if save_take(self.folder, self.prompts[index], audio).parent.name == SET_ASIDE:
                return self._view(index) | {"unusable": why_unusable(audio) or NO_WORDS}
        elif request["action"] != "show":
            if (take := self._takes().get(self.prompts[index])) is None:
                raise MelbookError("This prompt has no take. Record it first.")
            if request["action"] == "play":
                return playable(take.sound())
            undo_take(take)
        return self._view(index)

    def _takes(self) -> dict[str, Take]:
        """The newest take of each prompt, whether or not the list of prompts has the take's corrected text."""
        takes = read_takes(self.folder)
        return {take.text: take for take in takes} | {take.prompt: take for take in takes}

    def _next_to_read(self) -> int:
        """The first prompt with no take that follows the newest take. Those that were skipped come round last."""
        takes = self._takes()
        done = {index: takes[text].path.name for index, text in enumerate(self.prompts) if text in takes}
        start = max(done, key=lambda index: done[index], default=0)
        return next((index for index in (*range(start, len(self.prompts)), *range(start)) if index not in done), start)

    def _view(self, index: int) -> Message:
        """All that the page shows for one prompt."""
        takes = self._takes()
        take = takes.get(self.prompts[index])
        return {
            "index": index,
            "count": len(self.prompts),
            "text": self.prompts[index],
            "take": take and {"name": take.path.name, "seconds": take.seconds, "warnings": take.warnings()},
            "recorded": sum(text in takes for text in self.prompts),
            "minutes": sum(take.seconds for take in read_takes(self.folder)) / 60,
        }


def show_recorder(folder: PathLike, prompts: Sequence[str], *, language: str | None = None) -> None:
    """Show the widget that records `prompts` into `folder`, which is a corpus after every take.

    It carries on where the folder's takes end. `language` tells a screen reader how to say the prompts.
    Outside JupyterLab it only prints that it cannot record there.
    """
    texts = [" ".join(text.split()) for text in prompts]
    if isinstance(prompts, str) or not texts or not all(texts):
        raise MelbookError("prompts must be a list of sentences, none of them empty. read_prompts gives one.")
    folder = Path(folder).expanduser().absolute()
    read_takes(folder)  # a wrong folder is refused now, before anything has been read aloud
    if has_a_reader():
        spoken_in = (language or "").replace("_", "-")
        show_widget(partial(Recorder, folder, list(dict.fromkeys(texts)), language=spoken_in), NEEDS_JUPYTERLAB)
    else:
        print(NEEDS_JUPYTERLAB)
