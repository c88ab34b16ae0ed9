"""English as people write it, turned into the words that a reader says. Each file mends one kind of text."""

import re
import unicodedata

from anyascii import anyascii

from melbook.text.english.capitals import calm_shouting, say_initialisms
from melbook.text.english.context import ANSWER_NO, SMALL_WORDS, dictionary, opens_sentence
from melbook.text.english.homographs import mark_homographs
from melbook.text.english.names import is_street, is_title, say_abbreviations, say_addresses, say_roman_numerals
from melbook.text.espeak import phonemise
from melbook.text.typography import MARKER, RAISED, with_pauses, without_marks

_TYPOGRAPHY = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "−": "-", "⁄": "/", "\u00ad": ""})
_NUMERIC = re.compile(r"[\d&%+=@×÷°<>]|\w/")  # without these, a text needs no rule for numbers
_INTERJECTIONS = {
    "ss*h+": "ʃʃ", "m+-?hm+": "əmhˈʌm", "hm|hmmm+": "hˈʌm", "mm+": "əmm", "hm+ph": "hˈʌmf", "brr+": "bˈɜː",
    "grr+": "ɡˈɜː", "pff+t?": "pft", "zzz+": "zz", "aa+h+": "ˈɑː", "aww+": "ˈɔː", "eww+": "ˈiːuː", "ooo+h+": "ˈuː",
}  # fmt: skip
_INTERJECTION = re.compile(rf"(?i)(?<![\w'.-])(?!(?-i:SSH|ssh|MM|HM)\b)(?:({')|('.join(_INTERJECTIONS)}))(?![\w'-])")
_STAMMER = re.compile(
    r"(?i)(?<![\w-])(?!d-day|t-test|s-shape|b-b[ao])([b-df-hj-np-tv-z]|[cstw]h)-(?=(?:\1-){0,9}(\1[a-z]+))(?:\1-)*"
)


def _power(raised: re.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", raised[0]).replace("−", "minus ")
    return {"2": " squared ", "3": " cubed "}.get(exponent, f" to the power of {exponent} ")


def _plain_latin(text: str) -> str:
    """Strip accents from Latin letters. Other scripts stay, so that they can be reported."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = re.sub(r"(?<=\d) ?([ckm]?m|ft|in|yd|mi)([²³])", lambda m: f" {'sq' if m[2] == '²' else 'cu'} {m[1]}", text)
    text = re.sub(rf"(?<=[\w)])⁻?[{RAISED}]+", _power, re.sub(r"(?<![\w%])(?<!\d )–(?=\d)", "-", text))
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return "".join(
        anyascii(char) if not char.isascii() and unicodedata.name(char, "").startswith("LATIN") else char
        for char in text
    )


def words(text: str) -> str:
    """`text` with its numbers, signs and abbreviations in words. Initialisms and homographs stay as they are."""
    if marker := MARKER.match(text):  # a bullet goes, and an item's number or letter gets a pause
        text = f"{marker[1] or (marker[2] or '').upper()}. ".lstrip(". ") + text[marker.end() :]
    text = " ".join(text.replace("’", "'").split())
    # Addresses and phone numbers go early, since their parts look like numbers and abbreviations.
    text = _plain_latin(say_roman_numerals(calm_shouting(say_addresses(text))))
    if _NUMERIC.search(text):
        from melbook.text.english.amounts import say_amounts
        from melbook.text.english.numbers import say_in_context, say_numbers, say_phones

        text = say_numbers(say_amounts(say_in_context(say_abbreviations(say_phones(text)))))
    else:
        text = say_abbreviations(text)
    return re.sub(r" (?=[,.;:!?](?: |$)|'s\b)", "", " ".join(text.split()))


def spell_out(text: str) -> str:
    """Return English `text` as it is read aloud, with its numbers, symbols and abbreviations written as words.

    >>> spell_out("Dr. Lee paid $3.50.")
    'doctor Lee paid three dollars and fifty cents.'
    """
    return say_initialisms(words(without_marks(text)), for_espeak=False)


def _stammered(match: re.Match[str]) -> str:
    sound = re.split("[ˈˌaeiouæɐɑɔəɛɜɪʊʌ]", phonemise(match[2].lower(), "en-us"))[0]
    return f"[[{sound[: 1 + sound.startswith(('tʃ', 'dʒ'))]}ə]] " * match[0].count("-")


def for_espeak(text: str) -> str:
    text = mark_homographs(with_pauses(say_initialisms(words(text), for_espeak=True)))
    text = _INTERJECTION.sub(lambda match: f"[[{[*_INTERJECTIONS.values()][(match.lastindex or 1) - 1]}]]", text)
    return _STAMMER.sub(_stammered, text)


def doubts(text: str) -> list[str]:
    if not _NUMERIC.search(text):
        return []
    from melbook.text.english.amounts import UNSETTLED_M
    from melbook.text.english.numbers import UNSETTLED_DATE

    dates = [f"{each[0]} may begin with the day or the month" for each in UNSETTLED_DATE.finditer(text)]
    amounts = [f"{each[0]} may be metres, minutes or millions" for each in UNSETTLED_M.finditer(text)]
    return [f"{each}, so it is read as it is written. Write it in words." for each in (*dates, *amounts)]


def ends_sentence(left: str, right: str) -> bool:
    word = re.split(r"[\s.(\"“]", left)[-1]
    if right[:1].isdigit():  # most short words in front of a number are abbreviations: "no. 5", "Jan. 5"
        return bool(ANSWER_NO.search(left)) or (len(word) > 6 and word.isalpha())
    if word.title() in ("St", "Dr"):
        return is_street(word.title(), left.removesuffix(word), right)
    if len(word) == 1 and word.isupper() and word != "I":
        return opens_sentence(right)  # "plan B. Then", but not "J. Lee"
    return not (is_title(word) and word[0].isupper()) and word.lower() not in ("mr", "mrs", "ms", "dr", "vs", "g", "e")


def is_small_word(word: str) -> bool:
    return word in SMALL_WORDS


def is_one_word(head: str, tail: str) -> bool:
    known = dictionary()
    return (head + tail).lower() in known or not (head.lower() in known and tail in known)
