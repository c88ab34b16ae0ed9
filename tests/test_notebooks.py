"""Every notebook runs with tiny parameters: the course's as Run All does it, and the others through papermill."""

import ast
import dis
import html
import json
import math
from pathlib import Path

import papermill
import pytest

from live_kernels import copy_with, live_kernel, runs
from melbook.corpus import demo_corpus, read_manifest, write_manifest
from melbook.runs import read_record, run_notebook
from melbook.runs.notebooks import cell_source, course_notebooks, has_tag, is_answer, read_notebook
from melbook.speech.evaluate.recogniser import score_transcripts

CORPUS = object()
# For each notebook: its parameters, and a metric that it must record, which is above zero unless RANGES has it.
TINY = {
    "train_voice": ({"corpus": CORPUS, "steps": 3}, "length_ratio"),
    "spectrograms": ({"seconds": 1}, "resynthesis_error"),
    "fbank": ({}, "gap_to_librosa"),
    "your_files": ({}, "records"),
    "audit_corpus": ({"limit": 40}, "clipped"),
    "batches_and_layers": ({"corpus": CORPUS}, "padding_bucketed"),
    "attention": ({"corpus": CORPUS, "steps": 3, "hard_sentences": ["Yes."], "recogniser": None}, "monotonicity"),
    "checkpoints": ({}, "elements"),
    "compare_runs": ({"demo_corpus": CORPUS, "demo_steps": 2, "demo_seeds": 1}, "best_mean"),
    "retrieval": ({"manifest": CORPUS, "held_out": 4, "steps": 3}, "text_to_media_recall@1"),
    "stylize": ({"limit": 1}, "mean_change"),
    "train_style": ({"steps": 3, "options": {"perceptual": "random", "width": 2}}, "style_distance_after"),
    "template": ({"corpus": CORPUS, "steps": 3, "test_sentences": 2, "recogniser": None}, "length_ratio"),
    "train_vocoder": ({"recordings": CORPUS, "limit": 3, "steps": 2}, "validation_loss"),
    "cut_recording": ({"demo_lines": 3}, "speech_kept"),
    "record_voice": ({}, "prompts_to_cover"),
    "make_voice": ({"recording": CORPUS, "steps": 2, "recogniser": None}, "verdict"),
    "build_duration": ({"corpus": CORPUS, "steps": 2}, "timing_error_ms"),
    "build_transformer": ({"corpus": CORPUS, "steps": 2}, "attention_loss_no_mask"),
    "build_tacotron": ({"corpus": CORPUS, "steps": 2}, "stray_weight"),
    "build_vocoder": ({"corpus": CORPUS, "limit": 3, "steps": 2}, "loss_trained"),
    "build_flow": ({"corpus": CORPUS, "steps": 2, "seeds": 1, "test_sentences": 1, "recogniser": None}, "flow_loss"),
    "direct_voice": ({"sentence": "Not now.", "pause": 0.2}, "copied_tune_gap"),
    "evaluate": ({"limit": 2, "recogniser": None}, "mcd_bundled"),
    "listening_test": ({"limit": 3, "likeness": False}, "questions"),
    "benchmarks/prosody": ({"limit": 2, "recogniser": None}, "questions_that_rise"),
    "tools/train_base": ({"clips_each": 6, "steps": 2}, "megabytes"),
    "tools/train_speaker_encoder": ({"steps": 2}, "loss"),
    "benchmarks/from_base": ({"seconds": [10], "rooms": ["noise"], "steps": 2, "recogniser": None}, "likeness_gap"),
    "benchmarks/speakers": ({"clips": 8}, "owner_kept"),
    "benchmarks/vocoder": ({"limit": 1}, "times_real_time"),
    "benchmarks/serve": ({"sentences": 1, "piper_voice": None, "clients": 2, "requests_in_all": 4}, "megabytes"),
    "benchmarks/speak_speed": ({"sentences": 1, "piper_voice": None, "repeats": 1}, "megabytes"),
    "benchmarks/book": ({"words": 40, "chapters": 2}, "times_real_time"),
    "benchmarks/export": (
        {"sentences": 1, "timed": 1, "piper_voice": None, "repeats": 1, "recogniser": None},
        "megabytes",
    ),
    "benchmarks/voice": ({"corpus": CORPUS, "minutes": 0.01, "seeds": [0], "recogniser": None}, "run_gigabytes"),
    "benchmarks/tacotron_speed": (
        {"batch_size": 2, "tokens": 4, "frames": 3, "repeats": 1},
        "training_seconds_melbook",
    ),
    "benchmarks/checkpoint_speed": ({"megabytes": 1, "tensors": 2, "files": 2, "repeats": 1}, "average_gigabytes"),
    "benchmarks/fbank_speed": ({"limit": 2, "repeats": 1, "long_minutes": 0.1}, "melbook"),
    "benchmarks/cutting": ({"lines": 2}, "exact"),
    "benchmarks/alignment": (
        {"sentences": 2, "piper_voice": None, "from_scratch": False},
        "espeak_bundled_words_median_ms",
    ),
    "benchmarks/audit_recall": ({"corpus": "forty", "each": 2}, "false_alarms"),
    "benchmarks/audit_scale": ({"count": 40, "clips": 5}, "growth"),
    "benchmarks/runner_overhead": ({"repeats": 1, "listed": 2}, "added_seconds"),
    "benchmarks/throughput": ({"corpus": CORPUS, "steps": 2}, "tacotron2"),
    "benchmarks/stylize_speed": ({"side": 16, "large": (20, 12), "repeats": 1}, "large_gigabytes"),
    "benchmarks/retrieval_scale": ({"count": 50}, "gigabytes"),
}
NEED_A_DOWNLOAD = {"tools/make_corpus", "tools/teach_base", "tools/transcribe_readers"}
RANGES = {
    "length_ratio": (0.05, 20),
    "resynthesis_error": (0.01, 0.6),
    "gap_to_librosa": (0, 0.01),
    "clipped": (1, 4),
    "copied_tune_gap": (0, 0.7),
    "padding_bucketed": (0, 0.5),
    "monotonicity": (0, 1),
    "text_to_media_recall@1": (0, 100),
    "speech_kept": (20, 60),  # of the four lines, one is not in the script, one is repeated and one is misread
    "stray_weight": (0, 1),
    "false_alarms": (0, 10),
    "added_seconds": (-60, 60),
    "growth": (-1e3, 1e3),
}
COURSE = [name for name in TINY if "/" not in name]
ALSO_IN_PAPERMILL = ["make_voice", "spectrograms"]  # the main job, and sliders that nobody moves


def test_no_notebook_is_left_out():
    assert set(course_notebooks()) == {*TINY, *NEED_A_DOWNLOAD}


def tiny_parameters(name, small_folder):
    parameters = TINY[name][0]
    if parameters.get("corpus") == "forty":
        write_manifest("forty.jsonl", read_manifest(demo_corpus())[:40])
        parameters = parameters | {"corpus": "forty.jsonl"}
    return {key: small_folder if value is CORPUS else value for key, value in parameters.items()}


def check_run(name, folder):
    record, metric = read_record(folder), TINY[name][1]
    assert record["status"] == "completed", record["error"]
    low, high = RANGES.get(metric, (math.ulp(0), math.inf))
    value = record["metrics"][metric]
    assert len(value.split()) > 3 if metric == "verdict" else low <= value <= high
    assert not [key for key, value in record["metrics"].items() if value in ("nan", "inf", "-inf")]
    cells = json.loads((folder / "output.ipynb").read_text())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert len([output for output in outputs if output["output_type"] != "stream"]) < 40
    if name in COURSE:
        report = (folder / "report.html").read_text()
        (answer,) = filter(is_answer, outputs)
        assert html.escape("".join(answer["data"]["text/plain"])[:20]) in report.partition("</header>")[0]
        assert "data:image/" in report
        assert not [output for output in outputs if "Warning" in "".join(output.get("text", ""))]


@pytest.mark.slow
@pytest.mark.parametrize("name", COURSE)
def test_run_all_makes_one_completed_folder_with_its_answer(name, small_folder):
    with live_kernel(copy_with(name, tiny_parameters(name, small_folder), "mine.ipynb")) as kernel:
        kernel.run_from()
    (folder,) = runs()
    check_run(name, folder)
    saved, copy = read_notebook("mine.ipynb"), read_notebook(folder / "source.ipynb")
    ran = [cell_source(cell) for cell in copy.content["cells"]]
    assert ran == [cell_source(cell) for cell in saved.content["cells"][: len(ran)]]
    assert "run.finish()" in "".join(ran)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in TINY if name not in COURSE] + ALSO_IN_PAPERMILL)
def test_it_runs_in_papermill(name, small_folder):
    check_run(name, run_notebook(name, tiny_parameters(name, small_folder)))


@pytest.mark.slow
def test_the_corpus_can_be_made_again():
    folder = run_notebook("tools/make_corpus", {"limit": 2})
    assert [record.texts for record in read_manifest(folder / "corpus")] == [
        record.texts for record in read_manifest(demo_corpus())[:2]
    ]
    assert read_manifest(folder / "corpus")[0].sound().seconds > 2


@pytest.mark.slow
def test_clips_are_transcribed_for_the_base():
    heard = read_manifest(run_notebook("tools/transcribe_readers") / "readers.jsonl")
    said = [record.texts[0] for record in read_manifest(demo_corpus())[:3]]
    assert score_transcripts(said, [record.texts[0] for record in heard]).word_error_rate < 20


def names_used(notebook):
    cells = [
        cell for cell in notebook.content["cells"] if cell["cell_type"] == "code" and not has_tag(cell, "parameters")
    ]
    nodes = [node for cell in cells for node in ast.walk(ast.parse(cell_source(cell)))]
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


@pytest.mark.parametrize("name", COURSE)
def test_no_cell_assigns_to_a_parameter(name):
    """In JupyterLab that would be a changed parameter, and the run would refuse to go on."""
    notebook = read_notebook(name)
    for cell in notebook.content["cells"]:
        if cell["cell_type"] == "code" and not has_tag(cell, "parameters"):
            steps = dis.get_instructions(compile(cell_source(cell), name, "exec"))
            assert not {step.argval for step in steps if step.opname == "STORE_NAME"} & notebook.parameters.keys()


@pytest.mark.parametrize("name", course_notebooks())
def test_every_parameter_is_explained_and_used(name):
    notebook = read_notebook(name)
    assert notebook.parameters and set(notebook.parameters) <= names_used(notebook)
    assert all(parameter.help for parameter in notebook.parameters.values())
    seen = papermill.inspect_notebook(str(notebook.path))
    assert {name: each["help"] for name, each in seen.items()} == {
        name: each.help for name, each in notebook.parameters.items()
    }


@pytest.mark.slow
def test_attention_takes_a_voices_corpus_and_language_from_its_run(small_folder):
    rows = (
        f"{each.paths[0]}|Привет номер {'абв'[index]}" for index, each in enumerate(read_manifest(small_folder)[:3])
    )
    Path("ru.txt").write_text("\n".join(rows))
    parameters = {"corpus": "ru.txt", "model": "tacotron2", "text_mode": "characters", "steps": 2, "recogniser": None}
    record = read_record(run_notebook("attention", {"voice": run_notebook("train_voice", parameters)}))
    assert (record["error"], record["metrics"]["judged"]) == (None, "tacotron2")
