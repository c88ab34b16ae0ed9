"""Several systems side by side: their scores, which gaps are more than luck, and the table for a paper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from melbook.corpus.manifest import as_records
from melbook.errors import MelbookError, check_choice, counted, first_few, warn
from melbook.files.spreadsheets import write_csv
from melbook.files.writing import PathLike, write_text
from melbook.media.audio import Audio
from melbook.runs.tables import MEASURES, corrected_threshold, escape_latex, tabular
from melbook.speech.evaluate.distances import LONGEST_SECONDS, analyse, has_sound, warping_path
from melbook.speech.evaluate.rater import load_rater
from melbook.speech.evaluate.recogniser import RECOGNISER, load_recogniser
from melbook.speech.evaluate.scores import DISTANCES, RECORDINGS, Line, Scores, score_sounds
from melbook.speech.evaluate.similarity import load_verifier
from melbook.speech.evaluate.statistics import bootstrap_interval, paired_p
from melbook.speech.evaluate.systems import Readings

_UNBROKEN = "\N{NO-BREAK SPACE}"
_MOST_LIKE = 60  # recordings, for a speaker's centre
_IN_THE_VERDICT = {"wer": "word errors", "mos": "estimated MOS", "similarity": "similarity", "mcd": "spectral distance"}


def _figure(name: str, value: float) -> str:
    return f"{value:z.{MEASURES[name].decimals}f}"


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `judge_systems` found. It prints as its verdict. A measure goes by its column in `scores.csv`."""

    readings: Readings
    scores: dict[str, Scores]
    """For the `recordings`, and then for each system."""
    judges: dict[str, str]
    """The name of the `recogniser`, the `rater` and the `verifier`, for those that took part."""

    def __repr__(self) -> str:
        return self.verdict

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each measure that some system has. An arrow points to its better end."""
        return {name: measure.heading for name, measure in MEASURES.items() if self.ranking(name)}

    def values(self, system: str, measure: str) -> dict[int, float]:
        """Return a system's score for the number of each sentence. Recordings have no distance from themselves."""
        found = {} if system == RECORDINGS and measure in DISTANCES else self.scores[system].weighted(measure)
        return {number: value for number, (value, _) in found.items()}

    def ranking(self, measure: str) -> list[str]:
        """Return the systems that have `measure`, the best first."""
        means = {name: mean for name in self.readings.sounds if (mean := self.scores[name].mean(measure)) is not None}
        return sorted(means, key=lambda name: MEASURES[measure].badness(means[name]))

    def worst(self, system: str, measure: str) -> list[int]:
        """Return the numbers of a system's sentences, the worst by `measure` first. One with no score is the worst."""
        check_choice("The measure", measure, self.headings)
        badness = {n: MEASURES[measure].badness(value) for n, value in self.values(system, measure).items()}
        return sorted(range(len(self.readings.ids)), key=lambda number: -badness.get(number, np.inf))

    @cached_property
    def means(self) -> dict[tuple[str, str], tuple[float, float, float]]:
        """For a system and a measure: the mean, and the ends of its 95% interval, which are NaN for one sentence."""
        found = {}
        for system, scores in self.scores.items():
            for name in (name for name in self.headings if self.values(system, name)):
                values, weights = np.array([*scores.weighted(name).values()]).T
                low, high = bootstrap_interval(values, weights) if len(values) > 1 else (np.nan, np.nan)
                found[system, name] = float(np.average(values, weights=weights)), low, high
        return found

    @cached_property
    def pairs(self) -> list[dict[str, Any]]:
        """A paired test of each two systems by each measure. A lone system is paired with the recordings."""
        systems, rows = [*self.readings.sounds], []
        threshold = corrected_threshold(len(systems))[0]
        for name in self.headings:
            for first, second in combinations(systems if len(systems) > 1 else [*systems, RECORDINGS], 2):
                own, theirs = self.scores[first].weighted(name), self.values(second, name)
                if len(both := [(own[n][0] - theirs[n], own[n][1]) for n in own if n in theirs]) > 1:
                    gaps, weights = np.array(both).T
                    (low, high), p = bootstrap_interval(gaps, weights), paired_p(gaps * weights)
                    row = {"measure": name, "system": first, "other": second, "sentences": len(both)}
                    row |= {"difference": float(np.average(gaps, weights=weights)), "low": low, "high": high}
                    rows.append(row | {"p": p, "threshold": threshold, "significant": p < threshold})
        return rows

    def _behind(self, measure: str) -> list[str]:
        """The systems that a paired test tells from the best."""
        best, *others = self.ranking(measure)
        if MEASURES[measure].best == "nearest 1":  # two lengths can differ, and be equally far from the recordings'
            return []
        badness, behind = MEASURES[measure].badness, set()
        for row in self.pairs:
            pair = [row["system"], row["other"]]
            winner, loser = pair if badness(row["difference"]) < 0 else pair[::-1]
            # A mean can be the best for lack of the hard sentences, so it must win on the shared ones too.
            if row["measure"] == measure and row["significant"] and winner == best:
                behind.add(loser)
        return [name for name in others if name in behind]

    @property
    def note(self) -> str:
        """What a reader of the table must know: the intervals, the test and its threshold, and the judges."""
        sentences, systems = len(self.readings.ids), len(self.readings.sounds)
        parts = [f"Means over {counted(sentences, 'sentence')}, with 95% bootstrap intervals."]
        if systems > 1:
            parts.append(f"† Worse than the best in a paired permutation test, at {corrected_threshold(systems)[1]}.")
        if any(len(self.values(*key)) < sentences for key in self.means):
            parts.append("Where n is given, only so many sentences had the measure.")
        parts += [f"{role.capitalize()}: {name}." for role, name in self.judges.items()]
        return " ".join(parts + ["The MOS is that model's estimate, and not listeners'."] * ("rater" in self.judges))

    def _cell(self, system: str, name: str) -> tuple[str, str, str]:
        """The mean, its mark and its interval, as text."""
        if (system, name) not in self.means:
            return "–", "", ""
        (mean, low, high), count = self.means[system, name], len(self.values(system, name))
        interval = f"[{_figure(name, low)}, {_figure(name, high)}]" if count > 1 else ""
        interval += f" n={count}" if count < len(self.readings.ids) else ""
        return _figure(name, mean), "†" if system in self._behind(name) else "", interval.strip()

    def table(self) -> list[dict[str, str]]:
        """Return rows for `show_table`: each system's mean and interval by each measure."""
        rows = []
        for system in self.scores:
            row = {"System": system}
            for name, heading in self.headings.items():
                mean, mark, interval = self._cell(system, name)
                row[re.sub(" (?=[↓↑])", _UNBROKEN, heading)] = (
                    f"{mean}{mark} {interval.replace(' ', _UNBROKEN)}".strip()
                )
            rows.append(row)
        return rows

    def paired_table(self) -> list[dict[str, str]]:
        """Return `pairs` as rows for `show_table`: one for each measure, with a column for each two systems."""
        rows = {name: {"Difference in": heading} for name, heading in self.headings.items()}
        for pair in self.pairs:
            gap, finding = (
                _figure(pair["measure"], pair["difference"]),
                "real" if pair["significant"] else "may be luck",
            )
            rows[pair["measure"]][f"{pair['system']} − {pair['other']}"] = f"{gap}, {finding} (p = {pair['p']:.2g})"
        return [row for row in rows.values() if len(row) > 1]

    def latex(self) -> str:
        """Return the table in LaTeX, with each interval under its mean, and the best of several systems in bold."""
        measures = [MEASURES[name] for name in self.headings]
        head = [["System", *(each.title for each in measures)], ["", *(escape_latex(each.scale) for each in measures)]]
        rows = []
        for system in self.scores:
            means, intervals = [escape_latex("Recordings" if system == RECORDINGS else system)], [""]
            for name in self.headings:
                (mean, mark, interval), (best, *others) = self._cell(system, name), self.ranking(name)
                is_best = others and system != RECORDINGS and mean == self._cell(best, name)[0]
                text = rf"$\mathbf{{{mean}}}$" if is_best else f"${mean}$" + r"\rlap{$^\dagger$}" * bool(mark)
                means.append(text if (system, name) in self.means else "--")
                intervals.append(rf"{{\tiny {interval.replace('-', '$-$')}}}" if interval else "")
            rows += [means, intervals]
        return tabular([head, rows[:2], rows[2:]], self.note, compact=True)

    @property
    def verdict(self) -> str:
        """Which system leads by each of the main measures, and whether a paired test bears that out."""
        names = [name for name in _IN_THE_VERDICT if name in self.headings]
        start, (only, *others) = f"On {counted(len(self.readings.ids), 'sentence')}", self.readings.sounds
        if not others:
            figures = [f"{MEASURES[n].title} {self._cell(only, n)[0]} {MEASURES[n].unit}".strip() for n in names]
            return f"{start}, “{only}” has {_listed(figures or ['only silence']).replace(' %', '%')}."
        if 2 / 2 ** len(self.readings.ids) >= corrected_threshold(1 + len(others))[0]:  # the least that p can be
            return f"{start}, no gap can be told from luck. Use more sentences."
        leads: dict[str | None, list[str]] = {}
        for name in names:
            best, *rest = self.ranking(name)
            leads.setdefault(best if self._behind(name) == rest else None, []).append(_IN_THE_VERDICT[name])
        parts = [f"“{best}” is the best in {_listed(found)}." for best, found in leads.items() if best]
        parts += [f"No system is clearly ahead of the rest in {_listed(leads[None])}."] if None in leads else []
        return f"{start}: {' '.join(parts) or 'Every system is silent.'}"

    def metrics(self) -> dict[str, object]:
        """Return the verdict and every mean, by a name such as `wer_recordings`, for `Run.record`."""
        means = {f"{name}_{system}": mean for (system, name), (mean, _, _) in self.means.items()}
        return {"verdict": self.verdict, "sentences": len(self.readings.ids), **means, **self.judges}

    def warped_pitch(self, system: str, number: int) -> np.ndarray:
        """Return a system's pitch in Hz at each frame of the recording of a sentence, 100 a second, as it is scored."""
        made, recorded = analyse(self.scores[system].sounds[number]), analyse(self.readings.recordings[number])
        hertz = np.full(len(recorded.hertz) if recorded else 0, np.nan)
        if made and recorded:
            own, theirs = warping_path(made, recorded)
            hertz[theirs] = made.hertz[own]
        return hertz

    def write(self, folder: PathLike) -> None:
        """Write `scores.csv`, `table.csv`, `table.tex` and `pairs.csv` in `folder`."""
        ids, texts, table = self.readings.ids, self.readings.texts, []
        scores = [
            {"system": system, "id": ids[number], "text": texts[number]} | row
            for system in (*self.readings.sounds, RECORDINGS)
            for number, row in self.scores[system].sentences.items()
        ]
        for system in self.scores:
            row: dict[str, object] = {"system": system}
            for name in self.headings:
                mean, low, high = self.means.get((system, name), (None, None, None))
                row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
            table.append(row)
        write_csv(Path(folder, "scores.csv"), scores, ["system", "id", *MEASURES, "text"])
        write_csv(Path(folder, "table.csv"), table)
        write_csv(Path(folder, "pairs.csv"), self.pairs, ["measure", "system", "other"])
        write_text(Path(folder, "table.tex"), self.latex())


def _speaker_sounds(like: Any) -> list[Audio]:
    sounds = [*filter(has_sound, (record.sound(LONGEST_SECONDS) for record in as_records(like)[:_MOST_LIKE]))]
    if not sounds:
        raise MelbookError(f"like has only silence: {like}. Give recordings of the speaker, or leave it out.")
    return sounds


def judge_systems(
    readings: Readings, *, recogniser: str | None = RECOGNISER, verifier: PathLike = "bundled", like: Any = None
) -> Evaluation:
    """Take `judge`'s measures of every sentence of every system from `read_systems`, and of the recordings.

    - `recogniser` names the model that counts misheard words, as for `load_recogniser`. None skips that.
    - `verifier` names the model that measures similarity: `bundled`, `resemblyzer` or its `pretrained.pt`, or an
      x-vector model on the Hugging Face hub or in a folder, such as `microsoft/wavlm-base-plus-sv`.
    - `like` is a corpus whose first 60 clips stand for the speaker. By default the test's other recordings do.

    >>> judge_systems(read_systems(limit=2), recogniser=None).ranking("mcd")[-1]
    'other speaker'
    """
    encoder, speaker = load_verifier(verifier), () if like is None else _speaker_sounds(like)
    listener, rater = load_recogniser(recogniser, language=readings.language) if recogniser else None, load_rater()
    for name, sounds in readings.sounds.items():
        if silent := [clip for clip, audio in zip(readings.ids, sounds, strict=True) if not has_sound(audio)]:
            warn(f"{name} is silent for {first_few(silent)}. That counts in its error rates, and in no other measure.")
    lines = [*map(Line, readings.texts, readings.speakers, readings.recordings)]
    numbered = {name: dict(enumerate(sounds)) for name, sounds in readings.sounds.items()}
    scores = score_sounds(lines, numbered, listener, rater, encoder, like=speaker)
    judges = {"recogniser": listener and listener.name, "rater": rater and "Distill-MOS", "verifier": str(verifier)}
    if Path(verifier).expanduser().is_file():
        judges["verifier"] = "resemblyzer"
    named = {role: str(name) for role, name in judges.items() if name}
    return Evaluation(readings, {RECORDINGS: scores.pop(RECORDINGS), **scores}, named)
