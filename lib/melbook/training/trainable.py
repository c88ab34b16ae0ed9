"""What the loop asks of a model and of its data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Objective:
    """The settings of one optimiser. A `Trainable` that needs several, as a GAN does, returns one for each."""

    groups: list[list[nn.Parameter]]
    """The parameters that it trains. Each group's gradient is clipped to `clip_norm` on its own."""
    learning_rate: float
    name: str = ""
    """When set, the loop calls `model(batch, name)` for this objective's losses."""
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.05
    clip_norm: float = 1.0
    matrices: tuple[nn.Parameter, ...] = ()
    """The parameters that the Muon optimiser trains instead of AdamW. Muon suits the weights of inner layers."""
    first_step: int = 0
    """The step from which this optimiser takes part."""
    losses: Callable[[Any], dict[str, Tensor]] | None = None
    """Called with the batch in place of the model. Such an objective plays no part in validation."""


class Trainable(nn.Module):
    """The base class of every model that `fit` can train.

    A subclass writes `forward(batch)`, which returns a dict of named losses, already weighted. Training minimises their
    sum. Overriding anything else is optional. `fit` has an example.
    """

    learning_rate: float = 2e-3
    """The highest learning rate of the schedule."""
    bfloat16_on_cpu: bool = False
    """Train under autocast on a CPU that has bfloat16, as on a GPU."""
    most_steps: int | None = None
    """A training that is given minutes ends here at the latest, since more steps would do the model harm."""

    def parameter_groups(self) -> list[list[nn.Parameter]]:
        """Return the parameters in groups whose gradients are clipped separately. By default there is one group."""
        return [list(self.parameters())]

    def objectives(self) -> list[Objective]:
        """Return an `Objective` for each optimiser. They take turns on each batch. By default there is one."""
        return [Objective(self.parameter_groups(), self.learning_rate)]

    def preparer(self) -> Callable[[Any], Any]:
        """Return what `fit` does to each batch while it is still on the CPU: work that would keep a GPU waiting."""
        return lambda batch: batch

    def begin_step(self, step: int) -> None:
        """`fit` calls this before each step, and after a resume. Override it to change something on a schedule."""


class Batches(Protocol):
    """An endless, resumable stream of batches. A batch is anything with `.to(device, non_blocking)`.

    If it has a method `describe_model`, the plain values that this returns are kept in each checkpoint.
    """

    epoch: int
    unit: str
    """What `amount` counts, such as `audio_seconds`."""
    fingerprint: str
    """Changes when the data does, so that a run is not resumed on other data."""

    def next_indices(self, step: int) -> list[int]: ...

    def load(self, indices: list[int]) -> Any: ...

    def amount(self, indices: list[int]) -> float: ...

    def validation(self) -> Iterable[Any]: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
