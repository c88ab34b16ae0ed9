"""Controls for someone who makes a voice in JupyterLab, and has never programmed."""

import hashlib
import zipfile
from collections.abc import Callable, Collection, Iterable, MutableMapping
from html import escape
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import ipywidgets
from IPython.display import HTML, display

from melbook.errors import MelbookError
from melbook.files.places import cache_folder
from melbook.files.reading import read_json
from melbook.files.writing import PathLike, atomic_path, write_json
from melbook.media.kinds import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from melbook.plot.interactive import has_a_reader
from melbook.runs import kernel

if TYPE_CHECKING:
    from melbook.speech.voice import Voice

_SCRIPTS, _DOCUMENTS = (".txt", ".md", ".srt", ".vtt"), (".txt", ".md", ".epub", ".docx")
_FILES_LOOKED_AT = 2000  # in each folder, since JupyterLab may have been started in a huge one
_HOW_TO_UPLOAD = "To add a file, drag it onto JupyterLab's list of files, on the left. Then press <b>Look again</b>."
_WIDE = {"layout": {"width": "min(36em, 98%)"}, "style": {"description_width": "6em"}}


class _Panel(ipywidgets.VBox):
    def __repr__(self) -> str:  # a saved notebook and a report get this, in place of the names of someone's files
        return "(These controls work only in JupyterLab, once this cell has been run.)"


def _button(label: str, action: Callable[[], object], style: str = "") -> ipywidgets.Button:
    button = ipywidgets.Button(description=label, button_style=style)
    button.on_click(lambda _: action())
    return button


def _near(notebook: Path | None, patterns: Iterable[str] = ("*",)) -> list[Path]:
    """What lies beside the notebook, or where JupyterLab was started. Uploads go to either."""
    folders = {Path.cwd(), notebook.parent if notebook else Path.cwd()}
    found = (path for folder in folders for pattern in patterns for path in folder.glob(pattern))
    return [path for path in found if not path.name.startswith(".") and path.exists()]


def _files(notebook: Path | None, suffixes: Collection[str]) -> list[Path]:
    return [path for path in _near(notebook) if path.suffix.lower() in suffixes]


def _recordings(notebook: Path | None) -> list[Path]:
    """Audio and video files, folders of clips, and what `cut_recording` has made."""

    def holds_clips(folder: Path) -> bool:
        inside = islice(chain(folder.glob("*"), folder.glob("*/*"), folder.glob("*/*/*")), _FILES_LOOKED_AT)
        is_ours = folder.name == "runs" or (notebook and notebook.parent == folder)
        return not is_ours and any(path.suffix.lower() in AUDIO_SUFFIXES for path in inside)

    folders = filter(holds_clips, _near(notebook))
    return [*_files(notebook, AUDIO_SUFFIXES | VIDEO_SUFFIXES), *folders, *_near(notebook, ["runs/*/clips.jsonl"])]


def _offer(menu: ipywidgets.Dropdown, paths: list[Path], nothing: str, chosen: PathLike | None) -> None:
    """Fill a menu, with the newest file first. What is chosen stays so, wherever it lies."""
    newest = sorted(paths, key=lambda path: -path.stat().st_mtime)
    listed = dict.fromkeys([Path(chosen), *newest] if chosen else newest)
    names = (str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path) for path in listed)
    menu.options = [(nothing, ""), *zip(names, listed, strict=True)]
    menu.value = Path(chosen) if chosen else ""


def choose_recording(namespace: MutableMapping[str, Any]) -> None:
    """Show two menus of files, which set the notebook's variables `recording` and `text`. Pass `globals()`.

    Call it between the parameters cell and `start_run`. The choice is remembered, so it outlasts Run All and a restart.
    If the parameters cell names a recording, or nobody is there to choose, as under `melbook run`, it does nothing.
    """
    if not has_a_reader():
        return
    namespace.update({name: namespace.get(name) for name in ("recording", "text")})  # it may be the first cell to run
    notebook = kernel.notebook_path(namespace)
    if opened := kernel.open_notebook(notebook, namespace):
        kernel.move_to_server_root(opened)
    memory = cache_folder("choices") / f"{hashlib.sha256(bytes(notebook or Path.cwd())).hexdigest()[:32]}.json"
    chosen = {name: path and Path(path) for name, path in (read_json(memory) if memory.exists() else {}).items()}
    if any(namespace[name] and Path(namespace[name]).absolute() != chosen.get(name) for name in ("recording", "text")):
        return print("The parameters above name the files. Set recording and text to None to choose from a list.")
    namespace.update({name: path if path and path.exists() else None for name, path in chosen.items()})
    recordings = ipywidgets.Dropdown(description="Recording", **_WIDE)
    scripts = ipywidgets.Dropdown(description="Its text", **_WIDE)

    def keep(_: object) -> None:
        chosen = {"recording": recordings.value or None, "text": scripts.value or None}
        namespace.update(chosen)
        write_json(memory, {name: path and str(path) for name, path in chosen.items()})

    def look() -> None:
        recording, text = namespace["recording"], namespace["text"]
        _offer(recordings, _recordings(notebook), "(none: try it with the bundled clips)", recording)
        _offer(scripts, _files(notebook, _SCRIPTS), "(none, or the clips have their own)", text)

    look()
    recordings.observe(keep, "value")
    scripts.observe(keep, "value")
    advice = ipywidgets.HTML(f"{_HOW_TO_UPLOAD} When you have chosen, pick <b>Run All Cells</b> in the Run menu.")
    display(_Panel([advice, recordings, scripts, _button("Look again", look)]))


def _download_link(path: Path, label: str, name: str) -> str:
    """JupyterLab serves the files under its own folder. Of any other, only the place can be given."""
    server, path = kernel.server_info(), path.resolve()
    if not server or not path.is_relative_to(root := Path(server["root_dir"]).resolve()):
        return f"<p>{label}: {escape(str(path))}</p>"
    address = escape(f"{server['base_url']}files/{quote(path.relative_to(root).as_posix())}")
    return f'<p><a href="{address}" download="{escape(name)}" style="text-decoration:underline">{label}</a></p>'


def _links(folder: Path) -> str:
    """To the voice, and to an archive of its three files for Piper."""
    links = _download_link(folder / "voice.safetensors", "Download the voice", f"{folder.name}.safetensors")
    for onnx in folder.glob("piper/*.onnx"):
        if not (archive := folder / f"{onnx.stem}.zip").exists():
            with atomic_path(archive) as partial, zipfile.ZipFile(partial, "w") as zipped:
                for path in (onnx, Path(f"{onnx}.json"), onnx.with_name("tokens.txt")):
                    zipped.write(path, path.name)
        links += _download_link(archive, "Download it for Piper and sherpa-onnx", archive.name)
    return links


def use_voice(voice: "Voice", folder: PathLike, namespace: MutableMapping[str, Any]) -> None:
    """Show a box to type in and hear, a way to have a document read, and links that download the voice.

    `folder` is the voice's run folder, whose `readings/` gets each document's sound, and `namespace` is `globals()`.
    Where nobody is there to use the controls, as under `melbook run`, it does nothing.
    """
    if not has_a_reader():
        return
    from melbook.speech.documents import speak_document  # it loads torch, which choosing a file should not wait for

    notebook, names = kernel.notebook_path(namespace), voice.model.spec.speakers
    speaker = ipywidgets.Dropdown(options=names, description="Speaker", **_WIDE)
    box = ipywidgets.Text(description="Say", placeholder="Type a sentence, and press Enter", **_WIDE)
    documents = ipywidgets.Dropdown(description="Document", **_WIDE)
    heard, read, link = ipywidgets.Output(), ipywidgets.Output(), ipywidgets.HTML()

    @heard.capture(clear_output=True, wait=True)  # an error or a note appears there too
    def speak() -> None:
        player = voice.speak(box.value, speaker=speaker.value)._repr_html_()
        if player is None:
            raise MelbookError("That is too long for this box. Save it in a file, and choose that as a document.")
        display(HTML(player.replace("<audio ", "<audio autoplay ")))

    @read.capture(clear_output=True)
    def read_aloud() -> None:
        if not (document := documents.value):
            raise MelbookError("Choose a document first.")
        out, link.value = Path(folder, "readings", f"{document.name}.mp3"), ""
        print(f"Reading {document.name}. A whole book takes about ten minutes.")
        speak_document(voice, document, out, speaker=speaker.value)
        link.value = _download_link(out, "Done. Download the reading", f"{document.stem}.mp3")

    def look() -> None:
        _offer(documents, _files(notebook, _DOCUMENTS), "(choose one)", documents.value)

    look()
    box.continuous_update = False  # so its value changes at Enter, and not at each letter
    box.observe(lambda _: box.value and speak(), "value")
    advice = ipywidgets.HTML(f"It also reads text, Markdown, EPUB and DOCX files. {_HOW_TO_UPLOAD}")
    typing = [*([speaker] if len(names) > 1 else []), box, _button("Speak", speak, "primary"), heard]
    reading = [advice, documents, ipywidgets.HBox([_button("Read aloud", read_aloud), _button("Look again", look)])]
    display(_Panel([*typing, *reading, read, link, ipywidgets.HTML(_links(Path(folder)))]))
