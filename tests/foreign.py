"""Write files as other programs do, without those programs."""

import functools
import pickle
import sys
import types
from unittest import mock


def tensorflow_pickle(variables, **fields):
    """The bytes of a Mozilla TTS TensorFlow checkpoint, from names and arrays."""
    module = types.ModuleType("tensorflow")
    module.ResourceVariable = type("ResourceVariable", (), {"__module__": "tensorflow"})

    class Variable:
        def __init__(self, name, value):
            self.keywords = {"initial_value": value, "name": name.removesuffix(":0"), "trainable": True}

        def __reduce__(self):
            return functools.partial(module.ResourceVariable, **self.keywords), ()

    with mock.patch.dict(sys.modules, tensorflow=module):
        return pickle.dumps(
            {
                "model": [Variable(*item) for item in variables.items()],
                "optimizer": None,
                "step": 7,
                **fields,
            },
            4,
        )
