"""Keep the passwords and tokens in URLs out of files and messages."""

import re
from typing import Any

HIDDEN = "***"

# A `Path` makes `https:/host` of a URL, or `https:\host` on Windows.
_START = r"(?:(?<![A-Za-z0-9+])[A-Za-z][A-Za-z0-9+]{1,20}://|\b(?i:https?|s3):[/\\]+)"
_URL = re.compile(_START + r"""(?:[^\s"'<>`]|'(?=[\w%@]))+""")
_ONLY_A_URL = re.compile(_START + r"(?:(?!://)[^\n?]|\?[^\n]*)+")
_FILE_WITH_QUERY = re.compile(r"[^\s?]+\.\w{2,12}\?[\w-]+=\S*")  # a manifest's name for it, under a root
_LONE_QUERY = re.compile(r"""(?<=[\w/])\?[\w.%~\[\]-]{1,80}=[^\s"'<>`]+""")  # as after a URL's last name
_FIELD = re.compile(r"""(?P<name>(?:[?&#]|&amp;)[\w.%~\[\]-]{1,80})=(?!=)(?P<value>[^\s&#"'<>`]+)""")
_CLOSING = ".,:;)]}\\"  # of the sentence around a URL
_SOUNDS_SECRET = re.compile(r"token|key|sig|secret|pass|pwd|auth|credential|jwt|session|code|hmac", re.I)
_BEFORE_A_TOKEN = re.compile(r"(?i)(access|api)?[_-]?(token|key|secret|auth)")
_PUBLIC_PATHS = re.compile(r"(?i).*[/\\@](huggingface\.co|github\.com|raw\.githubusercontent\.com|www\.w3\.org)")
_PLAIN_WORD = re.compile(r".{1,5}|\d+|[A-Z]+|([A-Z]{0,3}[a-z]{3,}+)+")  # as are p225, 149220, VCTK and LJSpeech
_NAMES_THE_FILE = {
    *("dl", "download", "export", "file", "filename", "format", "id", "name", "page", "path", "raw", "ref"),
    *("rev", "revision", "v", "version", "versionid"),
}


def split_login(url: str) -> tuple[str, str, str]:
    """What comes before `user:password@`, the login itself or '', and the rest from the host on."""
    found = re.match(_START, url)
    start, rest = (found[0], url[found.end() :]) if found else ("", url)
    authority = re.split(r"[/?#\\]", rest, maxsplit=1)[0]
    if "@" not in authority and re.match(r"[^\[:]+:(?!\d*$)", authority):
        # What follows the colon is no port, so it is a password with a bare /, ? or # in it.
        authority = "".join(rest.partition("@")[:2])
    login = authority.rpartition("@")[0]
    return start, login, rest[len(login) + 1 :] if login else rest


def _hide_field(field: str) -> str:
    name, equals, value = field.partition("=")
    if not field or name.removeprefix("amp;").lower() in _NAMES_THE_FILE:
        return f"{name}{equals}{hide_secrets(value)}"
    return f"{name}={HIDDEN}" if value.strip("=") else HIDDEN  # a bare token may end in base64's padding


def _hide_login(url: str) -> str:
    start, login, rest = split_login(url)
    return f"{start}{HIDDEN}@{rest}" if login else url


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", re.sub(r"%\w\w", " ", name))


def _looks_random(name: str) -> bool:
    """Nothing marks a token in a path, but no person would name a file like one."""
    is_long = any(len(word) >= (20 if word.isalpha() or word.isdigit() else 12) for word in _words(name))
    case_changes = len(re.findall("[a-z][A-Z]", name))
    return is_long or case_changes > (1 if len(name) >= 32 else 3) or bool(re.fullmatch(r"[0-9a-f-]{32,}", name))


def _is_plain(folder: str) -> bool:
    """Even a short name may be a token, so a folder's is shown only if it is made of plain words and numbers."""
    is_telling = re.search(r"(?i)secret|token|passw", folder) and not _BEFORE_A_TOKEN.fullmatch(folder)
    return not (is_telling or _looks_random(folder)) and all(map(_PLAIN_WORD.fullmatch, _words(folder)))


def _hide_path(address: str) -> str:
    if not (start := re.match(r"(?i)https?:[/\\]+[^/\\]*", address)) or _PUBLIC_PATHS.fullmatch(start[0]):
        return address
    path, mark, fragment = address[start.end() :].partition("#")
    pieces = re.split(r"([/\\])", path)
    for index in range(len(pieces) - 1, 0, -2):
        before, name = pieces[index - 2], pieces[index]
        if index == len(pieces) - 1 and (ending := re.search(r"\.\w{1,12}$", name)):
            pieces[index] = HIDDEN + ending[0] if _looks_random(name[: ending.start()]) else name
        elif name and (_BEFORE_A_TOKEN.fullmatch(before) or not _is_plain(name)):
            pieces[index] = HIDDEN
    return start[0] + "".join(pieces) + mark + (HIDDEN if _looks_random(fragment) else fragment)


def _hide_url(url: str) -> str:
    address, mark, query = _hide_login(url).partition("?")
    return _hide_path(address) + mark + "&".join(map(_hide_field, query.split("&")))


def _hide_in_sentence(match: re.Match[str]) -> str:
    if cut_short := re.fullmatch(rf"({_START})[^/@]*(\.\.\.|…)\W*", match[0]):  # in a table, perhaps within a login
        return f"{cut_short[1]}{HIDDEN}{match[0][cut_short.start(2) :]}"
    url = match[0].rstrip(_CLOSING)
    return _hide_url(url) + match[0][len(url) :]


def _hide_if_secret(field: re.Match[str]) -> str:
    value = field["value"].rstrip(_CLOSING)
    if not value or not _SOUNDS_SECRET.search(field["name"]) or value.startswith(("{", "%s", "$")):
        return field[0]  # the last are places in a template, and not values
    return f"{field['name']}={HIDDEN}{field['value'][len(value) :]}"


def hide_secrets(text: str) -> str:
    """`text` with `***` for each URL's login, any token in its path, and each query value but those naming a file.

    Hiding twice changes nothing.

    >>> hide_secrets("Cannot fetch https://me:pw@example.org/a.wav?v=2&token=abc.")
    'Cannot fetch https://***@example.org/a.wav?v=2&token=***.'
    """
    for pattern in (_URL, _LONE_QUERY):
        text = pattern.sub(_hide_in_sentence, text)
    return _FIELD.sub(_hide_if_secret, text)


def hide_plain_secrets(text: str) -> str:
    """For prose, whose links must go on working: only logins, and values with names such as `token`."""

    def hide(url: re.Match[str]) -> str:
        return url[0] if re.search(r"\{\w.*\}$", split_login(url[0])[1]) else _hide_login(url[0])

    return _FIELD.sub(_hide_if_secret, _URL.sub(hide, text))


def hide_in_code(source: str) -> str:
    """Each URL that is written out loses all its secrets. In a template, the places for them stay."""

    def hide(url: re.Match[str]) -> str:
        address, mark, query = url[0].partition("?")
        return _hide_path(address) + mark + query if re.search(r"[{$]|%s", url[0]) else _hide_in_sentence(url)

    return hide_plain_secrets(_URL.sub(hide, source))


def hide_in_values(value: Any) -> Any:
    """`hide_secrets` on every text in nested dicts and lists. A text that is one URL may hold spaces and quotes."""
    if isinstance(value, dict):
        return {hide_in_values(key): hide_in_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hide_in_values(item) for item in value]
    if not isinstance(value, str):
        return value
    if _ONLY_A_URL.fullmatch(value) or _FILE_WITH_QUERY.fullmatch(value):
        return hide_secrets(_hide_url(value))
    return hide_secrets(value) if re.search(_START, value) else value


def lacks_secret(value: object) -> bool:
    """Whether `value`, or anything in it, is a URL whose secret was hidden."""
    text = str(value)
    return (
        HIDDEN in text
        and re.search(rf"{_START}\*\*\*@|[?&#][\w.%~\[\]-]*=\*\*\*|{_START}[^\n\"]*[?&/\\]\*\*\*", text) is not None
    )
