"""Which build of torch an NVIDIA card and its driver can run.

`scripts/build_with_pip.py` runs this file before anything is installed, so it needs only Python 3.8 and its library.
"""

from __future__ import annotations

import subprocess
import sys
from typing import NamedTuple


class Card(NamedTuple):
    name: str
    driver: int
    """The major version, such as 580."""
    capability: float | None
    """The compute capability, such as 8.6. Old drivers do not report it."""


class Build(NamedTuple):
    cuda: str
    torch: str
    torchvision: str
    oldest_driver: int
    oldest_card: float
    newest_card: float

    @property
    def tag(self) -> str:
        return "cu" + self.cuda.replace(".", "") if self.cuda else "cpu"

    def packages(self) -> list[str]:
        """With the tag, so that pip replaces another build of the same version."""
        return [f"torch=={self.torch}+{self.tag}", f"torchvision=={self.torchvision}+{self.tag}"]

    def pip_arguments(self) -> list[str]:
        if self == CUDA_BUILDS[0] and sys.platform == "linux":  # PyPI's own file; === refuses any other build
            return [f"torch==={self.torch}", f"torchvision==={self.torchvision}"]
        return [*self.packages(), "--index-url", f"https://download.pytorch.org/whl/{self.tag}"]


CPU_BUILD = Build("", "2.13.0", "0.28.0", 0, 0.0, 0.0)
CUDA_BUILDS = (
    Build("13.0", "2.13.0", "0.28.0", 580, 7.5, float("inf")),
    Build("12.6", "2.13.0", "0.28.0", 525, 5.0, 9.0),
    Build("12.8", "2.10.0", "0.25.0", 570, 10.0, 12.0),  # torch 2.13 has no CUDA 12 build for these cards
)
"""Best first. The cards are those of the support matrix in PyTorch's RELEASE.md."""


def _ask_nvidia_smi(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in output.decode(errors="replace").splitlines() if ", " in line]


def find_cards() -> list[Card]:
    """The NVIDIA cards that the driver reports, whether or not torch can use them."""
    cards = []
    for row in _ask_nvidia_smi("name,driver_version,compute_cap") or _ask_nvidia_smi("name,driver_version"):
        name, driver, capability = [*row, ""][:3]
        if (major := driver.partition(".")[0]).isdigit():
            cards.append(Card(name, int(major), float(capability) if capability[:1].isdigit() else None))
    return cards


def _has_kernels(build: Build, card: Card) -> bool:
    return card.capability is None or build.oldest_card <= card.capability <= build.newest_card


def runs_on(build: Build, card: Card) -> bool:
    return card.driver >= build.oldest_driver and _has_kernels(build, card)


def best_build(cards: list[Card]) -> Build:
    """The one that runs on the most cards, or the CPU's if none runs on any."""
    return max((CPU_BUILD, *CUDA_BUILDS), key=lambda build: sum(runs_on(build, card) for card in cards))


def describe(card: Card) -> str:
    capability = f"compute capability {card.capability}, " if card.capability else ""
    return f"{card.name} ({capability}driver {card.driver})"


def why_no_build(card: Card) -> str:
    """For a card on which none of the builds runs."""
    drivers = [build.oldest_driver for build in CUDA_BUILDS if _has_kernels(build, card)]
    if not drivers:
        return f"{describe(card)} is too old for any torch that melbook can use"
    return f"{describe(card)} needs NVIDIA's driver {min(drivers)} or later"
