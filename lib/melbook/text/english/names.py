"""Titles, streets, abbreviations, Roman numerals and addresses, which the names beside them tell apart."""

import re
import unicodedata

from melbook.text.english.context import (
    DETERMINERS,
    MONTHS,
    SMALL_WORDS,
    closing_dot,
    in_words,
    opens_sentence,
    say_digits,
)
from melbook.text.typography import ADDRESS, after, before, either

_TITLES = {
    "Mr": "mister", "Mrs": "missus", "Ms": "miz", "Dr": "doctor", "Prof": "professor", "St": "saint", "Mt": "mount",
    "Capt": "captain", "Lt": "lieutenant", "Sgt": "sergeant", "Col": "colonel", "Gen": "general", "Rev": "reverend",
    "Gov": "governor", "Hon": "honorable", "Maj": "major", "Mme": "madame", "Mlle": "mademoiselle", "Ft": "fort",
    "Sen": "senator", "Rep": "representative", "Fr": "father", "Adm": "admiral", "Pres": "president",
    "Cmdr": "commander", "Cdr": "commander", "Cpl": "corporal", "Pvt": "private", "Supt": "superintendent",
    "Insp": "inspector", "Det": "detective", "Brig": "brigadier", "Msgr": "monsignor", "Messrs": "messers",
    "Atty": "attorney", "Asst": "assistant",
}  # fmt: skip
_ABBREVIATIONS = {
    "etc": "et cetera", "vs": "versus", "e.g": "for example", "i.e": "that is", "jr": "junior",
    "sr": "senior", "ltd": "limited", "inc": "incorporated", "dept": "department", "approx": "approximately",
    "ave": "avenue", "rd": "road", "blvd": "boulevard", "ft": "feet", "esq": "esquire", "st": "street",
}  # fmt: skip
_AFTER_NAME = {
    "St": "street", "Dr": "drive", "Ave": "avenue", "Rd": "road", "Blvd": "boulevard", "Ln": "lane",
    "Ct": "court", "Pl": "place", "Sq": "square", "Ter": "terrace", "Cres": "crescent", "Cir": "circle",
    "Pkwy": "parkway", "Hwy": "highway", "Co": "company", "Corp": "corporation", "Bros": "brothers",
    "Univ": "university", "Assn": "association",
}  # fmt: skip
_BEFORE_NUMBER = {
    "apt": "apartment", "ste": "suite", "rm": "room", "bldg": "building", "hwy": "highway", "rte": "route",
    "fig": "figure", "figs": "figures", "vol": "volume", "vols": "volumes", "ch": "chapter", "chap": "chapter",
    "sec": "section", "para": "paragraph", "pp": "pages", "p": "page", "eq": "equation", "op": "opus",
    "nos": "numbers", "tel": "telephone",
}  # fmt: skip
_COMPASS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_DATES = either([*MONTHS, "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"])
_NAME = r"(?:[A-Z][\w'’]*|\d+(?:st|nd|rd|th))"
_STREET_NAME = re.compile(
    rf"\b(?:\d+|at|(?i:on|onto|along|down|off)) (?:[NSEW]\.? )?"
    rf"(?!{_DATES}|Mount |Port |Fort |Lake )(?:{_NAME} ){{1,2}}$"
)
_TITLE = re.compile(rf"\b(?i:(mrs?|dr|prof)\b\.?)|\b({either(_TITLES)})\b(?:\.|(?<!Sen|Rep|Det)(?<!Brig))(?= [A-Z])")
_PLACE = re.compile(rf"\b({either(_AFTER_NAME)})(?![\w-])\.?")
_REFERENCE = re.compile(rf"(?i)(?<![\w.'])(?<!\d )({either(_BEFORE_NUMBER)})(?:\. ?|(?<=apt|hwy|rte) )(?=#?\d)")
_DIRECTION = re.compile(rf"\b([NSEW]|[NS][EW])\.?(?= (?:{_NAME} ){{1,2}}(?:St|Ave|Rd|Blvd|Street|Avenue|Road)\b)")
# Its dot goes with it, unless that may end the sentence.
_ABBREVIATION = re.compile(
    rf"\b(?!Ave [A-Z]|(?<=[\d.][ -])ft|(?<=sq |cu )ft)((?i:{either(_ABBREVIATIONS)}))\b"
    r"(?:\.(?=\s*[a-z0-9,;:])|(?i:(?<=vs|\.g|\.e))\.)?"
)

NUMERAL = re.compile(r"M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})")
_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_CANDIDATE = re.compile(r"(?<![\w'.&])(?:[IVXLCDM]{1,15}|[ivxl]{1,8}|[Ⅰ-ⅿ]{1,15})(?![\w&]|'(?!s\b)|\.\w|-[a-z])")
_RULERS = (
    "Henry|Edward|George|William|Richard|Charles|James|John|Paul|Mary|Elizabeth|Louis|Philip|Francis|Napoleon|"
    "Frederick|Wilhelm|Otto|Ludwig|Leopold|Ferdinand|Alfonso|Carlos|Felipe|Isabella|Peter|Ivan|Nicholas|"
    "Alexander|Catherine|Gustav|Christian|Constantine|Justinian|Pius|Leo|Gregory|Benedict|Clement|Innocent|"
    "Urban|Boniface|Ramesses|Ramses|Thutmose|Ptolemy|Cleopatra|Darius|Xerxes|Mehmed|Robert|David|Joseph"
)
_RANKED = re.compile(r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Pharaoh|Prince|Duke)(?: [A-Z]\w+){1,2} $")
_RULER = re.compile(rf"\b(?i:{_RULERS}) $")
_FULL_NAME = re.compile(rf"\b(?:{_RULERS})(?: [A-Z]\.)? [A-Z][a-z]+,? $")
_COUNTED = re.compile(
    r"\b((?i:chapter|part|act|scene|book|volume|vol\.|section|article|title|canto|psalm|page|plate|table|figure|"
    r"phase|stage|type|class|level|grade|episode|appendix|war|bowl|division|round|mark)s?) "
    r"(?:[IVXLCivxl]+(?:, | and |, and | or | to |[-–]))*$"
)
_DATED = re.compile(r"(?i)\b(?:in|year|dated?|copyright|anno|built) $|© ?$")

_SIGNS = {
    ".": "dot", "/": "slash", ":": "colon", "@": "at", "-": "dash", "_": "underscore", "+": "plus",
    "?": "question mark", "=": "equals", "&": "and", "#": "hash", "%": "percent", "~": "tilde",
}  # fmt: skip
_WORDS = {"co", "my", "by", "go", "me", "to", "in", "of", "on", "up", "no", "is", "it", "we", "at"}


def is_title(word: str) -> bool:
    return word.title() in _TITLES


def is_street(short: str, left: str, right: str) -> bool:
    """Whether `short`, a 'St' or a 'Dr' between `left` and `right`, ends the name of a street."""
    name = re.search(rf"\b({_NAME}) $", left)
    if not name or name[1].lower() in SMALL_WORDS:
        return False
    is_before_name = re.match(r" ?[A-Z]", right) and not opens_sentence(right)
    if is_before_name and short == "Dr" and re.search(rf"\bat (?:{_NAME} )+$", left):
        return False  # "at Harvard Dr. Lee taught"
    is_year = re.search(r"\b(?:1[5-9]|20)\d\d \w+ $", left)
    return not is_before_name or (_STREET_NAME.search(left) is not None and not is_year)


def _place(match: re.Match[str]) -> str:
    short, left = match[1], before(match)
    if short in ("St", "Dr"):
        is_place = is_street(short, left, after(match))
    else:
        is_place = bool(re.search(rf"(?:\b{_NAME},?|&|\band) $", left)) and after(match)[:6] != " Maria"
    return _AFTER_NAME[short] + closing_dot(match) if is_place else match[0]


def say_abbreviations(text: str) -> str:
    text = _DIRECTION.sub(lambda match: " ".join(_COMPASS[letter] for letter in match[1]), text)
    text = _REFERENCE.sub(lambda match: f"{_BEFORE_NUMBER[match[1].lower()]} ", text)
    text = _PLACE.sub(_place, text)
    text = _TITLE.sub(lambda match: _TITLES[(match[1] or match[2]).title()] + " " * after(match)[:1].isalnum(), text)
    return _ABBREVIATION.sub(lambda match: _ABBREVIATIONS[match[1].lower()] + " " * after(match)[:1].isalnum(), text)


def _value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(-value if value < later else value for value, later in zip(values, [*values[1:], 0], strict=True))


def _may_be_pronoun(left: str, right: str) -> bool:
    """Whether an 'I' may be the speaker: it is, unless a mark or a word that cannot follow the speaker does."""
    word = re.match(r" ([a-z]+)", right)
    if not word:
        return False
    if word[1] in ("of", "and", "is", "has", "in", "to") or re.fullmatch(r"[a-z]+[^sauy]s", word[1]):
        return word[1] == "has" and left.islower()
    # "Tell Henry I called" has a verb in front of the name; "Henry I ruled" has none.
    return not re.search(r"(?:^|[.!?,;] |\b(?:of|under|by|when|after) )[A-Z]\w+ $", left) or word[1] in (
        "am", "have", "think", "know", "want", "need", "love", "do", "don", "can", "will",
    )  # fmt: skip


def _say_numeral(match: re.Match[str]) -> str:
    written, left, right = match[0], before(match), after(match)
    is_certain = not written.isascii()  # Unicode has code points that are numerals and nothing else
    numeral = unicodedata.normalize("NFKC", written).upper()
    if not NUMERAL.fullmatch(numeral):
        return written
    value, counted = _value(numeral), _COUNTED.search(left)
    if written in ("L", "C", "D", "M", "l"):
        return written
    if counted and (value < 400 or is_certain):
        is_plain_noun = counted[1].islower() or re.search(rf"(?i)\b(?:{DETERMINERS}) {counted[1]} $", left)
        is_pronoun = written in ("I", "i") and is_plain_noun and re.match(r",? (?!and [IVX]|of |is )", right)
        is_letter = numeral == "X" and counted[1].islower() and written == "X"
        return written if is_pronoun or is_letter else in_words(value)
    if written.isascii() and written.islower():
        return in_words(value) if re.fullmatch("x{0,3}(?:i{2,3}|iv|vi{2,3}|ix)|x{1,3}vi?", written) else written
    is_name = _RULER.search(left) and not (written == "I" and _may_be_pronoun(left, right))
    if value < 40 and (_RANKED.search(left) or is_name or (_FULL_NAME.search(left) and 1 < value < 5)):
        return f"the {in_words(value, 'ordinal')}"
    if 1100 <= value < 2100 and (len(numeral) > 3 or _DATED.search(left)):
        return in_words(value, "year")
    if len(numeral) > 1 and value < 40 and re.search(r"\b[Tt]he $", left) and re.match(" [A-Z][a-z]", right):
        return in_words(value, "ordinal")  # "the XX Congress"
    name = re.search(r"\b([A-Z][a-z]+) $", left)
    follows_name = name is not None and name[1].lower() not in SMALL_WORDS
    is_heading = not left and right[:1] in ("", ".") and numeral != "I"
    is_plain = len(numeral) > 1 and value < 40 and (follows_name or is_heading or numeral not in ("IV", "XX", "XXX"))
    if is_certain or is_plain or (len(numeral) > 4):
        return in_words(value)
    return written


def say_roman_numerals(text: str) -> str:
    """Run this before Unicode is normalised, which turns 'Ⅲ' into three letters."""
    text = re.sub(r"\bWW ?(II?|[12])\b", r"World War \1", text)
    return _CANDIDATE.sub(_say_numeral, text)


def _say_part(part: str) -> str:
    if part.isascii() and part.isdigit():
        return say_digits(part)
    word = part.lower()
    is_spelled = len(word) <= 2 or word in ("edu", "api", "xyz") or not re.search("[aeiouy]", word)
    if part.isascii() and part.isalpha() and is_spelled and word not in _WORDS:
        return ".".join(part.upper()) if len(part) > 1 else part.upper()
    return _SIGNS.get(part, part.lower() if part.isascii() and part.isupper() else part)


def say_addresses(text: str) -> str:
    """'help@example.io' gives 'help at example dot I.O'."""

    def say(address: re.Match[str]) -> str:
        parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+|.", address[0].rstrip("/"))
        return " ".join(map(_say_part, parts))

    return ADDRESS.sub(say, text)
