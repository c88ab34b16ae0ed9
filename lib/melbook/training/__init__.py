"""The one training loop, on any device and any number of processes."""

from melbook.training.devices import choose_device, seed_everything
from melbook.training.fitting import Training, fit
from melbook.training.launch import run_in_processes
from melbook.training.rates import set_learning_rate
from melbook.training.trainable import Objective, Trainable

__all__ = [
    "Objective",
    "Trainable",
    "Training",
    "choose_device",
    "fit",
    "run_in_processes",
    "seed_everything",
    "set_learning_rate",
]
