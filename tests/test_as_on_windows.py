"""Windows's rules, simulated: its shells, its consoles, its signals, and files that cannot be replaced while open."""

import io
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from helpers import ROOT, cli, tiny_model
from melbook import MelbookError
from melbook.checkpoint import CheckpointFolder
from melbook.files.commands import command_line
from melbook.files.writing import write_text
from melbook.runs import signals
from melbook.speech import Voice
from melbook.text import espeak
from melbook.training import run_in_processes


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    """Only melbook is told, since the standard library would reach for what is not here."""
    for name in ("files.commands", "files.writing", "runs.signals", "training.launch"):
        monkeypatch.setattr(f"melbook.{name}.sys", SimpleNamespace(platform="win32"))


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\Users\Zoë\a.wav", r"C:\Users\Zoë\a.wav"),
        (r"C:\My runs\it's (1)", '''"C:\\My runs\\it's (1)"'''),
        ("0.1,0.3", '"0.1,0.3"'),
        ("It’s $5, isn't it?", "'It’’s $5, isn''t it?'"),
    ],
)
def test_commands_are_quoted_for_powershell(word, typed):
    assert command_line("tool", word) == f"tool {typed}"
    assert command_line(r"C:\My tools\tool", word) == f'& "C:\\My tools\\tool" {typed}'


def test_a_file_is_replaced_once_its_reader_lets_go(monkeypatch):
    write_text("run.json", "old")
    readers, replace = [], Path.replace

    def unless_open(source, target):
        if readers:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unless_open)
    monkeypatch.setattr("time.sleep", lambda _: readers.pop())
    readers += ["a virus scanner", "melbook runs"]
    write_text("run.json", "new")
    readers += ["Excel"] * 100
    with pytest.raises(MelbookError, match="If a program has it open, close it"):
        write_text("run.json", "newer")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("run.json", "new")]


def test_an_open_checkpoint_is_removed_at_a_later_save():
    folder, model = CheckpointFolder("saves", keep=1), torch.nn.Linear(1, 1)
    folder.save(model, step=1)
    with mock.patch.object(Path, "unlink", side_effect=PermissionError(13, "In use")):
        folder.save(model, step=2)
    assert len(folder.paths()) == 2
    assert [folder.save(model, step=3)] == folder.paths()


@pytest.mark.skipif(sys.platform == "win32", reason="SIGUSR1 stands in for Ctrl-Break")
def test_a_child_is_asked_to_stop_with_ctrl_break_and_not_killed(monkeypatch):
    for name in ("SIGBREAK", "CTRL_BREAK_EVENT"):
        monkeypatch.setattr(signal, name, signal.SIGUSR1, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.delattr(signal, "SIGHUP")
    assert signals.own_process_group() == {"creationflags": 0x200}
    with signals.catching_stop_signals() as received:
        signals.ask_to_stop(SimpleNamespace(send_signal=signal.raise_signal))
    assert received == [signal.SIGUSR1]


def test_espeak_gets_a_path_in_ascii_or_the_user_is_told(monkeypatch):
    short_names = {r"C:\Zoë": r"C:\ZO~1", r"D:\Zoë": r"D:\Zoë"}  # a disk may keep no short names

    def short_name(path, buffer, size):
        buffer.value = short_names[path]
        return len(buffer.value)

    monkeypatch.setattr("melbook.text.espeak.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("ctypes.windll", mock.Mock(**{"kernel32.GetShortPathNameW": short_name}), raising=False)
    assert [espeak._data_folder(each) for each in (r"C:\Zoe", r"C:\Zoë")] == [r"C:\Zoe", r"C:\ZO~1"]
    with pytest.raises(MelbookError, match="outside ASCII"):
        espeak._data_folder(r"D:\Zoë")


def test_several_processes_are_refused_with_a_remedy():
    with pytest.raises(MelbookError, match="Set processes to 1"):
        run_in_processes(str, processes=2, device="cpu")


def test_any_script_can_be_printed_into_a_pipe(monkeypatch):
    Voice(tiny_model()).save("voice.safetensors")
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr("sys.stdout", pipe)
    monkeypatch.setattr("melbook.cli.sys", SimpleNamespace(platform="win32", stdout=pipe, stderr=None))
    assert cli("speak", "voice.safetensors", "Hello.", "--out", "звук.wav") == 0
    assert "звук.wav" in pipe.buffer.getvalue().decode("utf-8")


@pytest.mark.parametrize(
    ("smi", "torch_wanted"), [(b"", "torch==2.13.0"), (b"RTX, 581.15, 8.9\r\n", "torch==2.13.0+cu130")]
)
def test_the_build_script_needs_neither_bash_nor_bin(smi, torch_wanted):
    main = runpy.run_path(str(ROOT / "scripts/build_with_pip.py"))["main"]
    main.__globals__["PREFIX"] = Path(".venv")
    with (
        mock.patch("sys.platform", "win32"),
        mock.patch("sysconfig.get_platform", return_value="win-amd64"),
        mock.patch("subprocess.run", return_value=SimpleNamespace(stdout=smi, returncode=0)) as run,
    ):
        main()
    installs = [call.args[0] for call in run.call_args_list if "pip" in call.args[0]]
    assert {Path(words[0]) for words in installs} == {Path(".venv/Scripts/python.exe")}
    assert torch_wanted in installs[0]
