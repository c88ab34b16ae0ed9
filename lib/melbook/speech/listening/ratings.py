"""What listeners' answers show: means with intervals, paired differences, and agreement with the rater."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from melbook.errors import counted
from melbook.speech.evaluate.systems import RECORDINGS
from melbook.speech.listening.key import ANCHOR, CHOICES, ListeningTest, pairs

Row = dict[str, Any]
_ROUNDING_VARIANCE = 1 / 12  # of any opinion that must be given as a whole number


class Mean(NamedTuple):
    mean: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """The chance of a mean so far from zero, if the true one is zero."""


def crossed_mean(table: np.ndarray, lowest: float = -math.inf, highest: float = math.inf) -> Mean:
    """The mean of `(listeners, sentences)`, with a 95% interval that allows for other listeners and other sentences.

    Ratings are not independent: a harsh listener lowers a whole row, and a hard sentence a whole column. So a two-way
    analysis of variance splits them into listener, sentence and noise, and each part shrinks with its own count.
    """
    (listeners, sentences), mean = table.shape, float(table.mean())
    if min(listeners, sentences) < 2:
        return Mean(mean)
    rows, columns = table.mean(axis=1), table.mean(axis=0)
    noise = np.square(table - rows[:, None] - columns + mean).sum() / ((listeners - 1) * (sentences - 1))
    of_listeners = max(0, rows.var(ddof=1) - noise / sentences)
    of_sentences = max(0, columns.var(ddof=1) - noise / listeners)
    variance = of_listeners / listeners + of_sentences / sentences + max(noise, _ROUNDING_VARIANCE) / table.size
    error, student = math.sqrt(variance), stats.t(min(listeners, sentences) - 1)
    reach, p = float(student.ppf(0.975)) * error, 2 * float(student.sf(abs(mean) / error))
    return Mean(mean, max(lowest, mean - reach), min(highest, mean + reach), p)


@dataclass(frozen=True)
class Listener:
    name: str
    file: Path
    scripted: bool
    answers: list[int]
    """One for each question of the key."""
    reference: float
    anchor: float
    left_out: str | None
    """Why these answers do not count."""


@dataclass(frozen=True, repr=False)
class Ratings:
    """The screened answers to a listening test, as `read_answers` returns them. Its methods give rows for a table."""

    test: ListeningTest
    listeners: list[Listener]
    """One for each file, with those that were left out."""

    def __repr__(self) -> str:
        return self.verdict()

    @property
    def kept(self) -> list[Listener]:
        """The listeners whose answers count."""
        return [each for each in self.listeners if not each.left_out]

    @property
    def source(self) -> str:
        """Who answered: `people`, or `scripts` if a program drove the browser. Show it beside every figure."""
        return "scripts" if all(each.scripted for each in self.listeners) else "people"

    def _table(self, part: str, system: str) -> np.ndarray:
        """The answers as `(listeners, sentences)`, with the sentences in one order for every system."""
        asked = [(x.sentence, at) for at, x in enumerate(self.test.questions) if (x.part, x.system) == (part, system)]
        return np.array([[each.answers[at] for _, at in sorted(asked)] for each in self.kept], dtype=float)

    def _estimates(self, system: str) -> list[float]:
        asked = [each for each in self.test.questions if (each.part, each.system) == ("mos", system)]
        return [each.estimate for each in sorted(asked, key=lambda each: each.sentence) if each.estimate is not None]

    def screening(self) -> list[Row]:
        """Return a row for each file: its mean ratings of the hidden reference and the anchor, and its fate."""
        return [
            {"file": each.file.name, "source": "script" if each.scripted else "person"}
            | {RECORDINGS: each.reference, ANCHOR: each.anchor}
            | {"fate": f"left out: {each.left_out}" if each.left_out else "kept"}
            for each in self.listeners
        ]

    def answers(self) -> list[Row]:
        """Return a row for every answer but those of the practice, for an analysis of your own."""
        return [
            {"listener": each.name, "source": "script" if each.scripted else "person", "kept": not each.left_out}
            | {"part": asked.part, "id": asked.sentence, "system": asked.system, "rival": asked.rival}
            | {"answer": answer, "estimate": asked.estimate}
            for each in self.listeners
            for asked, answer in zip(self.test.questions, each.answers, strict=True)
            if asked.part != "practice"
        ]

    def means(self) -> list[Row]:
        """Return each system's `mean` in the parts `mos` and `likeness`, with a 95% interval from `low` to `high`."""
        rows = []
        for part in ("mos", "likeness"):
            for system in (*self.test.systems, RECORDINGS, ANCHOR):
                if (table := self._table(part, system)).size:
                    mean, low, high, _ = crossed_mean(table, min(CHOICES[part]), max(CHOICES[part]))
                    estimates = self._estimates(system) if part == "mos" else []
                    row = {"part": part, "system": system, "mean": mean, "low": low, "high": high}
                    rows.append(row | {"estimate": float(np.mean(estimates)) if estimates else None})
        return rows

    def differences(self) -> list[Row]:
        """Return each system's `lead` over the first, or a lone one's over the recordings, in each part.

        In `ab` the lead is the share of answers for the system less the share for its rival. It is `clear` if `p` is
        under `threshold`, which is 0.05 divided by the number of these comparisons.
        """
        rows: list[Row] = []
        for part in ("mos", "ab", "likeness"):
            for system, rival in pairs(self.test.systems):
                if (table := self._table(part, system)).size:
                    leads, most = (table, 1) if part == "ab" else (table - self._table(part, rival), 4)
                    lead, low, high, p = crossed_mean(leads, -most, most)
                    row = {"part": part, "system": system, "rival": rival}
                    rows.append(row | {"lead": lead, "low": low, "high": high, "p": p})
        threshold = 0.05 / max(1, len(rows))
        return [row | {"threshold": threshold, "clear": row["p"] is not None and row["p"] < threshold} for row in rows]

    def sounds(self) -> list[Row]:
        """Return each sound's `mean` rating beside the rater's `estimate`. It is empty if there was no rater."""
        return [
            {"system": system, "mean": float(mean), "estimate": estimate}
            for system in (*self.test.systems, RECORDINGS)
            if self.kept and (estimates := self._estimates(system))
            for mean, estimate in zip(self._table("mos", system).mean(axis=0), estimates, strict=True)
        ]

    def agreement(self) -> dict[str, float]:
        """Return the correlations and the mean gap between the rater's estimates and the ratings, over the sounds.

        The anchor is left out, since so easy a case would flatter the rater. What cannot be computed is absent.
        """
        if not (sounds := self.sounds()):
            return {}
        means, estimates = (np.array([each[name] for each in sounds]) for name in ("mean", "estimate"))
        found = {"mean_gap": np.abs(estimates - means).mean(), "bias": (estimates - means).mean()}
        if np.ptp(means) and np.ptp(estimates):
            found |= {"pearson": stats.pearsonr(means, estimates)[0], "spearman": stats.spearmanr(means, estimates)[0]}
        return {name: float(value) for name, value in found.items()}

    def verdict(self) -> str:
        """Return the finding in a few sentences."""
        who = "script" if self.source == "scripts" else "listener"
        said = ["These answers came from scripts, and say nothing of what people hear."] * (who == "script")
        kept, everyone = len(self.kept), len({each.name for each in self.listeners})
        said.append(f"{kept} of {counted(everyone, who)} passed the screening.")
        if kept < 2:
            return " ".join([*said, "It takes two for an interval, so nothing can be concluded."])
        found = self.differences()
        measures = {"mos": "quality", "ab": "A/B", "likeness": "likeness"}
        for system, rival in pairs(self.test.systems):
            clear = [row for row in found if row["system"] == system and row["clear"]]
            for first, second, sign in ((system, rival, 1), (rival, system, -1)):
                if won := [measures[row["part"]] for row in clear if sign * row["lead"] > 0]:
                    said.append(f"{first!r} beats {second!r} ({', '.join(won)}).")
            if not clear:
                said.append(f"These answers cannot tell {system!r} from {rival!r}.")
        if (correlation := self.agreement().get("pearson")) is not None:
            said.append(f"The model's estimates have a correlation of {correlation:.2f} with the ratings.")
        return " ".join(said)
