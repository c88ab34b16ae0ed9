"""A message may advise only what its reader can do from the command, notebook or function that gave it."""

import ast
import inspect
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import click
import pytest
import torch

from helpers import ROOT, cli, public_names
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import convert_checkpoint
from melbook.cli import commands
from melbook.corpus import read_manifest
from melbook.corpus.manifest import as_records
from melbook.files.commands import pip_install
from melbook.runs.notebooks import cell_source, course_notebooks, read_notebook

LIBRARY = ROOT / "lib/melbook"
NOTEBOOKS = {
    name: read_notebook(path)
    for name, path in course_notebooks().items()
    if not name.startswith(("benchmarks/", "tools/"))
}

READERS = "read_manifest prepare_corpus split_sets find_clips"
CALLS_THAT_REACH = {
    "audit/auditing.py": "audit_corpus:speech=speech",
    "corpus/sets.py": "split_sets:validation=",
    "corpus/": READERS,
    "files/reading.py": READERS + " cut_recording",
    "cutting/": "cut_recording find_clips",
    "recording/": "read_prompts order_prompts show_recorder",
    "runs/comparing.py": "metrics_to_compare compare_groups",
    "speech/evaluate/systems.py": "read_systems",
    "speech/evaluate/unseen.py": "unseen_clips",
    "speech/evaluate/verdict.py": "plain_verdict",
    "speech/listening/": "read_answers",
    "speech/migrations.py": "unseen_clips",
    "speech/train/base": "load_base",
    "text/language_check.py": "prepare_corpus audit_corpus",
    "training/launch.py": "fit:processes= run_in_processes",
}
"""For each file that says "set NAME": the functions that lead there, some only when called with the text after `:`."""

ONLY_ONCE_SET = {
    ("checkpoint/reader.py", "key"),
    ("speech/train/building.py", "base"),
    ("speech/train/building.py", "mel"),
    ("speech/widgets.py", "recording"),
    ("text/tokenizer.py", "text_mode"),
}
"""Advice that only someone who has set the parameter can get, like any message that begins "NAME is"."""

KEYWORDS_BELONG_TO = {
    "alignment/": "align_corpus",
    "anime/stylizing_files.py": "stylize",
    "checkpoint/loading.py": "load_checkpoint",
    "corpus/speech_corpus.py": "prepare_corpus",
    "runs/run.py": "make_voice",
    "speech/models/": "prepare_corpus",
    "speech/train/batches.py": "prepare_corpus",
    "training/learning_rate.py": "set_learning_rate",
}
"""The files whose `name=` advice only a programmer can meet, and the function that each one means."""

FLAGS_BELONG_TO = {"alignment/": "align", "media/playback.py": "speak", "speech/serving/": "serve"}
"""The files that only one command leads to, and that command."""


def sentences_in(node):
    """Each text in the code that reads as words, with {} for what is filled in. Docstrings are left out."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from sentences_in(child)


MESSAGES = [
    (path.relative_to(LIBRARY).as_posix(), text)
    for path in sorted(LIBRARY.rglob("*.py"))
    if path.parent.name != "cli"
    for text in sentences_in(ast.parse(path.read_text("utf-8")))
    if re.search(r"[a-z]+ [a-z]+", text) and not re.search(r"<\w|\(\?|\\[bdw]", text)  # neither HTML nor a pattern
]


def look_up(table, file):
    return next((value for start, value in table.items() if file.startswith(start)), "")


def flags_of(words):
    command = commands
    for word in words.split():
        command = command.commands.get(word, command) if isinstance(command, click.Group) else command
    return {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}


def test_a_flag_comes_with_the_command_that_has_it():
    advised = [(file, text, flag) for file, text in MESSAGES for flag in re.findall(r"(?<!\S)--[a-z][a-z-]+", text)]
    wrong = [
        (file, text)
        for file, text, flag in advised
        if flag not in flags_of(look_up(FLAGS_BELONG_TO, file))
        and not any(flag in flags_of(words) for words in re.findall(r"melbook ([a-z -]+)", text))
    ]
    assert advised and not wrong, "\n".join(map(str, wrong))


def test_a_keyword_comes_with_the_function_that_has_it():
    functions = {name.rpartition(".")[2]: value for name, value in public_names() if inspect.isfunction(value)}
    checked, wrong = 0, []
    for file, text in MESSAGES:
        named = [functions[word] for word in re.findall(r"\w+", text) if word in functions and "_" in word]
        named += [functions[name] for name in look_up(KEYWORDS_BELONG_TO, file).split()]
        for keyword in re.findall(r"(?<= )([a-z_]+)=", text) if text.endswith(".") else ():
            checked += 1
            if not any(keyword in inspect.signature(function).parameters for function in named):
                wrong.append((file, text))
    assert checked and not wrong, "\n".join(map(str, wrong))


@cache
def calls_in(name):
    code = "\n".join(cell_source(cell) for cell in NOTEBOOKS[name].content["cells"] if cell["cell_type"] == "code")
    calls = [node for node in ast.walk(ast.parse(re.sub(r"(?m)^[%!].*", "", code))) if isinstance(node, ast.Call)]
    return [
        (ast.unparse(node.func), ast.unparse(node))
        for node in calls
        if not ast.unparse(node).endswith("(demo_corpus())")
    ]


def makes_call(notebook, call):
    name, _, wanted = call.partition(":")
    return any(function.endswith(name) and wanted in whole for function, whole in calls_in(notebook))


def notebooks_that_meet(file, text):
    """Those that a message names as the place for its advice, or else all that can bring a user's files to it."""
    if places := re.search(r"\bin ((?:\w+(?:, | or ))*\w+_\w+)", text):
        return [name for name in re.findall(r"\w+", places[1]) if name in NOTEBOOKS]
    calls = look_up(CALLS_THAT_REACH, file).split()
    return [
        name
        for name, notebook in NOTEBOOKS.items()
        if notebook.parameters.keys() & {"corpus", "manifest", "recording", "recordings", "prompts"}
        and any(makes_call(name, call) for call in calls)
    ]


def test_a_parameter_to_set_is_in_every_notebook_that_can_be_told_to():
    known = {name for notebook in NOTEBOOKS.values() for name in notebook.parameters}
    checked, wrong = set(), []
    for file, text in MESSAGES:
        for setting in set(re.findall(r"\b(?:[Ss]et|[Ll]eave|[Rr]aise) (\w+)", text)) & known:
            if text.startswith(f"{setting} is ") or (file, setting) in ONLY_ONCE_SET:
                continue
            checked.add(setting)
            places = notebooks_that_meet(file, text)
            if lacking := [name for name in places if setting not in NOTEBOOKS[name].parameters]:
                wrong.append(f"{file} advises {setting}, which these lack: {lacking}")
            elif not places and not look_up(CALLS_THAT_REACH, file):
                wrong.append(f"{file} advises {setting}: name a notebook that has it, or add to CALLS_THAT_REACH")
    assert {"columns", "layout", "encoding", "max_seconds", "text_mode"} <= checked
    assert not wrong, "\n".join(wrong)


def test_a_function_with_no_reading_options_says_where_they_go():
    Path("list.csv").write_text("a.wav,Well, yes\nb.wav,No, never\nc.wav,Good morning to you\n")
    with pytest.raises(MelbookError, match=r"Set columns to.*pass it to read_manifest"):
        as_records("list.csv")
    assert as_records(read_manifest("list.csv", columns="path,text"))[0].texts == ("Well, yes",)
    Path("old.csv").write_bytes("a.wav|Déjà vu".encode("cp1252"))
    with pytest.warns(MelbookWarning) as notes:
        as_records("old.csv")
    assert "set encoding" in str(notes[0].message) and "pass it to read_manifest" in str(notes[-1].message)


def test_a_list_that_names_no_files_can_be_mended_without_a_parameter():
    Path("list.jsonl").write_text('{"clip": "a", "text": "Hello."}\n' * 2)
    with pytest.raises(MelbookError, match="Add a column `path`"):
        read_manifest("list.jsonl")
    Path("list.jsonl").write_text('{"clip": "a", "text": "Hello.", "path": "a.wav"}\n' * 2)
    assert Path(read_manifest("list.jsonl")[0].paths[0]).name == "a.wav"


def test_values_too_large_for_fp16_convert_as_advised():
    torch.save({"weight": torch.tensor([1e6])}, "a.pt")
    with pytest.raises(MelbookError, match="Leave fp16 out"):
        convert_checkpoint("a.pt", "b.pt", fp16=True)
    assert cli("checkpoint", "convert", "a.pt", "--out", "b.pt") == 0


@pytest.mark.skipif(sys.platform == "win32", reason="the command is quoted for PowerShell there")
def test_advice_to_install_reaches_this_environment_whatever_is_on_the_path():
    assert [text for _, text in MESSAGES if "pip install" in text] == []
    python, *arguments = shlex.split(pip_install("s3fs"))
    asked = subprocess.run([python, "-c", "import sys; print(sys.prefix)"], capture_output=True, text=True, env={})
    assert asked.stdout.strip() == sys.prefix and arguments == ["-m", "pip", "install", "s3fs"]
