"""The answers that the lessons give are true, and their checks can tell a right answer from a wrong one.

An exercise is three cells in a row:

1. Markdown with a heading `### Exercise ...`, and the answer in a python block inside `<details>`.
2. The functions that the reader must write, each of which only raises NotImplementedError.
3. A check, which ends by calling `check_exercise`.
"""

import ast
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from melbook.runs import read_record, run_notebook
from melbook.runs.notebooks import course_notebooks
from test_notebooks import CORPUS, TINY

LESSONS = [name for name in course_notebooks() if name.startswith("build_")]
TITLE = re.compile(r"^### Exercise.*", re.MULTILINE)
ANSWER = re.compile(r"<details>.*?```python\n(.*?)```.*?</details>", re.DOTALL)
NOT_DONE, WRONG, RIGHT = "This exercise is not done yet.", "Your answer is not right yet.", "Your answer is right."


def read_lesson(name):
    """The notebook, and the place of each exercise's first cell."""
    notebook = nbformat.read(course_notebooks()[name], as_version=4)
    return notebook, [place for place, cell in enumerate(notebook.cells) if TITLE.search(cell.source)]


def signatures(source):
    return {node.name: ast.unparse(node.args) for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}


@pytest.mark.parametrize("name", LESSONS)
def test_every_answer_has_a_stub_and_a_check(name):
    notebook, places = read_lesson(name)
    assert len(places) >= 2
    assert [place for place, cell in enumerate(notebook.cells) if "<details>" in cell.source] == places
    assert [place - 2 for place, cell in enumerate(notebook.cells) if "check_exercise(" in cell.source] == places
    for place in places:
        (answer,), stub = ANSWER.findall(notebook.cells[place].source), notebook.cells[place + 1].source
        assert "raise NotImplementedError" in stub
        assert signatures(stub).items() <= signatures(answer).items()


@pytest.mark.slow
@pytest.mark.parametrize("name", LESSONS)
def test_the_answers_pass_their_checks_and_nothing_else_does(name, small_folder):
    notebook, places = read_lesson(name)
    cells, expected = notebook.cells[: places[0]], []
    for place in places:
        question, stub, check = (cell.source for cell in notebook.cells[place : place + 3])
        # The wrong answer hands its first argument back, so that the check has a value to judge.
        wrong = stub.replace("raise NotImplementedError", "return next(iter(locals().values()), None)")
        for attempt, outcome in ((stub, NOT_DONE), (wrong, WRONG), (ANSWER.search(question)[1], RIGHT)):
            cells += [new_code_cell(attempt), new_code_cell(check)]
            expected.append((TITLE.search(question)[0], outcome))
    notebook.cells = cells
    nbformat.write(notebook, "answered.ipynb")

    parameters = {key: small_folder if value is CORPUS else value for key, value in TINY[name][0].items()}
    folder = run_notebook("answered.ipynb", parameters)
    assert read_record(folder)["error"] is None
    checks = [cell for cell in nbformat.read(folder / "output.ipynb", 4).cells if "check_exercise(" in cell.source]
    for (title, outcome), cell in zip(expected, checks, strict=True):
        assert outcome in "".join(output.get("text", "") for output in cell.outputs), title
