"""Checking a reader's answer to an exercise, without stopping the notebook."""

import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
import torch


def _comparable(answer: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`answer`, giving its numbers as the float32 tensors that the checks compare with."""

    def call(*arguments: Any, **named: Any) -> Any:
        result = answer(*arguments, **named)
        assert result is not None, f"{name} gives None. Does it end with `return`?"
        result = torch.from_numpy(np.array(result)) if isinstance(result, np.ndarray | np.floating | float) else result
        return result.float() if torch.is_tensor(result) and result.dtype == torch.float64 else result

    return call


def check_exercise(check: FunctionType) -> None:
    """Call `check`, which tests an answer with assertions, and print whether it is right, wrong or not written yet.

    A stub raises NotImplementedError. A check that is named `check_NAME` tests the function `NAME`, which must return
    something, and may work in NumPy or in 64-bit floats.

    >>> def check():
    ...     assert 1 + 1 == 2, "One and one should make two."
    >>> check_exercise(check)
    Your answer is right.
    """
    name, names = check.__name__.partition("check_")[2], check.__globals__
    stand_in = {name: _comparable(names[name], name)} if callable(names.get(name)) else {}
    try:
        FunctionType(check.__code__, names | stand_in, argdefs=check.__defaults__, closure=check.__closure__)()
    except NotImplementedError:
        print("This exercise is not done yet. Write your answer in the cell above, then run that cell and this one.")
    except Exception as error:
        if isinstance(error, AssertionError) and str(error):
            reason = str(error)
        else:
            # The deepest line that the reader can see, rather than one inside torch or here.
            place = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in place if "site-packages" not in frame.filename and frame.filename != __file__]
            reason = f"{traceback.format_exception_only(error)[-1].strip()}\n    at: {(own or place)[-1].line}"
        print(f"Your answer is not right yet. {reason}")
    else:
        print("Your answer is right.")
