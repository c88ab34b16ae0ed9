"""Spoil a copy of a speech corpus in known ways, to measure an audit."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from melbook.audit.findings import Audit
from melbook.corpus.manifest import as_records, write_manifest
from melbook.corpus.records import Record
from melbook.errors import MelbookError, check_positive
from melbook.files.writing import PathLike, write_bytes
from melbook.media.audio import Audio, write_audio

KINDS = ("missing", "broken", "silent", "clipped", "noisy", "rate", "duplicate", "leak", "transcript")


@dataclass(frozen=True)
class Planted:
    """Two manifests, and the fault of each spoiled record of `train`, by its place there."""

    train: Path
    test: Path
    faults: dict[int, str]

    def score(self, audit: Audit) -> dict[str, float]:
        """For each kind, the share found under that very kind; and the share of untouched clips that were flagged."""
        found = {(finding.index, finding.kind) for finding in audit.findings}
        recall = {
            kind: np.mean([fault in found for fault in self.faults.items() if fault[1] == kind]) for kind in KINDS
        }
        false_alarms = len({index for index, _ in found} - set(self.faults)) / (len(audit.records) - len(self.faults))
        return {name: float(share) for name, share in recall.items()} | {"false_alarms": false_alarms}


def _spoiled_sound(kind: str, audio: Audio, random: np.random.Generator) -> Audio:
    samples = audio.mono()
    if kind == "silent":
        samples = random.normal(size=len(samples)) * random.choice([0, 1e-4])
    elif kind == "clipped":
        samples = (samples / np.quantile(np.abs(samples), 1 - random.uniform(0.01, 0.1))).clip(-1, 1) * random.uniform(
            0.4, 0.9
        )
    elif kind == "noisy":
        colour = np.arange(1, len(samples) // 2 + 2).clip(min=len(samples) // 200) ** -random.choice([0, 0.5])
        noise = np.fft.irfft(np.fft.rfft(random.normal(size=len(samples))) * colour, len(samples))
        samples = 0.5 * (samples + noise / noise.std() * samples.std() * 10 ** (-random.uniform(0, 15) / 20))
    elif kind == "rate":
        return audio.resample(
            int(random.choice([rate for rate in (8000, 22_050, 44_100) if rate != audio.sample_rate]))
        )
    elif kind in ("duplicate", "leak"):
        samples = np.pad(samples, (int(random.integers(2000)), 0)) * random.uniform(0.5, 1)
    return Audio(samples, audio.sample_rate)


def _spoiled(kind: str, record: Record, path: Path, random: np.random.Generator) -> Record:
    if kind != "missing":
        write_audio(path, _spoiled_sound(kind, record.sound(), random))
    if kind == "broken":
        content = path.read_bytes()
        write_bytes(path, [b"", content[: len(content) // 2], random.bytes(4000)][random.integers(3)])
    return replace(record, paths=(str(path.absolute()),), start=None, end=None)


def plant_faults(source: Any, folder: PathLike, *, each: int = 30, seed: int = 0) -> Planted:
    """Spoil some clips of the corpus `source` on purpose, to measure how many of the faults an audit finds.

    `each` faults of every kind are written into the new `folder`, and the other clips stay where they are. The result
    has the manifests `train` and `test`, the `faults` by index, and a method `score(audit)`.

    Clipping flattens 1-10% of the samples. Noise is white or pink, at a signal-to-noise ratio of 0-15 dB. Half of the
    files go through Vorbis. Copies are shifted and rescaled. Transcripts are swapped among clips of nearly equal
    length.
    """
    check_positive(each=each - 1)
    records, random, folder = list(as_records(source)), np.random.default_rng(seed), Path(folder)
    if len(records) < 2 * each * len(KINDS):
        raise MelbookError(
            f"Planting {each} of each fault needs at least {2 * each * len(KINDS)} clips; there are {len(records)}. "
            "Use more clips."
        )
    if folder.exists() and any(folder.iterdir()):
        raise MelbookError(f"{folder} is not empty. Faults are planted in a new folder.")
    order, faults, tests = random.permutation(len(records)).tolist(), {}, []
    for kind in KINDS[:-1]:
        for index in (order.pop() for _ in range(each)):
            made = _spoiled(kind, records[index], folder / f"{index}.{random.choice(['wav', 'ogg'])}", random)
            if kind == "duplicate":
                faults[len(records)] = kind
                records.append(replace(made, id=f"{made.id}-copy"))
            elif kind == "leak":  # with no text, only the sound can give it away
                faults[index] = kind
                tests.append(replace(made, id=f"{made.id}-test", texts=()))
            else:
                faults[index], records[index] = kind, made
    by_length = sorted(order[: 10 * each], key=lambda index: records[index].sound().seconds)
    for sizes, stretch in zip(
        np.array_split(range(each), each // 2), np.array_split(by_length, each // 2), strict=True
    ):
        group = stretch[: len(sizes)].tolist()
        texts = [records[index].texts for index in group]
        for index, text in zip(group, texts[1:] + texts[:1], strict=True):
            faults[index], records[index] = "transcript", replace(records[index], texts=text)
    write_manifest(folder / "train.jsonl", records)
    write_manifest(folder / "test.jsonl", tests)
    return Planted(folder / "train.jsonl", folder / "test.jsonl", faults)
