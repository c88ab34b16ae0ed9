"""Words with two readings. The words around one choose its reading; IPA is written only if eSpeak differs."""

import re

from melbook.text.english.context import PREPOSITIONS
from melbook.text.espeak import phonemise
from melbook.text.typography import after, before

# The noun or adjective, then the verb.
_NOUN_OR_VERB = {
    "live": ("lˈaɪv", "lˈɪv"), "lives": ("lˈaɪvz", "lˈɪvz"), "wind": ("wˈɪnd", "wˈaɪnd"),
    "winds": ("wˈɪndz", "wˈaɪndz"), "use": ("jˈuːs", "jˈuːz"), "uses": ("jˈuːsᵻz", "jˈuːzᵻz"),
    "close": ("klˈoʊs", "klˈoʊz"), "tear": ("tˈɪɹ", "tˈɛɹ"), "tears": ("tˈɪɹz", "tˈɛɹz"),
    "bow": ("bˈoʊ", "bˈaʊ"), "bows": ("bˈoʊz", "bˈaʊz"), "dove": ("dˈʌv", "dˈoʊv"), "sow": ("sˈaʊ", "sˈoʊ"),
    "house": ("hˈaʊs", "hˈaʊz"), "excuse": ("ɛkskjˈuːs", "ɛkskjˈuːz"), "abuse": ("ɐbjˈuːs", "ɐbjˈuːz"),
    "record": ("ɹˈɛkɚd", "ɹᵻkˈɔːɹd"), "records": ("ɹˈɛkɚdz", "ɹᵻkˈɔːɹdz"), "present": ("pɹˈɛzənt", "pɹɪzˈɛnt"),
    "presents": ("pɹˈɛzənts", "pɹɪzˈɛnts"), "object": ("ˈɑːbdʒɛkt", "ɑːbdʒˈɛkt"),
    "project": ("pɹˈɑːdʒɛkt", "pɹədʒˈɛkt"), "produce": ("pɹˈɑːduːs", "pɹədˈuːs"),
    "refuse": ("ɹˈɛfjuːs", "ɹᵻfjˈuːz"), "permit": ("pˈɜːmɪt", "pɚmˈɪt"), "subject": ("sˈʌbdʒɛkt", "səbdʒˈɛkt"),
    "conduct": ("kˈɑːndʌkt", "kəndˈʌkt"), "contract": ("kˈɑːntɹækt", "kəntɹˈækt"),
    "conflict": ("kˈɑːnflɪkt", "kənflˈɪkt"), "content": ("kˈɑːntɛnt", "kəntˈɛnt"),
    "desert": ("dˈɛzɚt", "dᵻzˈɜːt"), "suspect": ("sˈʌspɛkt", "səspˈɛkt"), "rebel": ("ɹˈɛbəl", "ɹᵻbˈɛl"),
    "convert": ("kˈɑːnvɜːt", "kənvˈɜːt"), "console": ("kˈɑːnsoʊl", "kənsˈoʊl"), "insult": ("ˈɪnsʌlt", "ɪnsˈʌlt"),
    "progress": ("pɹˈɑːɡɹɛs", "pɹəɡɹˈɛs"), "extract": ("ˈɛkstɹækt", "ɛkstɹˈækt"),
    "resume": ("ɹˈɛzəmˌeɪ", "ɹᵻzˈuːm"), "separate": ("sˈɛpɹət", "sˈɛpɚɹˌeɪt"),
    "estimate": ("ˈɛstᵻmət", "ˈɛstᵻmˌeɪt"), "graduate": ("ɡɹˈædʒuːət", "ɡɹˈædjuːˌeɪt"),
    "delegate": ("dˈɛlɪɡət", "dˈɛlɪɡˌeɪt"), "advocate": ("ˈædvəkət", "ˈædvəkˌeɪt"),
    "duplicate": ("dˈuːplᵻkət", "dˈuːplᵻkˌeɪt"),
}  # fmt: skip
# Here the part of speech does not decide: it takes a cue of the word's own.
READINGS = _NOUN_OR_VERB | {
    "lead": ("lˈɛd", "lˈiːd"), "read": ("ɹˈɛd", "ɹˈiːd"), "wound": ("wˈuːnd", "wˈaʊnd"),
    "bass": ("bˈæs", "bˈeɪs"), "minute": ("mˈɪnɪt", "maɪnˈuːt"), "row": ("ɹˈoʊ", "ɹˈaʊ"),
}  # fmt: skip

_ADVERB = r"(?:(?:not|never|always|often|also|just|still|already|ever|all|both|only|\w+ly) ){0,2}"
_MODAL = r"(?:\b(?:will|would|can|cannot|could|shall|should|may|might|must|do|does|did|please|let's)|n't|'ll)"
_SUBJECT = r"\b(?:i|we|they|he|she|who|you)"
_OBJECT = r"(?:the|an?|my|your|his|her|its|our|their|this|these|those|me|him|it|us|them|some|\w+self)\b"
_OWNER = r"\b(?:an?|the|my|your|his|its|our|their|every|another|no)"
_PLURAL = r"\b(?:people|children|men|women|(?!always|perhaps|sometimes)\w{2,}[^\Wsaiu]s)"
_BE = r"(?:\b(?:am|is|are|was|were|be|been|being|seem\w*|feel\w*|felt|look\w*|remain\w*)|'m|'re)"
_PATH = r"(?:up|down|through|around|round|along|past|back|(?:its|their|his|her) way)\b"

# A word, the index of a reading, and a pattern in which "_" stands for the word. The first match wins.
_CUES = [
    ("live", 0, rf"(?:{_BE}|\b(?:go|goes|went|gone|shown|broadcast|aired|streamed|\w+(?:form|play|record)ed)) _"),
    ("live", 0, r"_ (?:music|wires?|shows?|concerts?|broadcasts?|streams?|audience|bait|animals|performances?)\b"),
    ("live", 1, rf"{_PLURAL} {_ADVERB}_|_ (?:in|with|near|here|there|alone|together|without)\b"),
    ("lives", 0, r"\b(?:their|our|your|many|of|the|two|nine|\w+'s|sav\w+|daily|whole|own|private|human) _"),
    ("lives", 1, r"\w _ (?:in|on|at|with|near|by|here|there|alone|next|above|across|down)\b"),
    ("wind|winds", 1, rf"^_ {_PATH}|\b(?:road|path|river|trail|track|lane|stream|stair\w*)s? _ {_PATH}"),
    ("use", 0, r"\b(?:of|in|for|no|any|much|little|make|makes|made|good) _|_ of\b"),
    ("use", 1, rf"{_PLURAL} {_ADVERB}_ \w|^_ \w"),
    ("close", 0, rf"{_BE} {_ADVERB}_|\b(?:very|so|too|how|as) _|_ (?:to|by|enough|together|behind|friends?)\b"),
    ("close", 1, rf"\b(?:the|an?) _(?:$| of)|{_PLURAL} _ (?:at|on|early|for|down|in|when)\b"),
    ("tear|tears", 1, r"\bwear and _|_ (?:\w+ )?(?:apart|open|off)\b|\ba _ in (?!(?:\w+ )?eye)"),
    ("bow|bows", 1, r"\b(?:t(?:ake|akes|ook|aking)|with|made|gave) an? (?:deep |low )?_(?! and arrow)"),
    ("bow|bows", 1, r"\b(?:deep|low|port|starboard|ship's) _|_ (?:down|of the (?:ship|boat))\b"),
    ("dove", 1, r"(?<!\bthe)(?<!\ba)(?<!white) _ (?:into|in|off|under|for|down|deep|headfirst|straight)\b"),
    ("wound", 1, rf"(?<!\bthe)(?<!\ba) _ {_PATH}|\b(?:i|he|she|we|they|had|tightly) _|_ (?:it|tightly)\b"),
    ("lead", 0, r"_ (?:pipes?|paint|poisoning|pencils?|weights?|shot|bullets?|levels?|acid|ore|balloon)\b"),
    ("lead", 0, r"\b(?:(?:made|out|lump|sheet|traces?|levels?|pounds?|tons?) of|heavy as|like|molten) _"),
    ("lead", 0, r"\b(?:contain\w*|(?:tin|zinc|copper|iron|mercury) (?:and|or)) _"),
    ("lead", 0, r"\b(?:covered|coated|lined|sealed|weighted|cast) (?:in|with) _"),
    ("row", 1, r"\b(?:blazing|furious|bitter|terrible|family) _|\ba _ (?:about|over)\b"),
    ("read", 0, rf"(?:\b(?:have|has|had|having|well|widely)|'ve|{_BE}|\b(?:ha(?:ve|s|d)|was|were)n't) {_ADVERB}_"),
    ("read", 0, rf"\b(?:have|has|had)(?:n't)? {_SUBJECT} {_ADVERB}_"),
    ("read", 1, rf"(?:{_MODAL}|\bto|'d) (?:(?:{_SUBJECT}|it) )?{_ADVERB}_"),
    ("read", 0, rf"\b(?:he|she) {_ADVERB}_|\w _.* (?:yesterday|ago|last (?:night|week|month|year))\b|^yesterday.*_"),
    ("bass", 0, r"\b(?:sea|striped|largemouth|grilled|caught|catch\w*|fish\w*)\b.*_|_.*\b(?:fish\w*|lake|river)\b"),
    ("minute", 1, r"_ (?:amounts?|details?|particles?|traces?|quantit\w+|differences?|fractions?)\b"),
    ("content", 1, rf"(?:{_BE}|\b(?:quite|perfectly)) {_ADVERB}_(?: with| to|$)|heart's _"),
    ("produce", 0, r"\b(?:fresh|local|organic|farm|of) _|_ (?:aisle|section|market)\b"),
    ("object", 1, rf"{_PLURAL} {_ADVERB}_ (?:to|that)\b"),
    ("present", 0, rf"{_BE} {_ADVERB}_|\bat _"),
]  # fmt: skip
_VERB = re.compile(
    rf"(?:{_MODAL}|^(?:and |but |then )?(?:i|we|they|he|she|you)|\b(?:we|they|he|she|who|i)) {_ADVERB}_"
    rf"|(?:^|\b(?:then|to|never|always|often|also) |{_PLURAL} )_ {_OBJECT}"
)
_NOUN = re.compile(rf"{_OWNER} _|\b(?:{PREPOSITIONS})(?<!to) _")
_COMPILED = [(words.split("|"), index, re.compile(pattern)) for words, index, pattern in _CUES]
_HOMOGRAPH = re.compile(rf"(?i)(?<![\w'])(?:{'|'.join(READINGS)})(?![\w'-])", re.ASCII)
_CLAUSE_END = re.compile(r"[.,;:!?\"“”()—]")


def choose(word: str, left: str, right: str) -> str | None:
    """The reading of `word` between the lower-case rest of its clause, or None where nothing tells."""
    clause = f"{left.replace('_', ' ')}_{right.replace('_', ' ')}".strip()
    for words, index, pattern in _COMPILED:
        if word in words and pattern.search(clause):
            return READINGS[word][index]
    if word in _NOUN_OR_VERB:
        for index, pattern in enumerate((_NOUN, _VERB)):
            if pattern.search(clause):
                return READINGS[word][index]
    return None


def has_sounds(ipa: str, word: str) -> bool:
    """Whether `ipa` holds the sounds `word`, stressed on the same syllables, strongly or weakly."""
    return word.replace("ˌ", "ˈ") in ipa.replace("ˌ", "ˈ")


def _mark(match: re.Match[str]) -> str:
    word = match[0].lower()
    left = _CLAUSE_END.split(before(match))[-1].lstrip()
    right = _CLAUSE_END.split(after(match))[0]
    wanted = choose(word, left.lower(), right.lower())
    if wanted is None:
        return match[0]
    heard = phonemise(left + match[0] + right, "en-us")
    if [reading for reading in READINGS[word] if has_sounds(heard, reading)] == [wanted]:
        return match[0]
    return f"[[{wanted}]]"


def mark_homographs(text: str) -> str:
    return _HOMOGRAPH.sub(_mark, text)
