"""Find items that occur twice, within a corpus or across its split, without comparing every pair.

This is Charikar's search ("Similarity estimation techniques from rounding algorithms", 2002). Each bit of an item's
signature says on which side of a random plane its fingerprint lies, so copies share most bits. Sorted by a few of the
bits, copies tend to be neighbours. One sort may miss a pair, but hardly all of many.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from melbook.audit.measuring import Measured
from melbook.corpus.records import Record

_ALIKE = 0.95
_BITS, _SORTS, _NEIGHBOURS = 512, 64, 8
_MOST_BITS_APART = 88  # at a likeness of 0.95, signatures differ in 52 bits, give or take 7
_CLOSE_LOOK, _MOST_APART = 160, 0.1  # pixels a side, and the share of the contrast by which one may differ


def _likeness(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", one, other)


def _near_pairs(prints: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of earlier and later rows whose signatures are close."""
    random = np.random.default_rng(0)
    bits = random.standard_normal((_BITS, prints.shape[1]), np.float32) @ prints.T > 0  # (bits, items)
    signatures = np.ascontiguousarray(np.packbits(bits, axis=0).T).view(np.uint64)
    for _ in range(_SORTS):
        keys = 2 ** np.arange(32) @ bits[random.choice(_BITS, 32, replace=False)]
        order = np.argsort(keys, kind="stable")
        in_order = np.ascontiguousarray(signatures[order].T)
        for step in range(1, _NEIGHBOURS + 1):
            apart = np.bitwise_count(in_order[:, step:] ^ in_order[:, :-step]).sum(axis=0, dtype=np.uint16)
            near = np.flatnonzero(apart <= _MOST_BITS_APART)
            yield np.minimum(order[near], order[near + step]), np.maximum(order[near], order[near + step])


def _first_twins(prints: np.ndarray) -> np.ndarray:
    """For each row, the first row that is like it, which is itself if it repeats none."""
    twins = np.arange(len(prints))

    def improve(earlier: np.ndarray, later: np.ndarray) -> bool:
        is_news = earlier < twins[later]
        earlier, later = earlier[is_news], later[is_news]
        is_alike = _likeness(prints[earlier], prints[later]) > _ALIKE
        np.minimum.at(twins, later[is_alike], earlier[is_alike])
        return bool(is_alike.any())

    for earlier, later in _near_pairs(prints):
        improve(earlier, later)
    while improve(twins[twins], np.arange(len(prints))):  # among many copies, a neighbour leads on to the first
        pass
    return twins


def earlier_twins(items: Sequence[Measured]) -> Iterator[tuple[int, int, float]]:
    """For each item that repeats an earlier one: its index, that of the first such one, and their likeness."""
    by_kind: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for index, item in enumerate(items):
        if item.fingerprint is not None:
            by_kind[len(item.fingerprint)][index] = item.fingerprint
    for group in by_kind.values():
        indices, prints = list(group), np.stack(list(group.values()))
        for row, twin in enumerate(_first_twins(prints).tolist()):
            if twin != row:
                yield indices[row], indices[twin], float(prints[row] @ prints[twin])


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two pictures differ at any one place by more than a change of size, level or codec explains."""
    side = max(8, min(_CLOSE_LOOK, *(length // 3 for length in (*one.shape, *other.shape))))
    first, second = (
        np.array(Image.fromarray(each).resize((side, side), Image.Resampling.BICUBIC), float) for each in (one, other)
    )
    second = (second - second.mean()) * first.std() / max(second.std(), 1e-6) + first.mean()
    return bool(np.abs(first - second).max() > _MOST_APART * np.ptp(first))


def told_apart(twins: Iterable[tuple[int, int, float]], records: Sequence[Record]) -> Iterator[tuple[int, int, float]]:
    """`twins`, after a closer look at pictures. Slides on one template have the same fingerprint, and other words."""

    def grey(index: int) -> np.ndarray:
        picture = Image.fromarray(records[index].pictures()[0]).convert("L")
        picture.thumbnail((6 * _CLOSE_LOOK,) * 2)
        return np.array(picture)

    groups = defaultdict(list)
    for index, twin, likeness in twins:
        groups[twin].append((index, likeness))
    for twin, members in groups.items():
        if records[twin].media_type != "image":
            yield from ((index, twin, likeness) for index, likeness in members)
            continue
        distinct = {twin: grey(twin)}
        for index, likeness in members:
            own = grey(index)
            if (same := next((first for first, other in distinct.items() if not _differ(other, own)), None)) is None:
                distinct[index] = own
            else:
                yield index, same, likeness
