"""Who speaks in each of some clips or phrases, where nothing says so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from melbook.errors import MelbookError, counted, first_few

SAME_PERSON = 0.70
"""The likeness above which two groups of clips are one person's."""
_NOISE_WINDOWS = 0.6  # the mean of n windows has about n / (n + 0.6) of its power from the speaker
_FEWEST_WINDOWS = 5  # eight seconds; less than that is too little to call a speaker
FEWEST_CLIPS, FEWEST_SECONDS = 5, 16
"""A smaller corpus is taken to be one person's: too little is known of how one voice varies in it."""
_MAJORITY = 0.6
_PIECE_WINDOWS, _MOST_GROUPED = 3, 600  # every clip then joins the nearest speaker
_INTRUSION = 0.25  # how much more like someone else a stretch of a clip must be


def likeness(first: Tensor, second: Tensor, counts: Tensor, other_counts: Tensor) -> Tensor:
    """The cosines between two sets of summed window vectors, `(a, b)`, as they would be with endless speech.

    A few windows are a noisy sample of a voice, which lowers every cosine by a known factor (Spearman's attenuation).
    Without this correction, short clips would always look like other people.
    """
    cosines = functional.normalize(first, dim=1) @ functional.normalize(second, dim=1).T
    reliability, other = (each / (each + _NOISE_WINDOWS) for each in (counts, other_counts))
    return cosines / (reliability[:, None] * other).sqrt()


def _summed(groups: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The sum of each group's windows, and their number."""
    return torch.stack([each.sum(dim=0) for each in groups]), torch.tensor([float(len(each)) for each in groups])


def _merged(sums: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Agglomerative clustering: join the two most alike groups, until no two are one person."""
    sums, counts = sums.clone(), counts.clone()
    while len(sums) > 1:
        alike = likeness(sums, sums, counts, counts).fill_diagonal_(-1)
        if alike.max() < SAME_PERSON:
            break
        kept, joined = divmod(int(alike.argmax()), len(sums))
        sums[kept], counts[kept] = sums[kept] + sums[joined], counts[kept] + counts[joined]
        others = torch.arange(len(sums)) != joined
        sums, counts = sums[others], counts[others]
    return sums, counts


@dataclass(frozen=True)
class Speaker:
    """One of the people who speak in a corpus."""

    clips: tuple[int, ...]
    """The places of their clips."""
    share: float
    """Their part of all the speech, from 0 to 1."""
    sample: int
    """The place of the clip that is most like them."""


def tell_apart(clips: Mapping[int, Tensor]) -> tuple[list[Speaker], set[int]]:
    """The speakers, the one who speaks most first, and the clips that more than one of them speak in.

    `clips` has the `(windows, channels)` vectors of each clip, by its place.
    """
    places = torch.tensor(list(clips))
    sums, counts = _summed(list(clips.values()))
    # Pieces are grouped, since a clip in which two people speak lies between them, and would join them into one.
    pieces = [piece for each in clips.values() for piece in each.tensor_split(-(-len(each) // _PIECE_WINDOWS))]
    # They are drawn at random, since every second one of a dialogue may be the same person's.
    drawn = torch.randperm(len(pieces), generator=torch.Generator().manual_seed(0))[:_MOST_GROUPED]
    centres, sizes = _merged(*_summed([pieces[place] for place in drawn]))
    is_speaker = sizes >= _FEWEST_WINDOWS
    is_speaker[sizes.argmax()] = True
    centres, sizes = functional.normalize(centres[is_speaker], dim=1), sizes[is_speaker]
    labels, speakers, shared = likeness(sums, centres, counts, sizes).argmax(dim=1), [], set()
    for label in labels.unique():
        own = labels == label
        typical = (functional.normalize(sums[own], dim=1) @ centres[label]).argmax()
        share = float(counts[own].sum() / counts.sum())
        speakers.append(Speaker(tuple(places[own].tolist()), share, int(places[own][typical])))
    for (place, windows), label in zip(clips.items(), labels, strict=True):
        cosines = windows @ centres.T
        if (cosines.amax(dim=1) - cosines[:, label]).max() > _INTRUSION:
            shared.add(place)
    return sorted(speakers, key=lambda speaker: -speaker.share), shared


def describe(speakers: Sequence[Speaker], names: Sequence[str]) -> str:
    """Each speaker's number and share, with the name of a clip in which to hear them."""
    parts = (
        f"speaker {number} has {each.share:.0%} of the speech (as in {names[each.sample]})"
        for number, each in enumerate(speakers, 1)
    )
    return f"{len(speakers)} people seem to speak: {first_few(parts)}."


def choose(speakers: Sequence[Speaker], wanted: int | None) -> int | None:
    """The number of the speaker to use, from 1. None if nobody was asked for, and nobody speaks clearly most."""
    if wanted is not None and not 1 <= wanted <= (count := max(1, len(speakers))):
        found = counted(count, "speaker was", "speakers were")
        raise MelbookError(f"speaker is {wanted}, but {found} found. They are numbered from 1, who speaks most.")
    return wanted or (None if speakers and speakers[0].share < _MAJORITY else 1)
