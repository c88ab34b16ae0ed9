"""The result of an audit."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from melbook.corpus.manifest import write_manifest
from melbook.corpus.records import Manifest, Record
from melbook.errors import MelbookError, counted, first_few
from melbook.files.spreadsheets import write_csv
from melbook.files.writing import PathLike, protect_inputs
from melbook.media.audio import Audio, write_audio
from melbook.media.audio_stream import mixed_down
from melbook.speech.evaluate.diarisation import Speaker

OTHER_SPEAKER, MUSIC = "other speaker", "music"
_MOST_SAMPLES = 5
_ENOUGH_CLEAN = 0.8  # with a smaller share of clean clips, the noisy and distorted ones cannot be spared


@dataclass(frozen=True)
class Finding:
    """One fault in one record of a corpus."""

    index: int
    """The record's place in the audit's `records`."""
    kind: str
    """The name of the fault, such as `clipped`, `noisy` or `duplicate`."""
    reason: str
    severity: float = 0.0
    """Higher is worse. It can be compared only within one kind."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of `audit_corpus`: every record that was checked, and every fault that was found."""

    records: tuple[Record, ...]
    findings: tuple[Finding, ...]
    measures: pd.DataFrame
    """A row per record: length, rate, level, signal-to-noise ratio, size and so on, where they apply."""
    symbol_counts: dict[str, int]
    """How often the transcripts use each phoneme or letter. Empty for a corpus that is not speech."""
    notes: tuple[str, ...]
    """What was assumed, and checks that could not be made."""
    sources: tuple[PathLike, ...] = ()
    language: str | None = None
    manifest: Manifest | None = None
    refusal: str | None = None
    """Why no voice should be made from this corpus, as when most of its texts are wrong."""
    speakers: tuple[Speaker, ...] = ()
    """The people who were told apart by their voices, the one who speaks most first."""
    speaker: int | None = None
    """The number of the one whose clips are used, if there are several."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {kind}" for kind, count in self.counts().items()) or "no faults"
        clean = f"{len(self.clean())} of {counted(len(self.records), 'item is', 'items are')} clean"
        clean += f"{', but for music' * (MUSIC in self.counts())}. Found: {counts}."
        return "\n".join(filter(None, [clean, self.refusal, *self.notes]))

    def counts(self) -> dict[str, int]:
        """Count the findings of each kind, the commonest first."""
        return dict(Counter(finding.kind for finding in self.findings).most_common())

    def clean(self) -> list[Record]:
        """Return the records in which nothing was found, or only music."""
        flagged = {finding.index for finding in self.findings if finding.kind != MUSIC}
        return [record for index, record in enumerate(self.records) if index not in flagged]

    def faults(self) -> list[Finding]:
        """Return the findings for which a clip is kept out of a voice."""
        can_spare = len(self.clean()) >= _ENOUGH_CLEAN * (len(self.records) - self.counts().get(OTHER_SPEAKER, 0))
        harmless = {"rate", MUSIC} if can_spare else {"rate", MUSIC, "noisy", "clipped"}
        return [finding for finding in self.findings if finding.kind not in harmless]

    def usable(self) -> Manifest:
        """Return the clips to make a voice from, or raise an error if there are none or there is a `refusal`.

        Copies, broken files, other people's clips and those that do not say their text are left out. So are noisy and
        distorted clips, unless that would leave under four fifths of the corpus.
        """
        if self.refusal:
            raise MelbookError(self.refusal)
        faults = self.faults()
        faulty = {finding.index for finding in faults}
        if len(faulty) == len(self.records):
            named = {each.reason: self.records[each.index].id for each in reversed(faults)}
            reasons = first_few((f"{name}: {reason}" for reason, name in reversed(named.items())), 3)
            raise MelbookError(f"No clip can be used. {reasons}")
        kept = [record for index, record in enumerate(self.records) if index not in faulty]
        return Manifest(kept, language=self.language)

    def cautions(self) -> list[str]:
        """Return what someone who makes a voice from `usable()` should be told, as plain sentences."""
        faults = self.faults()
        cautions = list(dict.fromkeys([*(self.manifest.notes if self.manifest else ()), *self.notes]))
        if faulty := {finding.index for finding in faults}:
            kinds = ", ".join(f"{kind}: {count}" for kind, count in Counter(each.kind for each in faults).most_common())
            left_out = counted(len(faulty), "faulty clip was", "faulty clips were")
            cautions.append(f"{left_out} left out ({kinds}). rejects.csv has the reasons.")
        for kind, fault in (("noisy", "noisy"), ("clipped", "distorted by too high a level")):
            if count := sum(each.kind == kind and each.index not in faulty for each in self.findings):
                cautions.append(f"{counted(count, 'clip is', 'clips are')} {fault}, but could not be spared.")
        return cautions

    def samples(self) -> dict[str, Audio]:
        """Return a clip of each of the first five speakers, by captions such as `Speaker 1`, if there are several."""
        several = self.speakers[:_MOST_SAMPLES] if len(self.speakers) > 1 else ()
        return {f"Speaker {at}": mixed_down(self.records[each.sample].sound()) for at, each in enumerate(several, 1)}

    def worst(self, each: int = 2) -> list[Finding]:
        """Return the `each` most severe findings of every kind."""
        ordered = sorted(self.findings, key=lambda finding: -finding.severity)
        return [finding for kind in self.counts() for finding in [one for one in ordered if one.kind == kind][:each]]

    def write(self, folder: PathLike) -> tuple[Path, Path]:
        """Write the manifest `clean.jsonl`, `rejects.csv` with a row for each finding, and `samples` in `speakers/`."""
        clean, rejects = Path(folder) / "clean.jsonl", Path(folder) / "rejects.csv"
        for path in (clean, rejects):
            protect_inputs(path, *self.sources)
        write_manifest(clean, self.clean())
        named = ((self.records[finding.index], finding) for finding in self.findings)
        rows = [
            {"id": item.id, "path": " ".join(item.paths), "kind": found.kind, "reason": found.reason}
            for item, found in named
        ]
        write_csv(rejects, rows, ("id", "path", "kind", "reason"))
        for number, sample in enumerate(self.samples().values(), 1):
            write_audio(Path(folder, "speakers", f"speaker_{number}.wav"), sample)
        return clean, rejects
