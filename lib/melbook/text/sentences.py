"""Cut a text into pieces of about the length that voices are trained on, even while it is still arriving."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, groupby, pairwise

from icu4py.breakers import SentenceBreaker

from melbook.errors import check_positive
from melbook.text.espeak import INLINE_IPA
from melbook.text.typography import ADDRESS, MARKER, PHONE, RAISED, Rules, one_line, rules_for

LONGEST = 400
"""The most characters that wait for the end of their sentence in a stream. No piece of a stream is longer."""
_USUAL = 160
_LONGEST_ITEM = 50  # characters; prose is wrapped wider than this, unless its lines give it away
# What ICU is shown in place of the text, character for character.
_DISGUISES = (
    (r"[\s\0\ud800-\udfff]", " "),  # it would break at each line's end
    (rf"[*_{RAISED}]|(?<=[.!?] )[—–-]", '"'),  # these go with a sentence, as quotation marks do
    (r"(?<=[.!?]) »(?= |$)", '""'),  # French closes a quotation after a space
    (r"(?<=\. )\d", "N"),  # a sentence may begin with a number
)
_STOP = re.compile(r"(?<![.!?])([.!?]+)(\W*)$")
# The end of a clause, else a space that parts no number or abbreviation from its neighbour, else any space.
_CUTS = [re.compile(each) for each in (r"[,;:]\s|[—，、；]", r"(?<![\d.\s\xad-])\s(?!\d)", r"\s")]
# A stop can be judged at the end of the next word: "plan B. Then", but "J. Lee". Most can be at its first letter.
_CLOSED = rf"[\"'”“’»)*_{RAISED}]*(?: »)?"
_SETTLED = re.compile(
    rf"(?:(?:[^\W\dIVX]{{4}}\.|[!?]){_CLOSED}(?=\s)|[。！？।؟](?![。！？।؟]))(?=\s*\w\Z)"
    rf"|(?:[.!?;։۔።။។。！？।॥؟]{_CLOSED}|\S(?=[^\S\n]*\n))(?=\s+(?:\W\s)?\S*\w\S*\s\Z)"
    r"|\S(?=[^\S\n]*\n[^\S\n]*\n\Z)"
)
_CONTEXT = 8  # sentences that are kept after they are given, since an item's place in a list depends on them


def _inside(text: str) -> set[int]:
    """The places where a cut would part an IPA span, a web address or a phone number."""
    spans = [*INLINE_IPA.finditer(text, 0, text.rfind("]]") + 2), *ADDRESS.finditer(text), *PHONE.finditer(text)]
    return {place for span in spans for place in range(span.start() + 1, span.end())}


def _item_starts(lines: list[str], rules: Rules) -> set[int]:
    """Tell the lines of a list, which each begin a piece, from the lines of hard-wrapped prose."""
    marked = {index for index, line in enumerate(lines) if MARKER.match(line)}
    if len(marked) > 1 or any(index and lines[index - 1].endswith(":") for index in marked):
        return marked

    def could_be_item(index: int) -> bool:
        runs_on = re.search(r"[.,;:!?。\xad-][\"”’']?$", lines[index]) or rules.is_small_word(lines[index].split()[-1])
        return len(lines[index]) <= _LONGEST_ITEM and not runs_on

    starts: set[int] = set()
    for is_run, group in groupby(range(len(lines)), could_be_item):
        run = list(group)
        first, end = run[0], run[-1] + 1
        previous = lines[first - 1][-1:] if first else "."
        if not is_run or len(run) < 2 or previous not in ":.!?":
            continue
        items = lines[first:end]
        are_short = all(len(item.split()) <= 3 for item in items)
        have_capitals = all(not item[0].islower() and not item.isupper() for item in items)
        if end == len(lines):  # prose would have ended in a full stop
            is_list = previous == ":" or are_short or have_capitals
        else:
            is_list = lines[end][:1].isupper() and are_short and (previous == ":" or have_capitals)
        if is_list:
            starts.update(range(first, min(end + 1, len(lines))))
    return starts


def _block_starts(text: str, rules: Rules) -> Iterator[int]:
    """Where each paragraph and each item of a list begins."""
    for paragraph in re.finditer(r"(?m)^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)*", text):
        lines = list(re.finditer(r".+", paragraph[0]))
        for index in sorted(_item_starts([line[0].strip() for line in lines], rules) | {0}):
            yield paragraph.start() + lines[index].start()


def _sentence_ends(block: str, language: str, rules: Rules) -> Iterator[int]:
    """ICU knows the stops of every script, and the language's rules know its abbreviations."""
    shown = block
    for pattern, disguise in _DISGUISES:
        shown = re.sub(pattern, disguise, shown)
    for end in list(accumulate(map(len, SentenceBreaker(shown, "el" if language == "el" else "root"))))[:-1]:
        left, right = (" ".join(part.split()) for part in (shown[max(0, end - 80) : end], block[end : end + 80]))
        if stop := _STOP.search(left):
            left = left[: stop.start()]
            if shown[end - 1] != " " or re.sub(r"^\W+", "", right)[:1].islower():
                continue
            is_label = re.fullmatch(r"\d{1,2}", left)  # the number of an item
            if stop[0] == "." and (is_label or not rules.ends_sentence(left, right)):
                continue
        yield end


def _cut_point(text: str, start: int, end: int, limit: int, inside: set[int]) -> int:
    stop = start + min(limit, (end - start) * 3 // 4 + 1)
    for boundary in _CUTS:
        ends = [match.end() for match in boundary.finditer(text, start + limit // 4, stop)]
        if allowed := [each for each in ends if each not in inside]:
            return allowed[-1]
    if stop not in inside:
        return stop
    while stop in inside or re.match(r"[.,;:!?](?:\s|$)", text[stop : stop + 2]):
        stop += 1
    return stop


def _cuts(text: str, language: str, limit: int) -> Iterator[int]:
    """The place in `text` after the last character of each piece."""
    rules, inside, start = rules_for(language), _inside(text), 0
    for first, last in pairwise([*(each for each in _block_starts(text, rules) if each not in inside), len(text)]):
        ends = [first + end for end in _sentence_ends(text[first:last], language, rules)]
        for end in [*(each for each in ends if each not in inside), last]:
            end = start + len(text[start:end].rstrip())
            while start < end:
                while text[start].isspace():
                    start += 1
                cut = end if end - start <= limit else _cut_point(text, start, end, limit, inside)
                yield (start := start + len(text[start:cut].rstrip()))


def split_sentences(text: str, language: str = "en", *, max_characters: int = _USUAL) -> list[str]:
    """Sentences and list items, with long ones cut at a clause or a space. `language` is an eSpeak code.

    Only white space is lost, and the hyphens that break words at the ends of lines. A piece is longer than
    `max_characters` only to keep an IPA span, a web address or a phone number whole.
    """
    check_positive(max_characters=max_characters)
    spans = pairwise([0, *_cuts(text, language, max_characters)])
    return [piece for start, end in spans if (piece := one_line(text[start:end], language))]


def _certain_cuts(text: str, given: int, language: str) -> list[int]:
    """The cuts after the place `given` that no further text can undo."""
    if len(text) - given >= LONGEST:
        return [cut for cut in (*_cuts(text, language, _USUAL), len(text)) if cut > given][:1]
    stops = [stop.end() for stop in _SETTLED.finditer(text, max(given, len(text) - 60))]
    if not stops or text.rfind("[[", given) > text.rfind("]]"):
        return []
    cuts = list(_cuts(text + "xq.", language, _USUAL))  # a last word that no rule knows, so that nothing is guessed
    last = max((stop for stop in stops if stop in cuts), default=0)
    return [cut for cut in cuts if given < cut <= last]


def stream_sentences(pieces: Iterable[str], language: str = "en") -> Iterator[str]:
    """The sentences of the joined `pieces`, each as soon as it is known to be complete.

    The text is taken a character at a time, so the places at which it was broken cannot matter.

    >>> list(stream_sentences(["Dr", ". Lee came", ". So di", "d I."]))
    ['Dr. Lee came.', 'So did I.']
    """
    recent: deque[str] = deque(maxlen=_CONTEXT)
    context = waiting = ""
    for character in chain(chain.from_iterable(pieces), [""]):
        waiting += character
        text, start = context + waiting, len(context)
        for cut in _certain_cuts(text, start, language) if character else _cuts(text, language, _USUAL):
            if cut > start:
                recent.append(text[start:cut])
                context, waiting, start = "".join(recent), text[cut:], cut
                if sentence := one_line(recent[-1], language):
                    yield sentence
